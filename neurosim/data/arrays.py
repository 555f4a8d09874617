"""NumPy's .npy files, read without trust in their headers."""

import tokenize
from pathlib import Path

import numpy as np

from neurosim.errors import InputError
from neurosim.network.capacity import check_room

MOST_BYTES = 8 * 10**9
MOST_VALUES = 10**9
# What NumPy's parser of headers lets out.
_DAMAGE = ArithmeticError, LookupError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError


def read_array(path: Path) -> np.ndarray:
    """A read-only map of the file. Mapping never unpickles, and allocates nothing on the header's word."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(f"it has {size / 1e9:.3g} GB, and an array may have {MOST_BYTES / 1e9:g} GB")
    try:
        with np.errstate(over="raise"):
            array = np.lib.format.open_memmap(path, "r")
    except (*_DAMAGE, tokenize.TokenError) as error:
        cause = f"{error!s:.200}" or "its header is damaged"
        if "mmap length" in cause:
            cause = "its header promises more values than it holds"
        raise InputError(f"it is not an array of numbers as numpy.save writes it: {cause}") from None
    if array.offset + array.nbytes != size:
        raise InputError("it holds more than its header says; were several arrays saved into it?")
    count = max(array.size, *array.shape, 1) * len(array.dtype.names or [None])
    if count > MOST_VALUES:
        raise InputError(f"it has {count:,} values, and an array may have {MOST_VALUES:,}")
    check_room(8 * count, 0)
    return np.asarray(array)
