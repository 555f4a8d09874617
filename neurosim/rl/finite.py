"""Any finite Markov decision process, from a table of its transitions."""

from collections.abc import Mapping
from math import cos, log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError
from neurosim.network.arguments import indices_below, whole_number
from neurosim.rl.checks import distributions, finite_array, read_only
from neurosim.rl.environment import Environment, action_index

TURN = 2 * pi


class Outcomes(NamedTuple):
    """All that can follow each state and action. Those of row `state * actions + action` begin at `first[row]`."""

    states: int
    actions: int
    first: np.ndarray
    probability: np.ndarray
    successor: np.ndarray
    reward: np.ndarray
    terminates: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The row of each outcome."""
        return np.repeat(np.arange(self.states * self.actions), np.diff(self.first))


def read_outcomes(P: Any) -> Outcomes:
    """Check and flatten a table in the form of Gymnasium's toy-text environments."""
    try:
        states, actions = len(P), len(P[0])
        rows = [P[state][action] for state in range(states) for action in range(actions)]
        flat = np.array([outcome for row in rows for outcome in row], float)
        regular = flat.ndim == 2 and flat.shape[1] == 4 and all(len(P[state]) == actions for state in range(states))
    except (TypeError, ValueError, LookupError):
        regular = False
    if not regular:
        raise InputError(
            "P[state][action] must list (probability, next state, reward, terminated), "
            "with states and actions counted from 0 and the same actions in each state"
        )
    outcomes = Outcomes(
        states,
        actions,
        np.cumsum([0, *map(len, rows)]),
        finite_array(flat[:, 0], "the probabilities in P"),
        indices_below(flat[:, 1], states, "the column of next states in P"),
        finite_array(flat[:, 2], "the rewards in P"),
        (flat[:, 3] != 0).astype(np.int64),
    )
    wrong = np.abs(np.bincount(outcomes.rows, outcomes.probability, len(rows)) - 1) > 1e-6
    wrong[outcomes.rows[outcomes.probability < 0]] = True
    if wrong.any():
        state, action = divmod(int(wrong.argmax()), actions)
        raise InputError(f"the outcomes of state {state} and action {action} must have probabilities that sum to 1")
    return outcomes


def pick(low: int, high: int, cumulative: np.ndarray, drawn: float) -> int:
    """The first index from `low` whose cumulative probability exceeds a uniform draw, or else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if drawn < cumulative[middle]:
            high = middle
        else:
            low = middle + 1
    return low


class FiniteMDP(Environment):
    """An environment with finitely many states and actions.

    Args:
        P: `P[state][action]` lists the outcomes as `(probability, next state, reward, terminated)`.
        start: The first state of each episode, or a probability for each state.
        observations: What the agent sees in each state, if not the state itself. States may look alike.
        reward_sd: Of normal noise on the reward: one number, one for each action, or (states, actions).
        time_limit: The number of steps after which an episode is truncated.
    """

    def __init__(
        self, P: Any, *, start: Any = 0, observations: Any = None, reward_sd: Any = 0, time_limit: int | None = None
    ) -> None:
        super().__init__(time_limit)
        self._outcomes = outcomes = read_outcomes(P)
        states, actions = outcomes.states, outcomes.actions
        if np.ndim(start) == 0:
            start = np.arange(states) == whole_number(start, "start", most=states - 1)
        self._start = read_only(distributions(start, "start", (states,)))
        self._starts = np.flatnonzero(self._start)
        self._last_start = len(self._starts) - 1
        self._start_cumulative = np.cumsum(self._start[self._starts])
        seen = np.arange(states) if observations is None else finite_array(observations, "observations", (states,))
        self._observations = indices_below(seen, states, "observations")
        sd = finite_array(reward_sd, "reward_sd", (), (actions,), (states, actions))
        if (sd < 0).any():
            raise InputError("reward_sd cannot be negative")
        self._reward_sd = np.broadcast_to(sd, (states, actions)).flatten()
        self._branches = len(outcomes.reward) > states * actions
        running = np.cumsum(outcomes.probability)
        self._cumulative = running - np.append(0, running)[outcomes.first[outcomes.rows]]
        self._set_spaces(spaces.Discrete(int(self._observations.max()) + 1), spaces.Discrete(actions))
        self._state = np.zeros(1, np.int64)

    @staticmethod
    def from_arrays(transitions: Any, rewards: Any, *, terminal: Any = (), **options: Any) -> "FiniteMDP":
        """From probabilities shaped (states, actions, states), and rewards shaped alike or (states, actions).

        An episode ends on arrival in one of the `terminal` states. `options` are those of `FiniteMDP`.
        """
        transitions = distributions(transitions, "transitions", ("states", "actions", "states"))
        states, actions, _ = shape = transitions.shape
        if shape[2] != states:
            raise InputError(f"transitions must have the shape (states, actions, states), not {shape}")
        rewards = np.broadcast_to(np.atleast_3d(finite_array(rewards, "rewards", (states, actions), shape)), shape)
        ends = set(indices_below(terminal, states, "terminal").tolist())
        P: list[list[list[Any]]] = [[[] for _ in range(actions)] for _ in range(states)]
        for state, action, after in np.argwhere(transitions).tolist():
            chance = transitions[state, action, after]
            outcome = (state, 0, True) if state in ends else (after, rewards[state, action, after], after in ends)
            P[state][action].append((chance, *outcome))
        return FiniteMDP(P, **options)

    @property
    def P(self) -> Mapping[int, Mapping[int, list[tuple[float, int, float, bool]]]]:
        """A copy of the table of transitions. To change it, make a new environment."""
        states, actions, first, probability, successor, reward, terminates = self._outcomes
        columns = probability.tolist(), successor.tolist(), reward.tolist(), (terminates != 0).tolist()
        flat = list(zip(*columns, strict=True))
        return {
            s: {a: flat[first[s * actions + a] : first[s * actions + a + 1]] for a in range(actions)}
            for s in range(states)
        }

    @property
    def start(self) -> np.ndarray:
        """The probability that an episode begins in each state."""
        return self._start

    @property
    def state(self) -> int:
        """The present state, which the observation may hide."""
        return int(self._state[0])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return int(self._begin()), {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self._require_reset()
        seen, reward, terminated, truncated = self._advance(action_index(action, self._outcomes.actions))
        return int(seen), float(reward), bool(terminated), bool(truncated), {}

    def _may_end(self) -> bool:
        return bool(self._time_limit or self._outcomes.terminates.any())

    def _begin(self) -> int:
        self._restart_clock()
        drawn = self._chance() if self._last_start else 0.0
        self._state[0] = state = self._starts[pick(0, self._last_start, self._start_cumulative, drawn)]
        return self._observations[state]

    def _advance(self, action: int) -> tuple[int, float, bool, bool]:
        outcome = row = self._state[0] * self._outcomes.actions + action
        if self._branches:
            first, last = self._outcomes.first[row], self._outcomes.first[row + 1] - 1
            outcome = pick(first, last, self._cumulative, self._chance())
        reward, sd = self._outcomes.reward[outcome], self._reward_sd[row]
        if sd > 0:  # Box and Muller's method needs only the uniform numbers that kernels can draw too
            reward += sd * sqrt(-2 * log(1 - self._chance())) * cos(TURN * self._chance())
        self._state[0] = state = self._outcomes.successor[outcome]
        terminated = self._outcomes.terminates[outcome] != 0
        return self._observations[state], reward, terminated, self._tick() and not terminated
