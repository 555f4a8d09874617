"""Time networks on a GPU beside Brian2CUDA and our own CPU engine, with all spikes recorded. Prints tables.

Without arguments it gives every figure, in both precisions. Brian2CUDA is optional. It is on PyPI, and needs
Brian2 2.10.1 and nvcc.
"""

import argparse
import importlib.util

from measure import measure

# The scale, and the seconds of model time.
CASES = {
    "coba": [(1, 2), (10, 1), (100, 0.5)],
    "hh": [(1, 1), (10, 0.5), (100, 0.2)],
    "brunel_stdp": [(1, 0.5), (10, 0.2)],
}


def compare(names, precision, scales, alone):
    print(f"\nIn {precision}. Times for a step are in µs. Each pair is neurosim / Brian2CUDA.\n")
    print("| Network | Step | Speed-up | Rate, Hz | Start to result, s | Step on our CPU engine (threads) |")
    print("|---" * 6 + "|")
    for name in names:
        for scale, seconds in (case for case in CASES[name] if not scales or case[0] in scales):
            options = {"scale": scale, "seconds": seconds, "precision": precision}
            found = [measure("neurosim", name, device="cuda", **options)]
            if importlib.util.find_spec("brian2cuda") and not alone:
                found.append(measure("brian2", name, device="cuda", **options))
            cpu = None if alone else measure("neurosim", name, cold=False, repeats=2 if scale == 1 else 1, **options)
            step, rate, total = (
                " / ".join(f"{each[key] * factor:.3g}" for each in found)
                for key, factor in (("loop", 100 / seconds), ("rate", 1), ("total", 1))
            )
            ratio = f"**{found[1]['loop'] / found[0]['loop']:.1f}**" if found[1:] else ""
            on_cpu = f"{cpu['loop'] * 100 / seconds:.3g} ({cpu['threads']})" if cpu else ""
            print(f"| `{name}` × {scale} | {step} | {ratio} | {rate} | {total} | {on_cpu} |", flush=True)


def crossover(name, precision):
    """Double the size until the GPU wins."""
    for scale in (2.0**power for power in range(-3, 6)):
        options = {"scale": scale, "seconds": 0.3, "precision": precision, "repeats": 2, "cold": False}
        gpu, cpu = (measure("neurosim", name, device=device, **options) for device in ("cuda", "cpu"))
        if gpu["loop"] < cpu["loop"]:
            break
    ratio = f"{cpu['loop'] / gpu['loop']:.2g} times as fast as {cpu['threads']} CPU threads"
    print(f"\n`{name}` × {scale:g} in {precision}: {ratio}, and slower at each smaller size tried.", flush=True)


def microcircuit(precision):
    for name in ("microcircuit", "microcircuit_current"):
        found = measure("neurosim", name, device="cuda", precision=precision, seconds=10)
        print(
            f"`{name}` in {precision}: {found['loop'] / 10:.3f} s a second, over 10 s at {found['rate']:.2f} Hz. "
            f"Building and compiling take {found['build']:.1f} s.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(CASES)}, microcircuit; default: all")
    parser.add_argument("--precision", nargs="+", default=["float32", "float64"])
    parser.add_argument("--scales", type=int, nargs="+", help="only these")
    parser.add_argument("--alone", action="store_true", help="without Brian2CUDA and the CPU")
    given = parser.parse_args()
    names = given.names or [*CASES, "microcircuit"]
    for precision in given.precision:
        if "microcircuit" in names:
            microcircuit(precision)
        if chosen := [each for each in names if each != "microcircuit"]:
            compare(chosen, precision, given.scales, given.alone)
        for name in () if given.alone or given.scales else chosen:
            crossover(name, precision)
