"""What kernels call. Every function takes scalars or whole vectors of lanes, and is inlined.

The modules here import Numba, so they are loaded only when a kernel must be compiled.
"""

LANES = 8  # values that a vector loop handles at once; LLVM splits them for narrower hardware
MAX_POISSON_MEAN = 1e6  # a draw takes time in proportion to its mean
