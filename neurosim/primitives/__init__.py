"""What kernels call. Every function takes scalars or whole vectors of lanes, and is inlined.

The modules here import Numba, so they are loaded only when a kernel must be compiled.
"""

from typing import Any, TypeAlias

LANES = 16  # values that a vector loop handles at once; LLVM splits them for narrower hardware
MAX_POISSON_MEAN = 1e6  # a draw takes time in proportion to its mean
AHEAD = 128  # how many synapses before its use a value is prefetched
PAGE = 256  # entries in a page of the calendar of spikes in flight
POISSON_BLOCK = 1024  # sources that share one run of geometric gaps
THREAD, THREADS, PARITY = 0, 1, 0  # on a CPU; see `neurosim.compiler.fixed`
ENTRY = 8  # words for each kernel in the time loop's table
LINE = 16  # words that keep two threads' counters off each other's pair of cache lines

# What a fixed kernel does with an array: reads it; carries it from step to step; or only fills it.
Pointer: TypeAlias = Any
State: TypeAlias = Any
Output: TypeAlias = Any

WARP = 32  # a GPU's threads that run in lockstep
END, MEETING, HEADER = -2, -1, 5  # of the records in a GPU's programs; see `neurosim.compiler.cuda`
