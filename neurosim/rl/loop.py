"""The one loop in which any learner meets any environment."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from neurosim.engine.linking import Part, link
from neurosim.errors import InputError, SimulationError
from neurosim.progress import Progress
from neurosim.rl.checks import LARGEST
from neurosim.rl.foreign import Foreign, runs_compiled

if TYPE_CHECKING:
    from neurosim.primitives.control import flush_subnormals, restore_float_mode

# Where a learner stands between two events. A negative action means that a new episode is due.
ACTION, ROW, SEEN, LENGTH = range(4)
GOING, FINISHED, BAD_REWARD, BAD_OBSERVATION, DIVERGED = range(5)
RUNAWAY = 1e100  # a rule must make no update from an error beyond this
UNLIMITED = 2**62
_BATCH = 2**14  # the most events between two looks at the clock and Ctrl-C
_LOGGED_COORDINATES = 2**20
_PAUSE_EVERY = 0.05  # seconds


@dataclass(frozen=True)
class History:
    """What happened in one call of `train` or `evaluate`.

    `returns` (the plain sums of rewards) and `lengths` have an entry for each episode that ended in the call.
    With `record=True`, the others have one for each step: the `episode` (an index into `returns`, or past its end
    if unfinished), what was observed before and after, the action, the reward, and the TD error, which is zero
    in `evaluate`.
    """

    returns: np.ndarray
    lengths: np.ndarray
    episode: np.ndarray = field(repr=False)
    observations: np.ndarray = field(repr=False)
    next_observations: np.ndarray = field(repr=False)
    actions: np.ndarray = field(repr=False)
    rewards: np.ndarray = field(repr=False)
    errors: np.ndarray = field(repr=False)


class Loop(Part):
    """One call of `train` or `evaluate`. An event is a reset or a step."""

    def __init__(
        self, learner: Any, episodes: int, steps: int, *, learning: bool, record: bool, longest: int = UNLIMITED
    ) -> None:
        self.learner, env = learner, learner.env
        self.world = env if runs_compiled(env) else Foreign(env)
        self._most_episodes, self._most_steps, self._longest = episodes, steps, longest
        self._learning, self._recording = learning, record
        self._dimensions = self.world._point.size
        self._batch = max(1, min(_BATCH, _LOGGED_COORDINATES // max(self._dimensions, 1)))
        self.episodes = self.steps = 0
        self._counts = np.zeros(2, np.int64)  # episodes and steps, since the buffers were last emptied
        self._left = np.array([episodes, steps])
        self._culprit = np.zeros(1)
        self._returns, self._lengths = np.empty(self._batch), np.empty(self._batch, np.int64)
        logged = self._batch * record
        self._whole_log, self._real_log = np.empty(4 * logged, np.int64), np.empty(2 * logged)
        self._point_log = np.empty(2 * logged * self._dimensions)
        self._kept: list[list[np.ndarray]] = []

    def run(self) -> History:
        kernel = link(self._play)
        status, events = GOING if self._left.all() else FINISHED, min(64, self._batch)
        with Progress("learning" if self._learning else "evaluating", 1) as progress:
            while True:
                began = time.monotonic()
                if status == GOING:
                    status = self._run_events(kernel, events)
                self._empty_buffers()
                if status != GOING:
                    break
                progress(max(self.episodes / self._most_episodes, self.steps / self._most_steps))
                events = min(4 * events, self._batch) if time.monotonic() - began < _PAUSE_EVERY else events
        if status != FINISHED:
            raise self._failure(status)
        return self._history()

    def _run_events(self, kernel: Any, events: int) -> int:
        learner = self.learner
        if not isinstance(self.world, Foreign):
            return kernel(events)
        try:
            for _ in range(events):
                self.world.fetch(learner._place.item(ACTION), learner._env_seed)
                learner._env_seed = None
                if status := kernel(1):
                    return status
        except BaseException:  # the environment may be a step ahead of the learner
            learner._place[ACTION] = -1
            raise
        return GOING

    def _empty_buffers(self) -> None:
        episodes, steps = self._counts.tolist()
        logged = steps * self._recording
        whole = self._whole_log[: 4 * logged].reshape(logged, 4) + np.array([self.episodes, 0, 0, 0])
        real, points = self._real_log[: 2 * logged], self._point_log[: 2 * logged * self._dimensions]
        self._kept.append([whole, *map(np.copy, (real, points, self._returns[:episodes], self._lengths[:episodes]))])
        self.episodes += episodes
        self.steps += steps
        self._counts[:] = 0

    def _history(self) -> History:
        whole, real, points, returns, lengths = map(np.concatenate, zip(*self._kept, strict=True))
        env = self.learner.env
        if isinstance(space := env.observation_space, spaces.Discrete):
            seen = whole[:, 1:3] + space.start
        else:
            seen = points.reshape(len(whole), 2, *space.shape)
        actions = whole[:, 3] + env.action_space.start
        return History(returns, lengths, whole[:, 0], seen[:, 0], seen[:, 1], actions, real[::2], real[1::2])

    def _failure(self, status: int) -> Exception:
        when = f"after {self.steps} steps of this call; the weights are those from before that update"
        if status == DIVERGED:
            return SimulationError(
                f"{type(self.learner).__name__} diverged {when}. Lower alpha; but off-policy learning with features "
                "can diverge at any rate"
            )
        what = "a reward of" if status == BAD_REWARD else "an observation that holds"
        return InputError(f"the environment gave {what} {self._culprit[0]} {when}")

    def _play(self, events: int) -> int:
        mode, status, place = flush_subnormals(), GOING, self.learner._place
        action, row, seen, length = place[ACTION], place[ROW], place[SEEN], place[LENGTH]
        earned, episodes, steps = self.learner._earned[0], self._counts[0], self._counts[1]
        last_episode, last_step = episodes + self._left[0], steps + self._left[1]
        for _ in range(events):
            if action < 0:
                now, reward, terminated, over = self.world._begin(), 0.0, False, False
                length, earned = 0, 0.0
                self.learner._forget()
            else:
                now, reward, terminated, truncated = self.world._advance(action)
                over = terminated or truncated or length + 1 >= self._longest
            status = self._inspect(reward)
            if status != GOING:
                break
            following, chosen = self.learner._encoder.encode(now, self.world._point, row), -1
            if action >= 0:
                error = 0.0
                if self._learning:
                    error, chosen = self.learner._learn(seen, row, action, reward, following, terminated, over)
                    if not abs(error) <= RUNAWAY:
                        status = DIVERGED
                        break
                if self._recording:
                    self._log(steps, episodes, seen, now, action, reward, error)
                length, earned, steps = length + 1, earned + reward, steps + 1
            if over:
                self._returns[episodes], self._lengths[episodes] = earned, length
                episodes += 1
            elif chosen < 0:
                chosen = self.learner._act(now, following)
            action, row, seen = -1 if over else chosen, following, now
            for axis in range(self._dimensions):
                self.learner._point[axis] = self.world._point[axis]
            if episodes == last_episode or steps == last_step:
                status = FINISHED
                break
        place[ACTION], place[ROW], place[SEEN], place[LENGTH] = -1 if status > FINISHED else action, row, seen, length
        if self._learning:
            self.learner._totals[0] += episodes - self._counts[0]
            self.learner._totals[1] += steps - self._counts[1]
        self.learner._earned[0], self._counts[0], self._counts[1] = earned, episodes, steps
        self._left[0], self._left[1] = last_episode - episodes, last_step - steps
        restore_float_mode(mode)
        return status

    def _inspect(self, reward: float) -> int:
        status = GOING
        for axis in range(self._dimensions):
            if not abs(self.world._point[axis]) <= LARGEST:
                self._culprit[0], status = self.world._point[axis], BAD_OBSERVATION
        if not abs(reward) <= LARGEST:
            self._culprit[0], status = reward, BAD_REWARD
        return status

    def _log(self, step: int, episode: int, seen: int, now: int, action: int, reward: float, error: float) -> None:
        whole, at = self._whole_log, 4 * step
        whole[at], whole[at + 1], whole[at + 2], whole[at + 3] = episode, seen, now, action
        self._real_log[2 * step], self._real_log[2 * step + 1] = reward, error
        for axis in range(self._dimensions):
            self._point_log[2 * step * self._dimensions + axis] = self.learner._point[axis]
            self._point_log[(2 * step + 1) * self._dimensions + axis] = self.world._point[axis]
