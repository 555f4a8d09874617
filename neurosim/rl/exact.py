"""Exact solutions of the Bellman equation, by sparse linear algebra. Time limits play no part in them."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from neurosim.errors import InputError
from neurosim.network.arguments import indices_below
from neurosim.rl.checks import distributions, number
from neurosim.rl.finite import FiniteMDP, read_outcomes

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics)
_TIE = 1e-11  # of the largest value: action values that differ by less count as equal


class Solution(NamedTuple):
    """State values, action values shaped (states, actions), and the policy's probabilities, shaped alike."""

    v: np.ndarray
    q: np.ndarray
    policy: np.ndarray


def policy_values(env: Any, policy: Any, gamma: float = 1.0) -> Solution:
    """The values of a policy, in an environment that has a table `P`.

    `policy` holds probabilities shaped (states, actions) or (actions,); or, as integers, one action for each state.
    """
    model = _Model(env, gamma)
    states, actions = model.rewards.shape
    if isinstance(policy, np.ndarray | list | tuple) and all(isinstance(each, int | np.integer) for each in policy):
        policy = np.eye(actions)[indices_below(policy, actions, "policy")]
    policy = distributions(policy, "policy", (states, actions), (actions,))
    return model.solve(np.broadcast_to(policy, (states, actions)).copy())


def optimal_values(env: Any, gamma: float = 1.0, *, epsilon: float = 0.0) -> Solution:
    """The values of the best policy, by policy iteration, in an environment that has a table `P`.

    With `epsilon`, those of the best ε-greedy policy: the fixed point of SARSA. With `gamma=1`, a policy that could
    end its episodes but circles for ever without reward is not considered. The policy shares ties equally.
    """
    model, epsilon = _Model(env, gamma), number(epsilon, "epsilon", 0, 1)
    actions = model.rewards.shape[1]
    greedy = np.ones(model.rewards.shape, bool)  # the random policy ends its episodes, if any does
    while True:
        solution = model.solve((1 - epsilon) * greedy / greedy.sum(axis=1, keepdims=True) + epsilon / actions)
        best = solution.q >= solution.q.max(axis=1, keepdims=True) - _TIE * np.abs(solution.q).max()
        # Only states with an action that is clearly worse change, so that rounding cannot make this cycle.
        behind = (greedy & ~best).any(axis=1)
        if not behind.any():
            return solution._replace(policy=(1 - epsilon) * best / best.sum(axis=1, keepdims=True) + epsilon / actions)
        greedy[behind] = best[behind]


class _Model:
    def __init__(self, env: Any, gamma: float) -> None:
        self._gamma = number(gamma, "gamma", 0, 1)
        while isinstance(env, gymnasium.Wrapper):
            if type(env) not in _HARMLESS:
                raise InputError(f"the table P knows nothing of {type(env).__name__}; to ignore it, pass env.unwrapped")
            env = env.env
        if not isinstance(env, FiniteMDP) and not hasattr(env, "P"):
            raise InputError(f"an exact solution needs an environment with a table of transitions P, not {env!r:.80}")
        table = env._outcomes if isinstance(env, FiniteMDP) else read_outcomes(env.P)
        shape, rows = (table.states, table.actions), table.rows
        self.rewards = np.bincount(rows, table.probability * table.reward).reshape(shape)
        self._ends = np.bincount(rows, table.probability * table.terminates).reshape(shape)
        onward = table.probability * (1 - table.terminates)
        self._onward = sparse.csr_array((onward, (rows, table.successor)), (self.rewards.size, table.states))

    def solve(self, policy: np.ndarray) -> Solution:
        states, actions = policy.shape
        mixture = sparse.csr_array((policy.ravel(), np.arange(policy.size), np.arange(0, policy.size + 1, actions)))
        moves, rewards = mixture @ self._onward, np.sum(policy * self.rewards, axis=1)
        if self._gamma == 1:
            trapped = _trapped(moves, np.sum(policy * self._ends, axis=1) > 0)
            for state in np.flatnonzero(trapped & (rewards != 0)):
                raise InputError(
                    f"the value of state {state} is not finite: its episode never ends, and rewards go on. "
                    "Use a gamma below 1"
                )
            moves = sparse.diags_array(1.0 - trapped) @ moves
        v = np.atleast_1d(spsolve(sparse.csc_array(sparse.eye_array(states) - self._gamma * moves), rewards))
        return Solution(v, self.rewards + self._gamma * (self._onward @ v).reshape(policy.shape), policy)


def _trapped(moves: Any, may_end: np.ndarray) -> np.ndarray:
    """The states of the classes that a Markov chain never leaves."""
    _, classes = connected_components(moves > 0, connection="strong")
    source, target = moves.nonzero()
    leaky = np.append(classes[source][classes[source] != classes[target]], classes[may_end])
    return ~np.isin(classes, leaky)
