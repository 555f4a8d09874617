"""Connection patterns: which neuron gets a synapse from which.

`autapses` lets a neuron connect to itself, and `multapses` lets one pair have several synapses.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurosim.engine.arrays import CHUNK, index_type
from neurosim.engine.memory import Memory
from neurosim.errors import InputError, concerning
from neurosim.language.expression import Expr
from neurosim.language.parser import parse_expression
from neurosim.network.arguments import indices_below, whole_number
from neurosim.network.sampling import Rows, bernoulli_pairs, choose
from neurosim.units.dimension import DIMENSIONLESS, Dimension
from neurosim.units.quantity import in_si, join, scalar_in_si, split


@dataclass(frozen=True)
class Ends:
    """The two groups of neurons, as a pattern sees them."""

    sources: int
    targets: int
    same_neuron: np.ndarray  # for each source, its index among the targets, or -1
    rng: np.random.Generator
    evaluate: Callable[..., np.ndarray]  # (expression, i, j, **further values), for pairs that broadcast
    check_count: Callable[[float], None]  # refuses more synapses than there is room for
    memory: Memory

    def rows(self, columns: int, itself: np.ndarray, autapses: bool) -> Rows:
        return Rows(self.rng, self.memory, columns, np.full(len(itself), -1) if autapses else itself)


@dataclass
class Connections:
    i: np.ndarray
    j: np.ndarray
    values: dict[str, Any] = field(default_factory=dict, kw_only=True)  # of the synapses' variables, with units


class Pattern(ABC):
    """A rule that gives pairs (i, j), counted from the start of each group."""

    @property
    def variables(self) -> Mapping[str, Dimension]:
        """Variables that the pattern adds to its synapses."""
        return {}

    @abstractmethod
    def connect(self, ends: Ends) -> Connections: ...

    def __repr__(self) -> str:
        return type(self).__name__


def _probability(p: Any) -> float:
    p = scalar_in_si(p, DIMENSIONLESS)
    if not 0 <= p <= 1:
        raise InputError(f"the probability {p} is not between 0 and 1")
    return p


def _joined(chunks: Iterable[tuple[np.ndarray, ...]], ends: Ends, autapses: bool) -> list[np.ndarray]:
    """Concatenate chunks of (i, j, ...), without autapses if so asked."""
    kept, count = [], 0
    for chunk in chunks:
        allowed = slice(None) if autapses else ends.same_neuron[chunk[0]] != chunk[1]
        kept.append([part[allowed] for part in chunk])
        count += len(kept[-1][0])
        ends.check_count(count)
    return [np.concatenate(parts) for parts in zip(*kept, strict=True)] or [np.zeros(0, np.int32)] * 3


def _accepted(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not ((chances >= 0) & (chances <= 1)).all():
        raise InputError("p gives values that are not between 0 and 1")
    return rng.random(chances.shape) < chances


class Probability(Pattern):
    """Each pair, independently, with the probability `p`."""

    def __init__(self, p: float, *, autapses: bool = True) -> None:
        with concerning(self):
            self.p = _probability(p)
        self.autapses = autapses

    def connect(self, ends: Ends) -> Connections:
        ends.check_count(ends.sources * ends.targets * self.p)
        if self.p < 1:
            return Connections(*ends.rows(ends.targets, ends.same_neuron, self.autapses).by_chance(self.p))
        return Connections(
            *_joined(bernoulli_pairs(ends.rng, ends.sources, ends.targets, self.p), ends, self.autapses)[:2]
        )


class AllToAll(Probability):
    """Every pair."""

    def __init__(self, *, autapses: bool = True) -> None:
        super().__init__(1, autapses=autapses)


class OneToOne(Pattern):
    """Source k to target k."""

    def connect(self, ends: Ends) -> Connections:
        if ends.sources != ends.targets:
            raise InputError(f"there are {ends.sources} sources and {ends.targets} targets; they must be as many")
        return Connections(np.arange(ends.sources), np.arange(ends.targets))


class _Counted(Pattern):
    def __init__(self, k: int, *, autapses: bool = True, multapses: bool = False) -> None:
        with concerning(self):
            self.k = whole_number(k, "k")
        self.autapses, self.multapses = autapses, multapses

    def _check_options(self, options: int) -> None:
        if self.k > options and not (self.multapses and options > 0):
            hint = "; allow multapses=True" if options > 0 else ""
            raise InputError(f"cannot choose {self.k} out of {max(options, 0)}{hint}")

    def _partners(self, ends: Ends, options: int, itself: np.ndarray) -> np.ndarray:
        """k partners for each neuron. `itself` is the neuron's own index among the options, or -1."""
        barred = (itself >= 0) & (not self.autapses)
        if len(itself):
            self._check_options(options - bool(barred.any()))
        if self.multapses:
            return ends.rows(options, itself, self.autapses).with_repeats(np.full(len(itself), self.k))[1]
        partners = np.empty((len(itself), self.k), np.int32)
        if not barred.all():
            partners[~barred] = choose(ends.rng, options, int((~barred).sum()), self.k)
        if barred.any():
            others = choose(ends.rng, options - 1, int(barred.sum()), self.k)
            partners[barred] = others + (others >= itself[barred, None])
        return partners.ravel()


