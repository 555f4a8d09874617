"""Policy gradient with a learned baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.learn.adam import STEEPEST, Adam
from neurosim.learn.layered import GROUP, LayeredNetwork
from neurosim.network.arguments import whole_number
from neurosim.rl.checks import LARGEST, Setting, number, truth
from neurosim.rl.learner import Learner
from neurosim.rl.loop import RUNAWAY
from neurosim.rl.policies import Policy, Softmax


class PolicyGradient(Learner):
    """REINFORCE: a softmax `actor` climbs the sum over steps of (return - baseline) × ∇ log π, by Adam.

    A `critic` learns the returns. It is the baseline, and stands in for the rest of the return where an episode is
    truncated or outlasts `horizon`. As is usual, late steps count as much as early ones, so the estimate is unbiased
    for whole episodes with `gamma=1`. The recorded TD errors are the critic's.

    Args:
        env: A Gymnasium environment with Discrete actions.
        features: As for `DeepQ`.
        hidden: The hidden layers of each network, as for `DeepQ`. With none, both are linear.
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
        hidden: Sequence[Any] = (),
        alpha: float = 0.01,
        critic_alpha: float = 0.05,
        gamma: float = 0.99,
        baseline: bool = True,
        horizon: int = 1000,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, features, alpha, gamma, seed)
        self.critic_alpha, self.baseline, self._policy = critic_alpha, baseline, Softmax(1)
        self._actor = LayeredNetwork(self._encoder.shape, hidden, self._actions, self._rng)
        self._critic = LayeredNetwork(self._encoder.shape, hidden, 1, self._rng)
        self._actor_adam, self._critic_adam = Adam(self._actor._count), Adam(self._critic._count)
        self._horizon = whole_number(horizon, "horizon", least=1)
        self._inputs, self._rewards = np.zeros(self._horizon * self._encoder.size), np.zeros(self._horizon)
        self._taken, self._waiting = np.zeros(self._horizon, np.int64), np.zeros(1, np.int64)

    @property
    def actor(self) -> LayeredNetwork:
        return self._actor

    @property
    def critic(self) -> LayeredNetwork:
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
        self._encoder.write(row, self._actor._activity, self._actor._input(0))
        self._actor._forward(1)
        return self._choose(self._actor._activity, self._actor._output(0))

    def _value(self, sample: int) -> float:
        return self._critic._activity[self._critic._output(sample)]

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        step = self._waiting[0]
        self._encoder.write(row, self._inputs, step * self._encoder.size)
        self._taken[step], self._rewards[step] = action, reward
        self._waiting[0] += 1
        self._critic._show(0, self._inputs, step)
        self._encoder.write(following, self._critic._activity, self._critic._input(1))
        self._critic._forward(2)
        future = 0.0 if terminated else self._value(1)
        error = reward + self.gamma * future - self._value(0)
        if abs(error) <= RUNAWAY and (over or step + 1 == self._horizon):
            self._estimate_gradients(future)
            if not self._actor._gradient_norm() + self._critic._gradient_norm() <= STEEPEST:
                return 2 * RUNAWAY, -1
            self._actor_adam.climb(self._actor._parameters, self._actor._gradient, self.alpha, 1.0)
            self._critic_adam.climb(self._critic._parameters, self._critic._gradient, self.critic_alpha, 1.0)
            self._waiting[0] = 0
        return error, -1

    def _estimate_gradients(self, future: float) -> None:
        self._actor._clear_gradient()
        self._critic._clear_gradient()
        earned = future
        for last in range(self._waiting[0] - 1, -1, -GROUP):
            count = min(GROUP, last + 1)
            for sample in range(count):
                self._actor._show(sample, self._inputs, last - sample)
                self._critic._show(sample, self._inputs, last - sample)
            self._actor._forward(count)
            self._critic._forward(count)
            for sample in range(count):
                earned = self._rewards[last - sample] + self.gamma * earned
                surprise = earned - self._value(sample)
                self._critic._slope[self._critic._output(sample)] = surprise
                self._actor._favour(sample, self._taken[last - sample], surprise if self.baseline else earned)
            self._actor._backward(count)
            self._critic._backward(count)
