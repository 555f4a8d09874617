"""Neural codes: from observations to the rates of input cells, and from the spikes of action cells to actions."""

import math
import operator
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError, concerning
from neurosim.network.arguments import whole_number
from neurosim.rl.checks import LARGEST, discrete, finite_array, positive, read_only
from neurosim.units import Hz
from neurosim.units.dimension import FREQUENCY
from neurosim.units.quantity import scalar_in_si

_MOST_CELLS = 10**6


class _Extent:
    """The range of each number in a Box, made flat. An open end is given a unit of room, and is marked."""

    def __init__(self, space: Any, low: Any, high: Any, what: str) -> None:
        if not isinstance(space, spaces.Box) or not math.prod(space.shape):
            raise InputError(f"{what} needs a Box that holds numbers, not {space!r:.80}")
        low, high = (
            own if given is None else np.broadcast_to(finite_array(given, name, (), space.shape), space.shape)
            for own, given, name in ((space.low, low, "low"), (space.high, high, "high"))
        )
        low, high = low.astype(float).ravel(), high.astype(float).ravel()
        if (low > high).any():
            raise InputError(f"{what}: low must not exceed high")
        no_low, no_high = low < -LARGEST, high > LARGEST  # the largest float often stands for infinity
        self.is_open = no_low | no_high
        self.anchor = np.where(no_low, np.where(no_high, 0, high), low)
        self.low = np.where(no_low, self.anchor - 1, low)
        self.high = np.where(no_high, self.anchor + 1, high)
        self.dimensions = len(low)


class RateEncoder(ABC):
    """Base of the encoders. Calling one with an observation gives the rates of its `size` cells, in hertz."""

    size: int

    def __init__(self, space: Any, rate: Any, copies: int, low: Any, high: Any) -> None:
        name = type(self).__name__
        with concerning(f"{name}, rate"):
            self._peak = positive(scalar_in_si(rate, FREQUENCY), "it")
        self.space, self._copies = space, whole_number(copies, "copies", least=1, most=_MOST_CELLS)
        if isinstance(space, spaces.Discrete):
            if low is not None or high is not None:
                raise InputError(f"{name}: low and high are for a Box")
            size, first = discrete(space, "the space")
            self._states, self._dimensions = range(first, first + size), 1
            return
        if not isinstance(space, spaces.Box):
            raise InputError(
                f"{name} needs a Box or Discrete space, not {space!r:.80}. "
                "gymnasium.wrappers.FlattenObservation makes a Box of most others"
            )
        extent = _Extent(space, low, high, name)
        span = np.where(extent.high > extent.low, extent.high - extent.low, np.inf)
        self._states, self._dimensions = range(0), extent.dimensions
        self._anchor, self._gain, self._shift = extent.anchor, 1 / span, (extent.anchor - extent.low) / span
        self._squash = 1.0 * extent.is_open if extent.is_open.any() else None

    def __call__(self, observation: Any) -> np.ndarray:
        rates = self._peak * self._activity(observation).ravel()
        return rates.repeat(self._copies) if self._copies > 1 else rates

    def _set_size(self, cells: int) -> None:
        if cells * self._copies > _MOST_CELLS:
            raise InputError(f"this {type(self).__name__} would need more than {_MOST_CELLS:,} cells")
        self.size = cells * self._copies

    @abstractmethod
    def _activity(self, observation: Any) -> np.ndarray: ...

    def _state(self, observation: Any) -> int:
        try:
            return self._states.index(operator.index(observation))
        except (TypeError, ValueError):
            raise InputError(f"the observation must be in {self.space}, not {observation!r:.80}") from None

    def _position(self, observation: Any) -> np.ndarray:
        """Each number of an observation, as a fraction of its range."""
        if self._states:
            return np.array([self._state(observation) / max(len(self._states) - 1, 1)])
        offset = finite_array(observation, "the observation", self.space.shape).ravel() - self._anchor
        if self._squash is not None:
            offset /= 1 + self._squash * np.abs(offset)
        return np.minimum(np.maximum(offset * self._gain + self._shift, 0), 1)


class RateCode(RateEncoder):
    """Two cells for each number: the rate of one rises from zero to `rate` across its range, and the other's falls.

    Args:
        space: A Box, or a Discrete space, whose states then count as one number.
        rate: The highest rate of a cell.
        copies: How many cells share each tuning. More of them make less noise.
        low, high: The range to cover, if not the Box's. Values beyond it count as its ends. Where it is infinite,
            the distance x from the finite end, or else from zero, becomes `x / (1 + |x|)`.
    """

    def __init__(self, space: Any, *, rate: Any = 400 * Hz, copies: int = 1, low: Any = None, high: Any = None) -> None:
        super().__init__(space, rate, copies, low, high)
        self._set_size(2 * self._dimensions)

    def _activity(self, observation: Any) -> np.ndarray:
        position = self._position(observation)
        return np.concatenate([position, 1 - position])


class PopulationCode(RateEncoder):
    """For each number, `count` cells with Gaussian tuning, whose centres reach evenly from end to end of its range.

    `overlap` is the Gaussians' standard deviation, in spacings. The other arguments are those of `RateCode`.
    """

    def __init__(
        self,
        space: Any,
        count: int = 10,
        *,
        overlap: float = 0.7,
        rate: Any = 400 * Hz,
        copies: int = 1,
        low: Any = None,
        high: Any = None,
    ) -> None:
        super().__init__(space, rate, copies, low, high)
        self._set_size(self._cells(whole_number(count, "count", least=2)))
        self._centres = np.linspace(0, 1, count)
        self._sharpness = -0.5 * ((count - 1) / positive(overlap, "overlap")) ** 2

    def _cells(self, count: int) -> int:
        return count * self._dimensions

    def _activity(self, observation: Any) -> np.ndarray:
        gaps = self._position(observation)[:, None] - self._centres
        return np.exp(self._sharpness * gaps * gaps)


