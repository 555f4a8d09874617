"""Random choices of pairs, at a cost in proportion to the pairs chosen."""

import math
from collections.abc import Iterator

import numpy as np

from neurosim.engine.arrays import CHUNK, index_type, padded
from neurosim.engine.memory import Memory
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.primitives import LANES


class Rows:
    """Draws each row's partners out of `columns`, in order, on the network's device. Gives (rows, partners).

    `itself` is the partner that each row must leave out, or -1.
    """

    def __init__(self, rng: np.random.Generator, memory: Memory, columns: int, itself: np.ndarray) -> None:
        self._memory, self._rows, self._columns = memory, len(itself), columns
        self._arguments = {"stream": int(rng.integers(2**63)), "rows": len(itself), "columns": columns}
        self._arguments |= {"itself": itself.astype(np.int64), "scratch": np.empty(len(itself) + 2 * LANES)}  # type: ignore[dict-item]

    def by_chance(self, p: float) -> tuple[np.ndarray, np.ndarray]:
        counts, chance = np.zeros(self._rows, np.int64), {"log_miss": min(math.log1p(-p), -1e-300)}
        work = self._rows * self._columns * p
        self._drawn("draw_by_chance", counts, work, filling=0, **chance)
        return self._drawn("draw_by_chance", counts, work, filling=1, **chance)

    def with_repeats(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._drawn("draw_with_repeats", counts.astype(np.int64), counts.sum())

    def _drawn(self, kernel: str, counts: np.ndarray, work: float, **further: float) -> tuple[np.ndarray, np.ndarray]:
        total = int(counts.sum())
        partners, rows = (
            padded(total, index_type(self._columns), None),
            np.arange(self._rows, dtype=index_type(self._rows)),
        )
        repeated = np.repeat(rows, counts)
        arrays = {"counts": counts, "starts": np.cumsum(counts) - counts, "partners": partners}
        operation = Operation(fixed_kernel(kernel), lambda: self._arguments | arrays | further, breadth=self._rows)
        self._memory.run_once(operation, work)
        return repeated, partners[:total]


def bernoulli_pairs(rng: np.random.Generator, rows: int, columns: int, p: float) -> Iterator[tuple[np.ndarray, ...]]:
    """Each cell of a matrix with the probability p, in order and in chunks."""
    for cells in _bernoulli(rng, rows * columns, p):
        row = cells // columns
        yield row.astype(index_type(rows)), (cells - row * columns).astype(index_type(columns))


def successes(rng: np.random.Generator, total: int, p: float) -> np.ndarray:
    """Each number below `total` with the probability p, in order."""
    return np.concatenate([np.zeros(0, np.int64), *_bernoulli(rng, total, p)])


def _bernoulli(rng: np.random.Generator, total: int, p: float) -> Iterator[np.ndarray]:
    """Skips from one success to the next by geometric gaps."""
    last = -1
    while p > 0 and last < total - 1:
        count = min(CHUNK, int((total - last) * p * 1.1) + 16, 2**62 // total)
        if p < 1:
            gaps = rng.standard_exponential(count)
            gaps *= min(-1 / math.log1p(-p), 1e30)
            cells = np.minimum(gaps, total, out=gaps).astype(np.int64)
            cells += 1
            cells[0] += last
            np.cumsum(cells, out=cells)
        else:
            cells = np.arange(last + 1, last + 1 + count)
        last = int(cells[-1])
        yield cells[: np.searchsorted(cells, total)]


def choose(rng: np.random.Generator, options: int, groups: int, count: int) -> np.ndarray:
    """For each group, `count` different, sorted numbers below `options`; shaped (groups, count)."""
    if count > options // 2:  # choose those to leave out
        kept = np.ones((groups, options), bool)
        np.put_along_axis(kept, choose(rng, options, groups, options - count), False, axis=1)
        return np.nonzero(kept)[1].reshape(groups, count)
    dtype = np.int32 if options < 2**31 else np.int64
    chosen = rng.integers(max(options, 1), size=(groups, count), dtype=dtype)
    chosen.sort(axis=1)
    unfinished = np.arange(groups)
    while len(unfinished):
        # Drawing the repeats again treats all numbers alike, so every set is equally likely.
        part = chosen[unfinished]
        repeated = part[:, 1:] == part[:, :-1]
        part[:, 1:][repeated] = rng.integers(max(options, 1), size=np.count_nonzero(repeated), dtype=dtype)
        part.sort(axis=1)
        chosen[unfinished] = part
        unfinished = unfinished[repeated.any(axis=1)]
    return chosen
