"""One network in one simulator, in a process of its own. Run alone, it prints one line of JSON."""

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(simulator, name, cold=True, **options):
    """Each measurement has a process of its own; and if `cold`, an empty kernel cache. The options are those below."""
    flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
    with tempfile.TemporaryDirectory() as cache:
        started = time.time()
        command = [sys.executable, __file__, simulator, name, *flags]
        printed = subprocess.check_output(
            command, env=os.environ | ({"NEUROSIM_CACHE": cache} if cold else {}), text=True
        )
    result = json.loads(printed.splitlines()[-1])
    return result | {"total": result["finished"] - started}


def in_neurosim(given):
    import networks

    import neurosim as ns
    from neurosim.units import Hz, ms, second

    if given.name.startswith("microcircuit"):
        from neurosim.protocols import microcircuit

    def build():
        net = ns.Network(networks.STEPS.get(given.name, 0.1 * ms), 1, given.threads, given.precision, given.device)
        if given.name.startswith("microcircuit"):
            parameters = microcircuit.Parameters(given.scale, poisson=given.name != "microcircuit_current")
            groups, duration = microcircuit.build(net, parameters), 1 * second
        else:
            *groups, duration = networks.ALL[given.name](net, given.scale)
        recorders = [net.record_spikes(cells) for cells in groups if given.name not in networks.RATES]
        net.run(0 * ms)  # sorts and indexes the synapses, and the first time, compiles
        return net, given.seconds * second if given.seconds else duration, recorders

    loops, builds, finished = [], [], None
    for _ in range(given.repeats):
        started = time.perf_counter()
        net, duration, recorders = build()
        built = time.perf_counter()
        net.run(duration)
        loops.append(time.perf_counter() - built)
        builds.append(built - started)
        spikes, cells = sum(map(len, recorders)), sum(len(each.source) for each in recorders)
        rate, threads = float(spikes / cells / duration / Hz if cells else net["neurons"].h.std()), net.threads
        finished = finished or time.time()
        del net, recorders
        gc.collect()
    result = {"finished": finished, "loop": min(loops), "build": min(builds), "rate": rate, "threads": threads}
    return result | {"version": ns.__version__}


def in_brian2(given):
    import brian2 as b2
    import brian2_networks

    with tempfile.TemporaryDirectory() as folder:
        b2.prefs.core.default_float_dtype = getattr(b2, given.precision)
        if given.device == "cuda":
            import brian2cuda  # noqa: F401

            b2.set_device("cuda_standalone", directory=folder)
            # CUDA 13 no longer takes the C++11 that Brian2CUDA asks for.
            b2.prefs.devices.cuda_standalone.cuda_backend.extra_compile_args_nvcc += ["-std=c++17"]
            b2.prefs.codegen.cpp.extra_compile_args_gcc += ["-std=c++17"]
        else:
            b2.set_device("cpp_standalone", directory=folder)
            b2.prefs.devices.cpp_standalone.openmp_threads = given.threads if (given.threads or 1) > 1 else 0
        b2.seed(1)
        b2.defaultclock.dt = (1 if given.name == "dopamine_1ms" else 0.1) * b2.ms
        started = time.perf_counter()
        cells, parts, duration = brian2_networks.NETWORKS[given.name](given.scale)
        duration = given.seconds * b2.second if given.seconds else duration
        spikes = [b2.SpikeMonitor(cells)] if cells.events else []
        described = time.perf_counter() - started
        b2.Network(cells, spikes, parts).run(duration, namespace={})
        rate = float(spikes[0].num_spikes / len(cells) / duration if spikes else cells.h[:].std())
        finished, device = time.time(), b2.get_device()
        loops = [device._last_run_time]
        # Synapses are made by the compiled program, so building is its time outside the loop.
        build = described + device.timers["run_binary"] - loops[0]
        for _ in range(given.repeats - 1):
            device.run(with_output=False)
            loops.append(device._last_run_time)
    result = {"finished": finished, "loop": min(loops), "build": build, "rate": rate, "threads": given.threads or 1}
    return result | {"version": b2.__version__}


def in_peer(given):
    import peers

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # ANNarchy compiles where it is run
        result = peers.SIMULATORS[given.simulator](given.name, given.scale, given.threads or 1, given.seconds)
        os.chdir(Path(__file__).parent)
    return result | {"finished": time.time(), "threads": given.threads or 1}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", choices=["neurosim", "brian2", "nest", "annarchy"])
    parser.add_argument("name")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seconds", type=float, help="model time, instead of the network's own")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--precision", default="float64")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    result = {"neurosim": in_neurosim, "brian2": in_brian2}.get(given.simulator, in_peer)(given)
    print(json.dumps(result | {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}))
