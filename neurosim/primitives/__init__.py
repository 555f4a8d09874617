"""What kernels call. Every function takes scalars or whole vectors of lanes, and is inlined.

The modules here import Numba, so they are loaded only when a kernel must be compiled.
"""

LANES = 16  # values that a vector loop handles at once; LLVM splits them for narrower hardware
MAX_POISSON_MEAN = 1e6  # a draw takes time in proportion to its mean
AHEAD = 48  # how many synapses before its use a value is prefetched
PAGE = 256  # entries in a page of the calendar of spikes in flight
