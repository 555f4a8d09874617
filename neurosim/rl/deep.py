"""Deep Q-learning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.network.arguments import whole_number
from neurosim.rl.checks import Setting
from neurosim.rl.learner import ChoosesByValue, Learner
from neurosim.rl.loop import RUNAWAY
from neurosim.rl.perceptron import Perceptron
from neurosim.rl.policies import EpsilonGreedy, Policy, highest


class DeepQ(ChoosesByValue, Learner):
    """Q-learning with a perceptron, which replays past steps against targets from a frozen copy of itself.

    Each update is a step of Adam on the mean Huber loss: errors are clipped to ±1.

    Args:
        env: A Gymnasium environment with Discrete actions.
        policy: By default, `EpsilonGreedy(0.1)`.
        features: As for `TD`. By default, the network sees a Box as it is, and a Discrete observation as one-hot.
        hidden: The sizes of the hidden layers.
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
        hidden: Sequence[int] = (32, 32),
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
        self._network = Perceptron(self._encoder.size, hidden, self._actions, self._rng)
        self._target = self._network._parameters.copy()
        self._capacity = whole_number(replay, "replay", least=1)
        self._before, self._after = (np.zeros(self._capacity * self._encoder.size) for _ in range(2))
        self._taken, self._terminated = (np.zeros(self._capacity, np.int64) for _ in range(2))
        self._rewards, self._updates = np.zeros(self._capacity), np.zeros(1, np.int64)

    @property
    def network(self) -> Perceptron:
        return self._network

    def values(self, observations: Any) -> np.ndarray:
        """The action values of one observation or of many, with a last axis over the actions."""
        return self._network(self._encoder(observations))

    def _act(self, seen: int, row: int) -> int:
        self._encoder.write(row, self._network._activity, 0)
        self._network._forward(self._network._parameters)
        return self._choose(self._network._activity, self._network._output)

    def _learn(
        self, seen: int, row: int, action: int, reward: float, following: int, terminated: bool, over: bool
    ) -> tuple[float, int]:
        updates, size, output = self._updates[0], self._encoder.size, self._network._output
        slot, kept = updates % self._capacity, min(updates + 1, self._capacity)
        self._encoder.write(row, self._before, slot * size)
        self._encoder.write(following, self._after, slot * size)
        self._taken[slot], self._rewards[slot], self._terminated[slot] = action, reward, terminated
        if updates % self.target_every == 0:
            for index in range(self._network._count):
                self._target[index] = self._network._parameters[index]

        self._network._clear_gradient()
        batch, present_error = min(self.batch, kept), 0.0
        for sample in range(-1, batch):  # first the present step, only to report its error
            past = slot if sample < 0 else int(self._chance() * kept)
            target = self._rewards[past]
            if not self._terminated[past]:
                self._network._show(self._after, past * size)
                self._network._forward(self._target)
                target += self.gamma * highest(self._network._activity, output, self._actions)
            self._network._show(self._before, past * size)
            self._network._forward(self._network._parameters)
            error = target - self._network._activity[output + self._taken[past]]
            if not abs(error) <= RUNAWAY:
                return error, -1
            if sample < 0:
                present_error = error
            else:
                self._network._slope[output + self._taken[past]] = min(max(error, -1.0), 1.0) / batch
                self._network._backward()
        if not self._network._gradient_is_finite():
            return 2 * RUNAWAY, -1
        self._network._climb(self.alpha)
        self._updates[0] += 1
        return present_error, -1
