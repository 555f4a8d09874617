"""Time the benchmark networks in neurosim and in Brian2's C++ standalone mode, and print the ratios.

neurosim chooses its threads, and Brian2 gets the better of one thread and all cores. Both run in float64,
and record all spikes. Brian2 needs a C++ compiler and make.
"""

import argparse
import statistics
import subprocess
import sys
import time

import networks
from measure import measure

from neurosim.engine.pace import usable_cores

SMALL_RUN = """
import neurosim as ns
from neurosim.units import Hz, ms, nS
net = ns.Network()
cells = net.neurons(100, "lif_cond")
net.connect(net.poisson(100, rate=20 * Hz), cells, "stdp_pair", target="g_exc", scale=1 * nS, w=ns.Uniform(0, 1))
spikes = net.record_spikes(cells)
net.run(100 * ms)
print(len(spikes))
"""


def process_time(code):
    """The best of five, after one run that warms the caches."""
    times = []
    for _ in range(6):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times[1:])


def compare(names, scale, repeats):
    print("Each cell: neurosim / Brian2, in seconds or hertz.\n")
    print(
        "| Network | Loop | Threads | Speed-up | Rate | Building | Start to result, empty cache |\n" + "|---" * 7 + "|"
    )
    ratios = {}
    for name in names:
        options = {"scale": scale, "repeats": repeats}
        ours = measure("neurosim", name, **options)
        tried = [measure("brian2", name, threads=each, **options) for each in sorted({1, usable_cores()})]
        theirs = min(tried, key=lambda each: each["loop"])
        ratios[name] = theirs["loop"] / ours["loop"]
        loop, threads, rate, build, total = (
            f"{ours[key]:.3g} / {theirs[key]:.3g}" for key in ("loop", "threads", "rate", "build", "total")
        )
        print(f"| `{name}` | {loop} | {threads} | **{ratios[name]:.1f}** | {rate} | {build} | {total} |", flush=True)
    print(f"\nneurosim {ours['version']}, Brian2 {theirs['version']}, Python {sys.version.split()[0]}")
    for title, group in (("standard", networks.STANDARD), ("other", networks.OTHERS)):
        if group.keys() <= ratios.keys():
            print(f"Geometric mean of the {title} networks: {statistics.geometric_mean(map(ratios.get, group)):.1f}")
    small, bare = process_time(SMALL_RUN), process_time("import brian2")
    print(f"A small run with a warm cache: {small:.2f} s. `import brian2`: {bare:.2f} s.")


if __name__ == "__main__":
    known = networks.ALL
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(known)}; default: the first six")
    parser.add_argument("--all", action="store_true", help="run all of them")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the neurons, and keeps the inputs of each")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many loops counts")
    given = parser.parse_args()
    if strangers := set(given.names) - known.keys():
        parser.error(f"unknown network: {', '.join(strangers)}")
    compare(given.names or list(known if given.all else networks.STANDARD), given.scale, given.repeats)
