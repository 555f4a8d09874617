"""How time and memory grow with threads and with size, the microcircuit, and the optional peers. Prints tables."""

import argparse
import importlib.util

import peers
from measure import measure

from neurosim.engine.pace import usable_cores


def threads(given):
    counts = [each for each in (1, 2, 4, 8, 16, 32, 64) if each <= usable_cores()]
    print(f"| Network | One thread, s | {' | '.join(map(str, counts[1:]))} | Default |\n{'|---' * (len(counts) + 2)}|")
    for name, scale, seconds in [
        ("coba", 1, 5),
        ("hh", 1, 2),
        ("vogels", 1, 5),
        ("brunel_stdp", 1, 1),
        ("coba", 25, 1),
    ]:
        options = {"scale": scale, "seconds": seconds, "repeats": 2, "cold": False}
        first, *rest = (measure("neurosim", name, threads=each, **options) for each in [*counts, None])
        cells = " | ".join(f"{first['loop'] / each['loop']:.2f}" for each in rest)
        print(f"| `{name}` × {scale} | {first['loop']:.3g} | {cells} ({rest[-1]['threads']}) |", flush=True)


def sizes(given):
    print("| Neurons of `coba` | Building, µs a neuron | Loop, ns a neuron and step | Peak, MB |\n|---|---|---|---|")
    for scale in (1, 10, 25, 100, 250):
        found = measure("neurosim", "coba", scale=scale, seconds=0.5, threads=1, repeats=2, cold=False)
        size = 4000 * scale
        cells = (
            f"{1e6 * found['build'] / size:.2f} | {1e9 * found['loop'] / size / 5000:.2f} | {found['peak'] / 1e6:.0f}"
        )
        print(f"| {size:,} | {cells} |", flush=True)


def _row(label, found, ours):
    cells = [found["threads"], *(f"{each:.3g}" for each in (found["build"], found["loop"], found["rate"]))]
    cells += [f"{found['peak'] / 1e9:.2f}", f"{found['loop'] / ours['loop']:.1f}"]
    print(f"| {label} {found['version']} | {' | '.join(map(str, cells))} |", flush=True)


def _beside_peers(name, precisions=("float64",), **options):
    ours = [measure("neurosim", name, precision=each, cold=False, repeats=2, **options) for each in precisions]
    for precision, found in zip(precisions, ours, strict=True):
        _row(f"`{name}`: neurosim, {precision},", found, ours[0])
    for peer, module in peers.MODULES.items():
        if name in peers.NETWORKS[peer] and importlib.util.find_spec(module):
            _row(f"`{name}`: {module}", measure(peer, name, threads=usable_cores(), **options), ours[0])


_HEAD = "| Simulator | Threads | Building, s | Loop, s | Rate, Hz | Peak, GB | Loop over ours |\n" + "|---" * 7 + "|"


def microcircuit(given):
    print(_HEAD)
    _beside_peers("microcircuit", ("float64", "float32"), scale=given.scale)
    _beside_peers("microcircuit_current", scale=given.scale)  # NEST is quicker without Poisson sources


def others(given):
    print(_HEAD)
    _beside_peers("coba", seconds=2)
    _beside_peers("brunel_stdp", seconds=0.5)


if __name__ == "__main__":
    tables = {"threads": threads, "sizes": sizes, "microcircuit": microcircuit, "peers": others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--scale", type=float, default=1, help="of the microcircuit; NEST holds 0.44 for each thread")
    given = parser.parse_args()
    tables[given.table](given)
