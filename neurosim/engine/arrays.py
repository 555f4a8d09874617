"""Arrays that kernels can read a whole vector at a time."""

import itertools
from typing import Any

import numpy as np

from neurosim.primitives import AHEAD, LANES

CHUNK = 2**16  # elements that NumPy handles at a time, where whole arrays would not fit in the cache
_CACHE_LINE = 128  # processors fetch lines of 64 bytes in pairs
_PAGE = 4096
_OVERHANG = AHEAD + 2 * LANES
_staggers = itertools.cycle(range(0, 4096, 3 * _CACHE_LINE))


def padded(size: int, dtype: Any = np.float64, values: Any = 0) -> np.ndarray:
    """An aligned array with room for a vector to overhang `size`."""
    length = (size + _OVERHANG) * np.dtype(dtype).itemsize
    # Large arrays all start at one offset in their pages, where they would compete for cache sets.
    stagger = next(_staggers) if length > 4096 else 0
    raw = np.empty(length + _CACHE_LINE + stagger, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE + stagger
    array = raw[start : start + length].view(dtype)
    if values is not None:
        array[:size] = values
    array[size:] = 0
    return array


def counters(count: int = 1) -> np.ndarray:
    """Zeros on cache lines of their own, so that another thread's writes cannot slow their use."""
    return padded(count, np.int64)[:count]


def apart(array: np.ndarray) -> np.ndarray:
    """Room for a copy that is aligned as the array is, on pages of its own: prefetchers stay within a page."""
    raw = np.zeros(array.nbytes + 3 * _PAGE, np.uint8)
    start = -raw.ctypes.data % _PAGE + array.ctypes.data % _CACHE_LINE
    return raw[start : start + array.nbytes].view(array.dtype)


def root_of(array: np.ndarray) -> np.ndarray:
    """The array that this one is a view of, or itself."""
    return array.base if isinstance(array.base, np.ndarray) else array


def index_type(limit: int) -> Any:
    """The narrowest type that kernels read, for indices below `limit`."""
    return np.uint16 if limit <= 2**16 else np.int32


def index_table(indices: np.ndarray, limit: int) -> np.ndarray:
    return padded(len(indices), index_type(limit), indices)[: len(indices)]


def with_overhang(array: np.ndarray) -> np.ndarray:
    """The array if it is part of a padded one, or else a copy that is."""
    owner, end = root_of(array), array.ctypes.data + array.nbytes + _OVERHANG * array.itemsize
    roomy = array.flags.c_contiguous and end <= owner.ctypes.data + owner.nbytes
    return array if roomy else padded(len(array), array.dtype, array)[: len(array)]


def readable_ahead(table: np.ndarray) -> np.ndarray:
    """An index table as kernels need it: of a type that they know, and padded."""
    known = table.dtype in (np.uint16, np.int32)
    return with_overhang(table) if known else index_table(table, int(table.max(initial=0)) + 1)


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 1).bit_length()


def stable_order(keys: np.ndarray, ties: np.ndarray | None = None) -> np.ndarray:
    """The stable order by `keys`, then by `ties`; both are integers from 0 up.

    Packing both and the position into one word lets NumPy's vectorised sort do it, several times faster.
    """
    columns = [keys] if ties is None else [keys, ties]
    widths = [int(each.max(initial=0)).bit_length() for each in columns]
    bits = len(keys).bit_length()
    if sum(widths) + bits > 63:
        return np.lexsort(columns[::-1])
    words = keys.astype(np.int64)
    for first in range(0, len(words), CHUNK):
        part = words[first : first + CHUNK]
        if ties is not None:
            part <<= widths[1]
            part |= ties[first : first + CHUNK]
        part <<= bits
        part |= np.arange(first, first + len(part))
    words.sort()
    words &= (1 << bits) - 1
    return words


def permuted(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`values[order]`, padded."""
    result = padded(len(order), values.dtype, None)
    values.take(order, out=result[: len(order)], mode="clip")  # the default mode would go through a buffer
    return result


def concatenated_ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
