"""What all learning algorithms share: an environment, random numbers, and training that goes on across calls."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from neurosim.engine.linking import Part
from neurosim.errors import InputError
from neurosim.network.arguments import drawn_seed, whole_number
from neurosim.rl.checks import LARGEST, Setting, Settings, discrete, next_turn, number, truth
from neurosim.rl.environment import Environment
from neurosim.rl.features import encoder_for
from neurosim.rl.foreign import runs_compiled
from neurosim.rl.loop import ACTION, UNLIMITED, History, Loop
from neurosim.rl.policies import Greedy, Optimistic, Policy, checked_policy, choose

if TYPE_CHECKING:
    from neurosim.primitives.random import rand


class Learner(Part, Settings):
    """Base of the algorithms.

    The compiled loop calls `_forget()` as an episode begins, `_act(seen, row)` for an action, and `_learn(...)` after
    each step. `seen` is a Discrete observation, and `row` stands for an observation's features. `_learn` returns the
    TD error, and the next action if the rule had to choose it, or else -1.
    """

    alpha = Setting(number, 0, LARGEST)
    gamma = Setting(number, 0, 1)
    seed: int
    _policy: Policy

    def __init__(self, env: Any, features: Any, alpha: float, gamma: float, seed: int | None) -> None:
        self.alpha, self.gamma, self.seed = alpha, gamma, drawn_seed(seed)
        self._totals = np.zeros(2, np.int64)  # kept by the kernel, so that Ctrl-C cannot put them out of step
        self._spaces = observations, actions = spaces_of(env)
        self._actions = discrete(actions, "the action space")[0]
        self._encoder = encoder_for(observations, features)
        self._rng = np.random.default_rng(self.seed)
        self._key, self._draws = int(self._rng.integers(2**63)), np.zeros(1, np.int64)
        self._place, self._earned = np.zeros(4, np.int64), np.zeros(1)
        self._point = np.zeros(math.prod(observations.shape))
        self.env = env

    @property
    def env(self) -> Any:
        """The environment. Another with the same spaces can take its place; it is seeded, and a new episode begins."""
        return self._env[0]

    @env.setter
    def env(self, env: Any) -> None:
        self._match_spaces(env)
        self._env = (env,)  # in a tuple, because the loop decides whether it is a part of the kernel
        self._env_seed: int | None = int(self._rng.integers(2**32))
        self._turn = 0
        self._env_clock: list[int] | None = None
        self._place[ACTION] = -1

    @property
    def episodes(self) -> int:
        """Those that training has completed, over all calls."""
        return int(self._totals[0])

    @property
    def steps(self) -> int:
        """Those that training has taken, over all calls."""
        return int(self._totals[1])

    @property
    def compiled(self) -> bool:
        """Whether the environment runs inside the compiled loop. The learning rule always does."""
        return runs_compiled(self.env)

    def train(self, episodes: int | None = None, *, steps: int | None = None, record: bool = False) -> History:
        """Learn until this many more episodes have ended or steps are taken, whichever comes first.

        The next call goes on from there, within an episode too. `record` keeps every step in the history.
        """
        limits = training_limits(episodes, steps)
        if steps is None and self.compiled and not self.env._may_end():
            raise InputError(f"an episode of this {type(self.env).__name__} never ends: give steps, or a time_limit")
        return self._run(Loop(self, *limits, learning=True, record=truth(record, "record")))

    def evaluate(
        self, episodes: int = 1, *, greedy: bool = False, longest: int = 10_000, record: bool = False
    ) -> History:
        """Run new episodes without learning, and cut each after `longest` steps. Training then begins a new one too.

        With `greedy`, the agent takes its best action in place of following its policy.
        """
        episodes, longest = whole_number(episodes, "episodes"), whole_number(longest, "longest", least=1)
        loop = Loop(self, episodes, UNLIMITED, learning=False, record=truth(record, "record"), longest=longest)
        policy = self._policy
        try:
            self._place[ACTION], self._policy = -1, Greedy() if truth(greedy, "greedy") else policy
            return self._run(loop)
        finally:
            self._place[ACTION], self._policy = -1, policy

    def _match_spaces(self, env: Any) -> None:
        """Kernels check no bounds, so an agent must never meet other spaces than those it was made for."""
        self._spaces = matching_spaces(env, self._spaces)  # the same objects compare faster

    def _run(self, loop: Loop) -> History:
        self._match_spaces(self.env)
        expected, self._turn = self._turn + 1, next_turn(self.env)
        if self._turn != expected or self._read_env_clock() != self._env_clock:  # someone else has used the environment
            self._place[ACTION] = -1
        if self._env_seed is not None and self.compiled:
            gymnasium.Env.reset(self.env, seed=self._env_seed)  # only seeds it; the loop begins the episode
            self._env_seed = None
        try:
            return loop.run()
        finally:
            self._env_clock = self._read_env_clock()

    def _read_env_clock(self) -> list[int] | None:
        inner = self.env.unwrapped
        return inner._clock.tolist() if isinstance(inner, Environment) else None

    def _forget(self) -> None:
        pass

    def _chance(self) -> float:
        self._draws[0] += 1
        return rand(self._key, self._draws[0])

    def _choose(self, scores: np.ndarray, at: int) -> int:
        return choose(scores, at, self._actions, self._policy.epsilon, self._policy.temperature, self._chance())


class ChoosesByValue:
    """For the learners that let users pick how action values become choices."""

    _policy: Policy

    @property
    def policy(self) -> Policy:
        return self._policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        if isinstance(policy, Optimistic):
            raise InputError("Optimistic sets the first weights, so it is only for a new Sarsa or QLearning")
        self._policy = checked_policy(policy, "policy")


def spaces_of(env: Any) -> tuple[Any, Any]:
    if not isinstance(env, gymnasium.Env) or not all(hasattr(env, f"{x}_space") for x in ("observation", "action")):
        raise InputError(f"env must be a Gymnasium environment with both its spaces, not {env!r:.80}")
    return env.observation_space, env.action_space


def matching_spaces(env: Any, wanted: tuple[Any, Any]) -> tuple[Any, Any]:
    if (spaces := spaces_of(env)) != wanted:
        raise InputError(f"the environment must have the spaces {wanted}, not {spaces}")
    return spaces


def training_limits(episodes: int | None, steps: int | None) -> tuple[int, int]:
    if episodes is None and steps is None:
        raise InputError("give train a number of episodes or of steps")
    return _limit(episodes, "episodes"), _limit(steps, "steps")


def _limit(count: int | None, what: str) -> int:
    return UNLIMITED if count is None else whole_number(count, what, most=UNLIMITED)
