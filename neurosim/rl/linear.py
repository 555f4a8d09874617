"""Temporal-difference learning of values that are linear in their features. A table is the one-hot case."""

from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError
from neurosim.rl.checks import Setting, distributions, finite_array, number, truth
from neurosim.rl.finite import pick
from neurosim.rl.learner import ChoosesByValue, Learner
from neurosim.rl.loop import RUNAWAY, History
from neurosim.rl.policies import EpsilonGreedy, Greedy, Optimistic, Policy, checked_policy, highest

_FAINT = 1e-12  # of the largest feature. Fainter traces are dropped, so that a step costs nothing for each state.


class LinearLearner(Learner):
    """The update `w += alpha * error * trace`, which all three algorithms make."""

    lam = Setting(number, 0, 1)
    replacing = Setting(truth)

    def _allocate(self, shape: tuple[int, ...], initial: Any, features: Any, lam: float, replacing: bool) -> None:
        if features is None and isinstance(self._spaces[0], spaces.Box):
            raise InputError("observations in a Box need features, such as RadialBasis.grid(env.observation_space, 10)")
        self.lam, self.replacing = lam, replacing
        self._shape, self._columns = shape, int(np.prod(shape[1:]))
        cells = shape[0] * self._columns
        self._weights = np.zeros(cells + self._columns)  # with a spare row for `Encoder.combine`
        self._traces, self._faint = np.zeros(cells), _FAINT * self._encoder.scale
        self._live, self._live_count = np.zeros(cells, np.int64), np.zeros(1, np.int64)  # the cells with a trace
        self._is_live = np.zeros(cells, np.uint8)
        self.weights = initial

    @property
    def weights(self) -> np.ndarray:
        """A copy, shaped (features, actions), or (features,) for `TD`. Without features, the table of values.

        Assign a number or a whole array to change them.
        """
        copy = self._matrix().copy()
        copy.flags.writeable = False  # so that `weights[0] = 1` cannot edit a copy in silence
        return copy

    @weights.setter
    def weights(self, values: Any) -> None:
        self._matrix()[:] = finite_array(values, "the weights", (), self._shape)

    def values(self, observations: Any) -> np.ndarray:
        """The values of one observation or of many; for action values, with a last axis over the actions."""
        return self._encoder.weigh(observations, self._matrix())

    def _matrix(self) -> np.ndarray:
        return self._weights[: -self._columns].reshape(self._shape)

    def _evaluate(self, row: int) -> int:
        return self._encoder.combine(row, self._weights, self._columns)

    def _forget(self) -> None:
        for position in range(self._live_count[0]):
            self._traces[self._live[position]] = 0.0
            self._is_live[self._live[position]] = 0
        self._live_count[0] = 0

    def _update(self, row: int, column: int, target: float, ratio: float) -> float:
        """Move a value towards its target, and return the error. `ratio` is the importance weight of the action."""
        first, last = self._encoder.extent(row)
        estimate = 0.0
        for position in range(first, last):
            index, value = self._encoder.entry(position)
            estimate += value * self._weights[index * self._columns + column]
        error = target - estimate
        change = self.alpha * error
        if not abs(error) + abs(change * ratio) <= RUNAWAY:
            return 2 * RUNAWAY
        traced = self.lam > 0 or self._live_count[0] > 0
        for position in range(first, last):
            index, value = self._encoder.entry(position)
            if traced:
                self._mark(index * self._columns + column, value)
            else:
                self._weights[index * self._columns + column] += change * (ratio * value)
        if traced and not self._follow_traces(change, ratio):
            return 2 * RUNAWAY
        return error

    def _mark(self, cell: int, value: float) -> None:
        if not self._is_live[cell]:
            self._is_live[cell], self._live[self._live_count[0]] = 1, cell
            self._live_count[0] += 1
        if not self.replacing:
            self._traces[cell] += value
        elif abs(value) > abs(self._traces[cell]):
            self._traces[cell] = value

    def _follow_traces(self, change: float, ratio: float) -> bool:
        """Change the weights, and let the traces decay; unless importance weights have made a trace explode."""
        if ratio > 1:
            for position in range(self._live_count[0]):
                if abs(self._traces[self._live[position]]) > RUNAWAY:
                    return False
        kept, decay = 0, self.gamma * self.lam
        for position in range(self._live_count[0]):
            cell = self._live[position]
            trace = ratio * self._traces[cell]
            self._weights[cell] += change * trace
            if abs(decay * trace) > self._faint:
                self._traces[cell], self._live[kept] = decay * trace, cell
                kept += 1
            else:
                self._traces[cell], self._is_live[cell] = 0.0, 0
        self._live_count[0] = kept
        return True