class PlaceCode(PopulationCode):
    """Cells with Gaussian fields on a grid, `count` along each dimension of a Box; the last varies fastest.

    In a Discrete space, each state has a cell that fires there alone. The arguments are those of `PopulationCode`.
    """

    def _cells(self, count: int) -> int:
        return len(self._states) or count**self._dimensions

    def _activity(self, observation: Any) -> np.ndarray:
        if self._states:
            activity = np.zeros(len(self._states))
            activity[self._state(observation)] = 1
            return activity
        activity, *others = super()._activity(observation)
        for tuning in others:
            activity = activity[..., None] * tuning
        return activity


class Decoder(ABC):
    """Base of the decoders. Calling one with the spike counts of its `size` cells and a generator gives an action."""

    size: int
    space: Any

    def __call__(self, counts: Any, rng: np.random.Generator) -> Any:
        counts = np.asarray(counts)
        if counts.shape != (self.size,) or counts.dtype.kind not in "iu":  # whole numbers need no further check
            counts = finite_array(counts, "the counts", (self.size,))
        return self._action(counts, rng)

    @abstractmethod
    def _action(self, counts: np.ndarray, rng: np.random.Generator) -> Any: ...


class WinnerDecoder(Decoder):
    """The Discrete action whose pool of `copies` neighbouring cells fired most. Chance decides ties and silence."""

    def __init__(self, space: Any, *, copies: int = 1) -> None:
        self.space, (self._actions, self._first) = space, discrete(space, "the space of a WinnerDecoder")
        self.size = self._actions * whole_number(copies, "copies", least=1, most=_MOST_CELLS)

    def _action(self, counts: np.ndarray, rng: np.random.Generator) -> int:
        votes = counts if self.size == self._actions else counts.reshape(self._actions, -1).sum(axis=1)
        (best,) = (votes == votes[votes.argmax()]).nonzero()
        return self._first + best.item(int(rng.random() * len(best)) if len(best) > 1 else 0)


class _BoxDecoder(Decoder):
    """Each cell prefers an action. Either all cells vote on all its numbers, or each number has a pool of its own."""

    def __init__(self, space: Any, preferred: Any, count: int, copies: int, low: Any, high: Any) -> None:
        extent = _Extent(space, low, high, type(self).__name__)
        self.space, self._middle = space, (extent.low + extent.high) / 2
        self._low, self._high = space.low.ravel(), space.high.ravel()
        if preferred is None:
            values = np.linspace(extent.low, extent.high, whole_number(count, "count", least=2, most=_MOST_CELLS)).T
        else:
            values = finite_array(preferred, "preferred", ("cells", *space.shape)).reshape(-1, extent.dimensions).T
        copies = whole_number(copies, "copies", least=1, most=_MOST_CELLS)
        self._pulls = read_only((values - self._middle[:, None]).repeat(copies, axis=1))  # (numbers, cells of a pool)
        self._pools = extent.dimensions if preferred is None else 1
        self.size = self._pools * self._pulls.shape[1]

    def _action(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        counts = counts.reshape(self._pools, -1)
        action = self._middle + np.vecdot(self._pulls, counts) / self._divisor(counts)
        if self.space.dtype.kind != "f":
            action = np.floor(action + rng.random(len(action)))  # rounds without bias
        action = np.minimum(np.maximum(action, self._low), self._high)
        return action.astype(self.space.dtype).reshape(self.space.shape)

    @abstractmethod
    def _divisor(self, counts: np.ndarray) -> Any: ...


class PopulationDecoder(_BoxDecoder):
    """The mean of the actions that the spikes prefer. Silence gives the middle of the range.

    Args:
        space: A Box. Actions are clipped to it. In one of whole numbers, they are rounded up or down at random.
        count: Each number of the action has this many cells, whose preferences reach evenly across its range.
        preferred: In place of that, a whole action for each cell; such as directions, for a population vector.
        copies: How many neighbouring cells share each preference.
        low, high: The range, if not the Box's. An infinite end lies 1 from the other end, or else from zero.
    """

    def __init__(
        self, space: Any, count: int = 5, *, preferred: Any = None, copies: int = 1, low: Any = None, high: Any = None
    ) -> None:
        super().__init__(space, preferred, count, copies, low, high)

    def _divisor(self, counts: np.ndarray) -> Any:
        total = counts.sum(axis=1)
        return total + (total == 0)


class RateDecoder(_BoxDecoder):
    """Each spike pushes the action from the middle of the range, and `spikes` of them reach what their cell prefers.

    By default each number has two opposed cells, which prefer the low and the high end. The other arguments are
    those of `PopulationDecoder`.
    """

    def __init__(
        self, space: Any, spikes: float, *, preferred: Any = None, copies: int = 1, low: Any = None, high: Any = None
    ) -> None:
        super().__init__(space, preferred, 2, copies, low, high)
        self._spikes = positive(spikes, "spikes")

    def _divisor(self, counts: np.ndarray) -> Any:
        return self._spikes
