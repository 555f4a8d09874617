"""A spiking network as an agent in a Gymnasium environment."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.errors import InputError, concerning
from neurosim.network.arguments import period_in_steps, whole_number
from neurosim.network.modulator import Modulator
from neurosim.network.network import Network
from neurosim.network.population import Neurons
from neurosim.network.recorders import SpikeRecorder
from neurosim.progress import Progress
from neurosim.rl.checks import LARGEST, Setting, Settings, finite_array, next_turn, number, truth
from neurosim.rl.learner import matching_spaces, spaces_of, training_limits
from neurosim.rl.loop import UNLIMITED, History
from neurosim.units import second


class SpikingAgent(Settings):
    """Lets your own network act. In each round it sees an observation for one `window`, and its spikes choose.

    A reward reaches the modulator as the next round begins. An episode starts with `net.reset()`, and closes with a
    round in which no action is taken. If it was terminated, the inputs are then silent. If it was truncated, they
    show the last observation, so that a critic bootstraps. Episodes start at multiples of `window`.

    Args:
        env: A Gymnasium environment.
        inputs: Poisson sources, or any neurons with a settable `rate`.
        cells: The action cells.
        modulator: It gets each reward, times `reward_scale`.
        encoder: A code such as `PlaceCode`, or any function from an observation to the inputs' rates in hertz.
        decoder: One such as `WinnerDecoder`, or any function from spike counts and a NumPy generator to an action.
        window: The model time of one round.
        closing: That of an episode's closing round, if it is to differ.

    The network's seed also seeds the environment and the decoder's generator.
    """

    reward_scale = Setting(number, -LARGEST, LARGEST)
    net: Network
    inputs: Neurons
    cells: Neurons
    modulator: Modulator
    spikes: SpikeRecorder
    encoder: Callable[[Any], Any]
    decoder: Callable[[np.ndarray, np.random.Generator], Any]
    episodes: int
    steps: int

    def __init__(
        self,
        env: Any,
        *,
        inputs: Neurons,
        cells: Neurons,
        modulator: Modulator,
        encoder: Callable[[Any], Any],
        decoder: Callable[[np.ndarray, np.random.Generator], Any],
        window: Any,
        closing: Any = None,
        reward_scale: float = 1.0,
    ) -> None:
        self._spaces = observations, actions = spaces_of(env)
        if not isinstance(modulator, Modulator):
            raise InputError(f"modulator must be what net.modulator() gives, not {modulator!r:.80}")
        self.net = modulator._network
        _check_code(encoder, "encoder", observations, self.net._mine(inputs, Neurons, "inputs"))
        _check_code(decoder, "decoder", actions, self.net._mine(cells, Neurons, "cells"))
        inputs._settable("rate")
        dt = float(self.net.dt / second)
        with concerning("window"):
            self._window = period_in_steps(window, dt)
        with concerning("closing"):
            self._closing = self._window if closing is None else period_in_steps(closing, dt)
        self.reward_scale, self._reward_gain = reward_scale, 1.0
        self.inputs, self.cells, self.modulator = inputs, cells, modulator
        self.encoder, self.decoder = encoder, decoder
        self.spikes = self.net.record_spikes(cells)
        self.episodes = self.steps = 0
        self._rng = np.random.default_rng(self.net.seed)
        self._silence = np.zeros(len(inputs))
        self.env = env

    @property
    def env(self) -> Any:
        """The environment. Another with the same spaces can take its place; it is seeded, and a new episode begins."""
        return self._env

    @env.setter
    def env(self, env: Any) -> None:
        matching_spaces(env, self._spaces)
        self._env, self._turn, self._in_episode = env, 0, False
        self._env_seed: int | None = int(self._rng.integers(2**32))
        self._unfinished: tuple[Any, Any, float, int] | None = None  # observation, action, return and length

    def begin(self, observation: Any) -> Any:
        """Start an episode, and give the first action. With `respond`, it lets you step the environment yourself."""
        rates, self._unfinished = self.encoder(observation), None
        self.net.reset()
        if late := -self.net._clock.step % self._window:
            self.inputs.set_si("rate", self._silence)
            self.net.step(late)
        self.spikes.take_counts()
        self.inputs.set_si("rate", rates)
        self._in_episode = True
        return self._choose()

    def respond(self, observation: Any, reward: float, terminated: bool = False, truncated: bool = False) -> Any:
        """Take what the environment's `step` returned, and give the next action, or None if the episode is over."""
        if not self._in_episode:
            raise InputError("no episode is under way: call begin() before respond()")
        if type(reward) is not float or not abs(reward) <= LARGEST:
            reward = float(finite_array(reward, "the reward", ()))
        rates = self.encoder(observation)
        self.inputs.set_si("rate", self._silence if terminated else rates)
        self.modulator.add(reward * self.reward_scale * self._reward_gain)
        if terminated or truncated:
            self._in_episode = False
            self.net.step(self._closing)
            return None
        return self._choose()

    def train(self, episodes: int | None = None, *, steps: int | None = None, record: bool = False) -> History:
        """Learn until this many more episodes have ended or steps are taken, whichever comes first.

        The next call goes on from there, within an episode too. `record` keeps every step in the history, but for
        the TD errors: record the modulator to see those.
        """
        return self._play(*training_limits(episodes, steps), UNLIMITED, truth(record, "record"))

    def evaluate(self, episodes: int = 1, *, longest: int = 10_000, record: bool = False) -> History:
        """Run new episodes without learning, and cut each after `longest` steps. Training then begins a new one too."""
        limits = whole_number(episodes, "episodes"), UNLIMITED, whole_number(longest, "longest", least=1)
        kept = self.net.learning, self.episodes, self.steps
        try:
            self.net.learning, self._unfinished = False, None
            return self._play(*limits, truth(record, "record"))
        finally:
            self.net.learning, self.episodes, self.steps = kept

    def _choose(self) -> Any:
        self.net.step(self._window)
        return self.decoder(self.spikes.take_counts(), self._rng)

    def _play(self, episodes: int, steps: int, longest: int, record: bool) -> History:
        returns: list[float] = []
        lengths: list[int] = []
        log, taken = [], 0
        # If anything fails, the environment may be a step ahead of the network, so the episode is given up.
        expected, self._turn = self._turn + 1, next_turn(self.env)
        state, self._unfinished = self._unfinished if self._turn == expected else None, None
        with Progress("playing", 1) as progress:
            while len(returns) < episodes and taken < steps:
                seen, action, earned, length = state or self._new_episode()
                following, reward, terminated, truncated, _ = _parts(self.env.step(action), "step", 5)
                chosen = self.respond(following, reward, terminated, truncated or length + 1 >= longest)
                state = copy.copy(following), chosen, earned + float(reward), length + 1
                if record:
                    log.append((len(returns), seen, state[0], action, float(reward)))
                taken += 1
                self.steps += 1
                if chosen is None:
                    returns.append(state[2])
                    lengths.append(state[3])
                    self.episodes, state = self.episodes + 1, None
                progress(max(len(returns) / episodes, taken / steps))
        self._unfinished = state
        episode, before, after, actions, rewards = (np.array([row[part] for row in log]) for part in range(5))
        return History(np.array(returns), np.array(lengths, int), episode, before, after, actions, rewards, np.zeros(0))

    def _new_episode(self) -> tuple[Any, Any, float, int]:
        seed, self._env_seed = self._env_seed, None
        observation, _ = _parts(self.env.reset(seed=seed), "reset", 2)
        return copy.copy(observation), self.begin(observation), 0.0, 0  # an environment may reuse its array


def _check_code(code: Any, role: str, space: Any, cells: Neurons) -> None:
    if not callable(code):
        raise InputError(f"the {role} must be a code or a function, not {code!r:.80}")
    if getattr(code, "space", space) != space:
        raise InputError(f"the {role} is for {code.space}, but the environment has {space}")
    if getattr(code, "size", len(cells)) != len(cells):
        raise InputError(f"the {role} is for {code.size} cells, but {cells} has {len(cells)}")


def _parts(answer: Any, method: str, count: int) -> Any:
    if not isinstance(answer, tuple | list) or len(answer) != count:
        raise InputError(f"the environment's {method}() must return {count} values, not {answer!r:.80}")
    return answer