class OutDegree(_Counted):
    """`k` random targets for each source."""

    def connect(self, ends: Ends) -> Connections:
        ends.check_count(ends.sources * self.k)
        j = self._partners(ends, ends.targets, ends.same_neuron)
        return Connections(np.repeat(np.arange(ends.sources, dtype=np.int32), self.k), j)


class InDegree(_Counted):
    """`k` random sources for each target."""

    def connect(self, ends: Ends) -> Connections:
        ends.check_count(ends.targets * self.k)
        itself = np.full(ends.targets, -1)
        both = np.flatnonzero(ends.same_neuron >= 0)
        itself[ends.same_neuron[both]] = both
        pairs = self._partners(ends, ends.sources, itself).astype(np.int64) << 32
        pairs |= np.repeat(np.arange(ends.targets, dtype=np.int32), self.k)
        pairs.sort()
        return Connections((pairs >> 32).astype(np.int32), pairs.astype(np.int32))


class TotalNumber(_Counted):
    """`k` random pairs in all."""

    def connect(self, ends: Ends) -> Connections:
        ends.check_count(self.k)
        both = np.flatnonzero((ends.same_neuron >= 0) & (not self.autapses))
        barred = both * ends.targets + ends.same_neuron[both]
        self._check_options(options := ends.sources * ends.targets - len(barred))
        if self.multapses and self.k:
            shares = (ends.targets - np.isin(np.arange(ends.sources), both)) / options
            rows = ends.rows(ends.targets, ends.same_neuron, self.autapses)
            return Connections(*rows.with_repeats(ends.rng.multinomial(self.k, shares)))
        cells = choose(ends.rng, options, 1, self.k)[0]
        i, j = np.empty(self.k, index_type(ends.sources)), np.empty(self.k, index_type(ends.targets))
        for part in (slice(first, first + CHUNK) for first in range(0, self.k, CHUNK)):
            chosen = cells[part]
            if len(barred):
                chosen = chosen + np.searchsorted(barred - np.arange(len(barred)), chosen, side="right")
            i[part] = rows = chosen // ends.targets
            j[part] = chosen - rows * ends.targets
        return Connections(i, j)


class Pairs(Pattern):
    """A synapse from `i[k]` to `j[k]` for each k, in that order. Either may be one index."""

    def __init__(self, i: Any, j: Any) -> None:
        self.i, self.j = i, j

    def connect(self, ends: Ends) -> Connections:
        i, j = indices_below(self.i, ends.sources, "i"), indices_below(self.j, ends.targets, "j")
        if len(i) != len(j) and np.ndim(self.i) and np.ndim(self.j):
            raise InputError(f"i has {len(i)} indices and j has {len(j)}; they must be as many")
        return Connections(*np.broadcast_arrays(i, j))


