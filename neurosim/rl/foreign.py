"""Anyone's environment, stepped from Python, in the form that the compiled loop reads."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.engine.linking import Part
from neurosim.errors import InputError
from neurosim.rl.environment import Environment

SEEN, REWARD, TERMINATED, TRUNCATED = range(4)


def runs_compiled(env: Any) -> bool:
    """Only our own classes do, as they are: a wrapper, subclass or patched method must not be bypassed."""
    kind = type(env)
    return (
        isinstance(env, Environment)
        and all(each.__module__.startswith(__package__) for each in (kind, kind.step, kind.reset))
        and not any(callable(getattr(kind, name, None)) for name in vars(env))
        and (env.observation_space, env.action_space) == env._own_spaces
    )


class Foreign(Part):
    """`fetch` makes one call to the environment, and the kernel then reads the answer."""

    def __init__(self, env: Any) -> None:
        self._env, self._space = env, env.observation_space
        self._is_discrete = isinstance(self._space, spaces.Discrete)
        self._first_action = int(env.action_space.start)
        self._range = range(self._space.start, self._space.start + self._space.n) if self._is_discrete else range(0)
        self._point = np.zeros(0 if self._is_discrete else math.prod(self._space.shape))
        self._answer = np.zeros(4)

    def fetch(self, action: int, seed: int | None) -> None:
        """Take a step; or reset, if the action is negative."""
        if action < 0:
            answer = self._env.reset(seed=seed)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InputError(f"the environment's reset() must return (observation, info), not {answer!r:.80}")
        else:
            answer = self._env.step(action + self._first_action)
            try:
                _, reward, terminated, truncated, _ = answer
                self._answer[TERMINATED], self._answer[TRUNCATED] = bool(terminated), bool(truncated)
            except (TypeError, ValueError):
                raise InputError(
                    "the environment's step() must return (observation, reward, terminated, truncated, info), "
                    f"not {answer!r:.80}"
                ) from None
            if not isinstance(reward, float | int) and (np.ndim(reward) or np.asarray(reward).dtype.kind not in "biuf"):
                raise InputError(f"the reward must be one number, not {reward!r:.80}")
            self._answer[REWARD] = reward
        self._take(answer[0])

    def _take(self, observation: Any) -> None:
        try:
            if self._is_discrete:
                self._answer[SEEN] = self._range.index(operator.index(observation))
                return
            point = np.asarray(observation, float)
            if point.shape == self._space.shape:
                self._point[:] = point.ravel()
                return
        except (TypeError, ValueError):
            pass
        wanted = f"in {self._space}" if self._is_discrete else f"an array of the shape {self._space.shape}"
        raise InputError(f"the observation must be {wanted}, not {observation!r:.80}")

    def _begin(self) -> int:
        return int(self._answer[SEEN])

    def _advance(self, action: int) -> tuple[int, float, bool, bool]:
        answer = self._answer
        return int(answer[SEEN]), answer[REWARD], answer[TERMINATED] != 0, answer[TRUNCATED] != 0
