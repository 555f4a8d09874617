"""What neurosim's environments share."""

import functools
import operator
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec

from neurosim.errors import InputError
from neurosim.network.arguments import whole_number


class Environment(gymnasium.Env):
    """A Gymnasium environment with a time limit, whose dynamics can also run inside an agent's compiled loop."""

    _recipe: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self._recipe = arguments, options
        return self

    def __init__(self, time_limit: int | None) -> None:
        self.time_limit = time_limit
        self._elapsed = -1  # steps of this episode; negative before the first reset

    @functools.cached_property
    def spec(self) -> EnvSpec:  # type: ignore[override]
        """How to make another like this one, which Gymnasium's checker asks for."""
        arguments, options = self._recipe
        return EnvSpec(f"neurosim/{type(self).__name__}-v0", functools.partial(type(self), *arguments, **options))

    @property
    def time_limit(self) -> int | None:
        """The number of steps after which an episode is truncated."""
        return self._time_limit

    @time_limit.setter
    def time_limit(self, steps: int | None) -> None:
        self._time_limit = None if steps is None else whole_number(steps, "time_limit", least=1)

    def _out_of_time(self) -> bool:
        """Count a step."""
        if self._elapsed < 0:
            raise InputError(f"{type(self).__name__}: call reset() before step()")
        self._elapsed += 1
        return self._time_limit is not None and self._elapsed >= self._time_limit


def action_index(action: Any, count: int) -> int:
    try:
        if 0 <= (index := operator.index(action)) < count:
            return index
    except TypeError:
        pass
    raise InputError(f"the action must be a whole number from 0 to {count - 1}, not {action!r:.80}")