class Matrix(Pattern):
    """A synapse for each entry that is not zero, in a dense or SciPy sparse matrix (sources, targets).

    The entries, times `unit`, become the weights `w`, unless they are booleans or `w=` is given.
    """

    def __init__(self, m: Any, *, unit: Any = 1) -> None:
        self.m, self.unit = m, unit

    def connect(self, ends: Ends) -> Connections:
        from scipy import sparse

        entries, dimension = (self.m, DIMENSIONLESS) if sparse.issparse(self.m) else split(self.m)
        if entries.shape != (ends.sources, ends.targets):
            raise InputError(f"the shape is {entries.shape}, but (sources, targets) is {ends.sources, ends.targets}")
        matrix = sparse.csr_array(entries, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        found = matrix.tocoo()
        weights = join(in_si(found.data, DIMENSIONLESS), dimension) * self.unit
        return Connections(found.row, found.col, values={} if found.dtype == bool else {"w": weights})


class Where(Pattern):
    """The pairs for which a condition holds, each with the probability `p`.

    The condition, and `p` if it is text, may use `i`, `j` and the neurons' variables, as in `x_pre`.
    """

    def __init__(self, condition: str = "True", p: float | str = 1, *, autapses: bool = True) -> None:
        with concerning(self):
            self.condition = parse_expression(condition)
            self.p = parse_expression(p) if isinstance(p, str) else _probability(p)
        self.autapses = autapses

    def connect(self, ends: Ends) -> Connections:
        return Connections(*_joined(self._chunks(ends), ends, self.autapses)[:2])

    def _chunks(self, ends: Ends) -> Iterator[tuple[np.ndarray, ...]]:
        if not isinstance(self.p, Expr) and self.p < 0.25:  # fewer pairs to test if chance goes first
            for i, j in bernoulli_pairs(ends.rng, ends.sources, ends.targets, self.p):
                holds = ends.evaluate(self.condition, i, j) != 0
                yield i[holds], j[holds]
            return
        rows, j = max(1, CHUNK // max(ends.targets, 1)), np.arange(ends.targets)
        for first in range(0, ends.sources, rows):
            i = np.arange(first, min(first + rows, ends.sources))[:, None]
            cells = np.flatnonzero(ends.evaluate(self.condition, i, j) != 0)
            row = cells // max(ends.targets, 1)
            pairs = (first + row).astype(np.int32), (cells - row * ends.targets).astype(np.int32)
            if self.p != 1:
                chances = ends.evaluate(self.p, *pairs) if isinstance(self.p, Expr) else np.full(len(row), self.p)
                accepted = _accepted(chances, ends.rng)
                pairs = pairs[0][accepted], pairs[1][accepted]
            yield pairs


class Distance(Pattern):
    """The pairs within `radius` of each other, each with the probability `p`.

    The synapses get the variable `distance`, for values such as `delay="distance / (0.3*metre/second)"`.

    Args:
        positions: Of the sources, shaped (neurons,) or (neurons, axes).
        post_positions: Of the targets, if they differ.
        p: A number, or an expression that may use `distance`.
        period: The length after which space wraps around; one for all axes, or one for each.
    """

    def __init__(
        self,
        positions: Any,
        post_positions: Any = None,
        *,
        radius: Any,
        p: float | str = 1,
        period: Any = None,
        autapses: bool = True,
    ) -> None:
        with concerning(self):
            self.dimension = split(radius)[1]
            self.radius = scalar_in_si(radius, self.dimension)
            given = positions, positions if post_positions is None else post_positions
            self.positions = [np.atleast_1d(in_si(each, self.dimension)) for each in given]
            self.p = parse_expression(p if isinstance(p, str) else repr(_probability(p)))
            self.period = None if period is None else in_si(period, self.dimension)
            if self.radius < 0 or (self.period is not None and (self.period <= 0).any()):
                raise InputError("the radius cannot be negative, and the period must be positive")
        self.autapses = autapses

    @property
    def variables(self) -> Mapping[str, Dimension]:
        return {"distance": self.dimension}

    def connect(self, ends: Ends) -> Connections:
        i, j, distance = _joined(self._chunks(ends), ends, self.autapses)[:3]
        return Connections(i, j, values={"distance": join(distance, self.dimension)})

    def _chunks(self, ends: Ends) -> Iterator[tuple[np.ndarray, ...]]:
        from scipy.spatial import KDTree

        sources, targets = (each[:, None] if each.ndim == 1 else each for each in self.positions)
        axes = sources.shape[1]
        if (sources.shape, targets.shape) != ((ends.sources, axes), (ends.targets, axes)):
            raise InputError(
                f"the positions have the shapes {sources.shape} and {targets.shape}, "
                f"for {ends.sources} sources and {ends.targets} targets"
            )
        if self.period is not None:
            if self.period.shape not in ((), (axes,)):
                raise InputError(f"give one period, or one for each of the {axes} axes")
            # A tiny negative coordinate wraps to the period itself, so wrap twice.
            sources, targets = (each % self.period % self.period for each in (sources, targets))
        tree = KDTree(targets, boxsize=self.period)
        reach = self.radius * (1 + 1e-9)  # on a grid, rounding must not decide which neighbours count
        for first in range(0, ends.sources, 1024):
            near = KDTree(sources[first : first + 1024], boxsize=self.period)
            pairs = near.sparse_distance_matrix(tree, reach, output_type="ndarray")
            order = np.argsort(pairs["i"] * ends.targets + pairs["j"])
            i, j, distance = pairs["i"][order] + first, pairs["j"][order], pairs["v"][order]
            accepted = _accepted(ends.evaluate(self.p, i, j, distance=distance), ends.rng)
            yield i[accepted], j[accepted], distance[accepted]
