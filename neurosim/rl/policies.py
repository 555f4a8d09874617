"""How action values turn into choices."""

from math import exp
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.rl.checks import Setting, finite_array, number, positive


class Policy:
    """Base of the four policies. All break ties at random."""

    epsilon: Any = 0.0
    temperature: Any = 0.0  # none: the best action

    def probabilities(self, values: Any) -> np.ndarray:
        """The probability of each action, given values whose last axis runs over the actions."""
        values = finite_array(values, "values")
        gaps = values - values.max(axis=-1, keepdims=True)
        odds = np.exp(gaps / self.temperature) if self.temperature else gaps == 0
        return (1 - self.epsilon) * odds / odds.sum(axis=-1, keepdims=True) + self.epsilon / values.shape[-1]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, vars(self).values()))})"


class Greedy(Policy):
    """Always the action of highest value."""


class EpsilonGreedy(Policy):
    """Greedy, but with the probability `epsilon` any action, the best included."""

    epsilon = Setting(number, 0, 1)

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon


class Softmax(Policy):
    """Each action in proportion to exp(value / temperature)."""

    temperature = Setting(positive)

    def __init__(self, temperature: float = 1.0) -> None:
        self.temperature = temperature


class Optimistic(Policy):
    """Greedy, for a new agent whose values all start at `value`, so that each action disappoints it in turn."""

    def __init__(self, value: float) -> None:
        self.value = number(value, "the optimistic value")


def checked_policy(policy: Any, what: str) -> Policy:
    if not isinstance(policy, Policy) or type(policy).probabilities is not Policy.probabilities:
        raise InputError(f"{what} must be a Greedy, EpsilonGreedy, Softmax or Optimistic object, not {policy!r:.80}")
    return policy


def highest(scores: np.ndarray, at: int, count: int) -> float:
    best = scores[at]
    for action in range(1, count):
        best = scores[at + action] if scores[at + action] > best else best
    return best


def choose(scores: np.ndarray, at: int, count: int, epsilon: float, temperature: float, drawn: float) -> int:
    """One of the `count` actions whose scores begin at `at`, from one uniform number."""
    chosen = 0
    if drawn < epsilon:
        chosen = min(int(drawn / epsilon * count), count - 1)
    elif temperature > 0:
        best, total = highest(scores, at, count), 0.0
        for action in range(count):
            total += exp((scores[at + action] - best) / temperature)
        left = drawn * total - exp((scores[at] - best) / temperature)
        while left >= 0 and chosen < count - 1:
            chosen += 1
            left -= exp((scores[at + chosen] - best) / temperature)
    else:
        best, ties, action = scores[at], 1, 1
        while action < count:
            if scores[at + action] > best:
                best, chosen, ties = scores[at + action], action, 1
            elif scores[at + action] == best:
                ties += 1
            action += 1
        if ties > 1:
            skip = min(int((drawn - epsilon) / (1 - epsilon) * ties), ties - 1)
            while skip > 0:
                chosen += 1
                skip -= scores[at + chosen] == best
    return chosen
