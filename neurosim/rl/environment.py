"""What neurosim's environments share."""

import ctypes
import functools
import operator
from typing import TYPE_CHECKING, Any, Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from neurosim.engine.linking import Part
from neurosim.errors import InputError
from neurosim.network.arguments import whole_number

if TYPE_CHECKING:
    from neurosim.primitives.control import call_kernel

ELAPSED, RESETS = 0, 1  # the entries of an environment's clock


class Environment(gymnasium.Env, Part):
    """A Gymnasium environment with a time limit, whose dynamics can also run inside an agent's compiled loop.

    That loop calls `_begin()` for the first observation, and `_advance(action)` for the next one, the reward,
    and whether the episode is terminated and truncated. An observation in a Box is left in `_point` instead.
    """

    _recipe: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self._recipe = arguments, options
        return self

    def __init__(self, time_limit: int | None) -> None:
        self.time_limit = time_limit
        self._clock = np.zeros(2, np.int64)
        self._point = np.zeros(0)

    @functools.cached_property
    def spec(self) -> EnvSpec:  # type: ignore[override]
        """How to make another like this one, which Gymnasium's checker asks for."""
        arguments, options = self._recipe
        return EnvSpec(f"neurosim/{type(self).__name__}-v0", functools.partial(type(self), *arguments, **options))

    @property
    def time_limit(self) -> int | None:
        """The number of steps after which an episode is truncated."""
        return self._time_limit or None

    @time_limit.setter
    def time_limit(self, steps: int | None) -> None:
        self._time_limit = 0 if steps is None else whole_number(steps, "time_limit", least=1)

    def _set_spaces(self, observations: Any, actions: Any) -> None:
        self.observation_space, self.action_space = self._own_spaces = observations, actions

    def _may_end(self) -> bool:
        return True

    def _require_reset(self) -> None:
        if not self._clock[RESETS]:
            raise InputError(f"{type(self).__name__}: call reset() before step()")

    def _restart_clock(self) -> None:
        self._clock[ELAPSED] = 0
        self._clock[RESETS] += 1

    def _tick(self) -> bool:
        """Count a step, and tell whether the time is up."""
        self._clock[ELAPSED] = elapsed = self._clock[ELAPSED] + 1
        return 0 < self._time_limit <= elapsed

    def _chance(self) -> float:
        return self.np_random.random()

    def _chance_in_kernel(self) -> float:
        """The same number, from NumPy's own C function; which ignores the last argument."""
        return ((call_kernel(self._next_word, self._generator_state, 0) >> 11) & (2**53 - 1)) * 2.0**-53

    @property
    def _next_word(self) -> int | None:
        return ctypes.cast(self.np_random.bit_generator.ctypes.next_uint64, ctypes.c_void_p).value

    @property
    def _generator_state(self) -> int:
        return self.np_random.bit_generator.ctypes.state_address


def action_index(action: Any, count: int) -> int:
    try:
        if 0 <= (index := operator.index(action)) < count:
            return index
    except TypeError:
        pass
    raise InputError(f"the action must be a whole number from 0 to {count - 1}, not {action!r:.80}")
