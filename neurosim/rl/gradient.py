"""Policy gradient with a learned baseline."""

from collections.abc import Sequence
from math import exp
from typing import Any

import numpy as np

from neurosim.network.arguments import whole_number
from neurosim.rl.checks import LARGEST, Setting, number, truth
from neurosim.rl.learner import Learner
from neurosim.rl.loop import RUNAWAY
from neurosim.rl.perceptron import Perceptron
from neurosim.rl.policies import Policy, Softmax, highest


class PolicyGradient(Learner):
    """REINFORCE: a softmax `actor` climbs the sum over steps of (return - baseline) × ∇ log π, by Adam.

    A `critic` learns the returns. It is the baseline, and stands in for the rest of the return where an episode is
    truncated or outlasts `horizon`. As is usual, late steps count as much as early ones, so the estimate is unbiased
    for whole episodes with `gamma=1`. The recorded TD errors are the critic's.

    Args:
        env: A Gymnasium environment with Discrete actions.
        features: As for `DeepQ`.
        hidden: The sizes of the hidden layers of each network. With none, both are linear.
        alpha: The actor's learning rate.
        critic_alpha: The critic's.
        gamma: The discount for one step.
        baseline: Whether the critic's value is subtracted from the return.
        horizon: The most steps between two updates. With 1, this is a one-step actor-critic.
        seed: Decides the first weights and the agent's choices, and seeds the environment.
    """

    critic_alpha = Setting(number, 0, LARGEST)
    baseline = Setting(truth)

    def __init__(
        self,
        env: Any,
        *,
        features: Any = None,
        hidden: Sequence[int] = (),
        alpha: float = 0.01,
        critic_alpha: float = 0.05,
        gamma: float = 0.99,
        baseline: bool = True,
        horizon: int = 1000,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, features, alpha, gamma, seed)
        self.critic_alpha, self.baseline, self._policy = critic_alpha, baseline, Softmax(1)
        self._actor = Perceptron(self._encoder.size, hidden, self._actions, self._rng)
        self._critic = Perceptron(self._encoder.size, hidden, 1, self._rng)
        self._horizon = whole_number(horizon, "horizon", least=1)
        self._inputs, self._rewards = np.zeros(self._horizon * self._encoder.size), np.zeros(self._horizon)
        self._taken, self._waiting = np.zeros(self._horizon, np.int64), np.zeros(1, np.int64)

    @property
    def actor(self) -> Perceptron:
        return self._actor

    @property
    def critic(self) -> Perceptron:
        return self._critic

    @property
    def policy(self) -> Policy:
        """How the actor's outputs become choices, which is fixed."""
        return self._policy

    def probabilities(self, observations: Any) -> np.ndarray:
        """The policy at one observation or at many, with a last axis over the actions."""
        return self._policy.probabilities(self._actor(self._encoder(observations)))

    def values(self, observations: Any) -> np.ndarray:
        """The critic's values of one observation or of many."""
        return self._critic(self._encoder(observations))[..., 0]

    def _forget(self) -> None:
        self._waiting[0] = 0

    def _act(self, seen: int, row: int) -> int:
        self._encoder.write(row, self._actor._activity, 0)
        self._actor._forward(self._actor._parameters)
        return self._choose(self._actor._activity, self._actor._output)

    def _value(self) -> float:
        self._critic._forward(self._critic._parameters)
        return self._critic._activity[self._critic._output]

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        step, future = self._waiting[0], 0.0
        self._encoder.write(row, self._inputs, step * self._encoder.size)
        self._taken[step], self._rewards[step] = action, reward
        self._waiting[0] += 1
        if not terminated:
            self._encoder.write(following, self._critic._activity, 0)
            future = self._value()
        self._critic._show(self._inputs, step * self._encoder.size)
        error = reward + self.gamma * future - self._value()
        if abs(error) <= RUNAWAY and (over or step + 1 == self._horizon):
            self._estimate_gradients(future)
            if not (self._actor._gradient_is_finite() and self._critic._gradient_is_finite()):
                return 2 * RUNAWAY, -1
            self._actor._climb(self.alpha)
            self._critic._climb(self.critic_alpha)
            self._waiting[0] = 0
        return error, -1

    def _estimate_gradients(self, future: float) -> None:
        self._actor._clear_gradient()
        self._critic._clear_gradient()
        scores, slopes, output = self._actor._activity, self._actor._slope, self._actor._output
        earned = future
        for step in range(self._waiting[0] - 1, -1, -1):
            earned = self._rewards[step] + self.gamma * earned
            self._critic._show(self._inputs, step * self._encoder.size)
            surprise = earned - self._value()
            self._critic._slope[self._critic._output] = surprise
            self._critic._backward()

            self._actor._show(self._inputs, step * self._encoder.size)
            self._actor._forward(self._actor._parameters)
            best, total = highest(scores, output, self._actions), 0.0
            for action in range(self._actions):
                slopes[output + action] = exp(scores[output + action] - best)
                total += slopes[output + action]
            weight = surprise if self.baseline else earned
            for action in range(self._actions):
                slopes[output + action] = weight * ((action == self._taken[step]) - slopes[output + action] / total)
            self._actor._backward()
