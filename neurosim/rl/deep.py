"""Deep Q-learning."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.learn.adam import STEEPEST, Adam
from neurosim.learn.layered import GROUP, LayeredNetwork
from neurosim.network.arguments import whole_number
from neurosim.rl.checks import Setting
from neurosim.rl.learner import ChoosesByValue, Learner
from neurosim.rl.loop import RUNAWAY
from neurosim.rl.policies import EpsilonGreedy, Policy, highest


class DeepQ(ChoosesByValue, Learner):
    """Q-learning with a network, which replays past steps against targets from a frozen copy of itself.

    Each update is a step of Adam on the mean Huber loss: errors are clipped to ±1.

    Args:
        env: A Gymnasium environment with Discrete actions.
        policy: By default, `EpsilonGreedy(0.1)`.
        features: As for `TD`. By default, the network sees a Box as it is, and a Discrete observation as one-hot.
        hidden: The hidden layers, or their sizes, as for `ns.learn.BackpropClassifier`. They see a Box in its shape.
        alpha: Adam's learning rate.
        gamma: The discount for one step.
        replay: How many past steps are kept. With 1, there is no replay.
        batch: How many are drawn for the update that follows each step; at most as many as are kept.
        target_every: The steps between two copies to the target network. With 1, there is in effect none.
        seed: Decides the first weights and the agent's choices, and seeds the environment.
    """

    batch = Setting(whole_number, 1)
    target_every = Setting(whole_number, 1)

    def __init__(
        self,
        env: Any,
        *,
        policy: Policy | None = None,
        features: Any = None,
        hidden: Sequence[Any] = (32, 32),
        alpha: float = 1e-3,
        gamma: float = 0.99,
        replay: int = 20_000,
        batch: int = 32,
        target_every: int = 200,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, features, alpha, gamma, seed)
        self.policy = EpsilonGreedy() if policy is None else policy
        self.batch, self.target_every = batch, target_every
        self._network = LayeredNetwork(self._encoder.shape, hidden, self._actions, self._rng)
        self._target, self._adam = copy.copy(self._network), Adam(self._network._count)
        self._drawn, self._errors = np.zeros(GROUP, np.int64), np.zeros(GROUP)
        self._capacity = whole_number(replay, "replay", least=1)
        self._before, self._after = (np.zeros(self._capacity * self._encoder.size) for _ in range(2))
        self._taken, self._terminated = (np.zeros(self._capacity, np.int64) for _ in range(2))
        self._rewards, self._updates = np.zeros(self._capacity), np.zeros(1, np.int64)

    @property
    def network(self) -> LayeredNetwork:
        return self._network

    def values(self, observations: Any) -> np.ndarray:
        """The action values of one observation or of many, with a last axis over the actions."""
        return self._network(self._encoder(observations))

    def _act(self, seen: int, row: int) -> int:
        self._encoder.write(row, self._network._activity, self._network._input(0))
        self._network._forward(1)
        return self._choose(self._network._activity, self._network._output(0))

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        updates, size = self._updates[0], self._encoder.size
        slot, kept = updates % self._capacity, min(updates + 1, self._capacity)
        self._encoder.write(row, self._before, slot * size)
        self._encoder.write(following, self._after, slot * size)
        self._taken[slot], self._rewards[slot], self._terminated[slot] = action, reward, terminated
        if updates % self.target_every == 0:
            for index in range(self._network._count):
                self._target._parameters[index] = self._network._parameters[index]

        self._drawn[0] = slot  # first the present step, only to report its error
        if not self._judge(1):
            return 2 * RUNAWAY, -1
        present_error, batch = self._errors[0], min(self.batch, kept)
        self._network._clear_gradient()
        for first in range(0, batch, GROUP):
            count = min(GROUP, batch - first)
            for sample in range(count):
                self._drawn[sample] = int(self._chance() * kept)
            if kept > 1 and not self._judge(count):  # one that is kept alone is the present one
                return 2 * RUNAWAY, -1
            for sample in range(count):
                at = self._network._output(sample) + self._taken[self._drawn[sample]]
                self._network._slope[at] = min(max(self._errors[sample], -1.0), 1.0) / batch
            self._network._backward(count)
        if not self._network._gradient_norm() <= STEEPEST:
            return 2 * RUNAWAY, -1
        self._adam.climb(self._network._parameters, self._network._gradient, self.alpha, 1.0)
        self._updates[0] += 1
        return present_error, -1

    def _judge(self, count: int) -> bool:
        """Find the TD errors of the steps that were drawn, and tell whether all are usable."""
        for sample in range(count):
            self._network._show(sample, self._before, self._drawn[sample])
            self._target._show(sample, self._after, self._drawn[sample])
        self._network._forward(count)
        self._target._forward(count)
        usable = True
        for sample in range(count):
            past, output = self._drawn[sample], self._network._output(sample)
            target = self._rewards[past]
            if not self._terminated[past]:
                target += self.gamma * highest(self._target._activity, output, self._actions)
            self._errors[sample] = target - self._network._activity[output + self._taken[past]]
            usable &= abs(self._errors[sample]) <= RUNAWAY
        return usable
