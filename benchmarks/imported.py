"""Time Brian2's benchmark networks after `ns.from_brian2`, beside their twins that are written in neurosim.

Both run on one thread and record all spikes. Times are CPU times, with a warm kernel cache.
"""

import argparse
import time

import brian2 as b2
import brian2_networks
import networks

import neurosim as ns
from neurosim.units import Hz, ms, second

USUAL = [*networks.STANDARD, "izhikevich", "triplet_rule", "gap_junctions", "rate_sparse", "dopamine", "voltage_rule"]


def timed(function, *arguments, **options):
    started = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - started


def loop(net, cells, duration, spiking):
    """The time that a run takes, and the cells' rate as text."""
    spikes = net.record_spikes(cells) if spiking else None
    net.run(0 * ms)  # sorts and indexes the synapses, and the first time, compiles
    _, seconds = timed(net.run, duration)
    return seconds, f"{float(len(spikes) / len(cells) / duration / Hz):.3g}" if spiking else "-"


def compare(name, scale, share):
    dt, spiking = networks.STEPS.get(name, 0.1 * ms), name not in networks.RATES
    native = ns.Network(dt, seed=1, threads=1)
    cells, duration = networks.ALL[name](native, scale)
    native_loop, native_rate = loop(native, cells, share * duration, spiking)

    b2.seed(1)
    b2.defaultclock.dt = float(dt / second) * b2.second
    (cells, parts, _), building = timed(brian2_networks.NETWORKS[name], scale)
    imported, importing = timed(ns.from_brian2, b2.Network(cells, parts), {}, seed=1, threads=1)
    imported_loop, imported_rate = loop(imported, imported[cells.name], share * duration, spiking)
    loops = f"{imported_loop:.3g} / {native_loop:.3g} | **{imported_loop / native_loop:.2f}**"
    print(f"| `{name}` | {loops} | {imported_rate} / {native_rate} | {building:.2f} | {importing:.2f} |", flush=True)


if __name__ == "__main__":
    known = networks.ALL
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(known)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the neurons, and keeps the inputs of each")
    parser.add_argument("--share", type=float, default=1, help="multiplies each network's model time")
    given = parser.parse_args()
    if strangers := set(given.names) - known.keys():
        parser.error(f"unknown network: {', '.join(strangers)}")
    b2.prefs.codegen.target = "numpy"  # Brian2 only builds here, and so needs no compiler
    print("Each pair: imported / native, in seconds or hertz.\n")
    print("| Network | Loop | Ratio | Rate | Building in Brian2 | Importing |\n" + "|---" * 6 + "|")
    for each in given.names or USUAL:
        compare(each, given.scale, given.share)