class TD(LinearLearner):
    """TD(λ): learns the state values of a fixed policy.

    Args:
        env: A Gymnasium environment with Discrete actions.
        policy: The probability of each action, shaped (actions,) or (observations, actions); by default, equal.
        target: Another such policy, whose values are then learned by importance sampling.
        features: A matrix with a row for each Discrete observation, or a `RadialBasis` for a Box; by default, a table.
        alpha: The learning rate.
        gamma: The discount for one step.
        lam: λ. Eligibility traces decay by `gamma * lam` in each step.
        replacing: Whether a visit sets a trace to its feature, if that is larger, in place of adding to it.
        initial: The first weights: one number, or all.
        seed: Decides the agent's choices, and seeds the environment.
    """

    def __init__(
        self,
        env: Any,
        *,
        policy: Any = None,
        target: Any = None,
        features: Any = None,
        alpha: float = 0.1,
        gamma: float = 1.0,
        lam: float = 0.0,
        replacing: bool = False,
        initial: Any = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, features, alpha, gamma, seed)
        self._allocate((self._encoder.size,), initial, features, lam, replacing)
        self._policy = Greedy()  # unused: the tables below choose
        is_discrete = isinstance(env.observation_space, spaces.Discrete)
        shape = env.observation_space.n if is_discrete else 1, self._actions
        shapes = [shape[1:], (int(shape[0]), shape[1])][: 1 + is_discrete]
        equal = np.full(self._actions, 1 / self._actions)
        followed = np.broadcast_to(equal if policy is None else distributions(policy, "policy", *shapes), shape)
        wanted = followed if target is None else distributions(target, "target", *shapes)
        if ((wanted > 0) & (followed < 1e-30)).any():
            raise InputError("the target takes an action that the policy never does, so its value cannot be learned")
        self._followed = followed
        self._ratios = (wanted / np.maximum(followed, 1e-30)).flatten()
        self._cumulative = (followed.cumsum(axis=1) / followed.sum(axis=1, keepdims=True)).flatten()

    @property
    def policy(self) -> np.ndarray:
        """The probabilities of the actions, which are fixed."""
        return self._followed

    def evaluate(self, episodes: int = 1, *, greedy: bool = False, **options: Any) -> History:
        if greedy:
            raise InputError("TD learns no action values, so it has no greedy policy")
        return super().evaluate(episodes, **options)

    def _act(self, seen: int, row: int) -> int:
        first = seen * self._actions
        return pick(first, first + self._actions - 1, self._cumulative, self._chance()) - first

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        future = 0.0 if terminated else self._weights[self._evaluate(following)]
        return self._update(row, 0, reward + self.gamma * future, self._ratios[seen * self._actions + action]), -1


class ActionValueLearner(ChoosesByValue, LinearLearner):
    """Base of `Sarsa` and `QLearning`."""

    def __init__(
        self,
        env: Any,
        *,
        policy: Policy | None = None,
        features: Any = None,
        alpha: float = 0.1,
        gamma: float = 1.0,
        lam: float = 0.0,
        replacing: bool = False,
        initial: Any = None,
        seed: int | None = None,
    ) -> None:
        """`policy` is `EpsilonGreedy(0.1)` by default. The other arguments are those of `TD`."""
        super().__init__(env, features, alpha, gamma, seed)
        self._policy = EpsilonGreedy() if policy is None else checked_policy(policy, "policy")
        if isinstance(policy, Optimistic):
            if initial is not None or not self._encoder.sums_to_one:
                raise InputError("Optimistic sets all weights, so it needs features that sum to 1, and no initial")
            initial = policy.value
        self._allocate((self._encoder.size, self._actions), 0 if initial is None else initial, features, lam, replacing)


class Sarsa(ActionValueLearner):
    """SARSA(λ): learns the action values of the policy that it follows, exploration included."""

    def _act(self, seen: int, row: int) -> int:
        return self._choose(self._weights, self._evaluate(row))

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        future, chosen = 0.0, -1
        if not terminated:
            at = self._evaluate(following)
            chosen = self._choose(self._weights, at)
            future = self._weights[at + chosen]
        return self._update(row, action, reward + self.gamma * future, 1.0), chosen


class QLearning(ActionValueLearner):
    """Watkins's Q(λ): learns the values of the greedy policy. An action that is not greedy cuts the traces."""

    def _act(self, seen: int, row: int) -> int:
        at = self._evaluate(row)
        chosen = self._choose(self._weights, at)
        if self._live_count[0] > 0 and self._weights[at + chosen] < highest(self._weights, at, self._actions):
            self._forget()
        return chosen

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        future = 0.0 if terminated else highest(self._weights, self._evaluate(following), self._actions)
        return self._update(row, action, reward + self.gamma * future, 1.0), -1
