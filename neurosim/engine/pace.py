"""How many threads to use. Results are the same with any number, so it is found by trying."""

import math
import os
from typing import NamedTuple

_SHORTEST_SHARED_RUN = 32  # steps; starting threads takes longer than fewer would
_WORTH_TRYING = 0.15  # seconds of work ahead; a trial that fails costs a few milliseconds
_WORK_FOR_A_THREAD = 0.3e-6  # seconds in a step; a meeting of threads costs about as much
_WORTH_SHARING = 0.002  # seconds of work ahead, once more threads have proved quicker
_PROMISING = 3e-6  # seconds in a step; with more, a trial seldom fails
_SOON = 0.003  # seconds
_PAYBACK = 70  # a trial that lost time is made up for so many times over before the next
_MARGIN = 1.05  # more threads must be faster by this much
_LONGEST_STRETCH = 0.03  # seconds; starting a team then costs about 1%
_TRIAL = 200  # steps, if they fit into a stretch; the work in fewer fluctuates too much


def usable_cores() -> int:
    """Those that the process may run on, unless a batch system or a pool of processes has said fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(limit)), 1) if limit.isdecimal() else cores


class Trial(NamedTuple):
    threads: int
    steps: int
    seconds: float


class Pace:
    """Keeps to the number of threads that was asked for. Without one, it times a neighbouring number now and then.

    A network's activity drifts, so a trial is compared with the stretches before and after it.
    """

    def __init__(self, threads: int | None) -> None:
        self.asked = threads
        self.threads = threads or 1
        self._costs: dict[int, float] = {}  # seconds for a step, as last seen
        self._owed = _SOON  # seconds to run before the next trial
        self._long = False  # whether the next stretch need not serve a comparison
        self._upwards, self._on_trial = True, False
        self._trial: Trial | None = None
        self._first_steps = _TRIAL

    def choose(self, steps: int) -> tuple[int, int]:
        """The threads for the next stretch, and its steps."""
        self._on_trial, cost = False, self._costs.get(self.threads)
        if steps < _SHORTEST_SHARED_RUN:
            return 1, steps
        if cost is None or self.asked:
            return self.threads, min(steps, math.ceil(_LONGEST_STRETCH / cost) if cost else self._first_steps)
        short = math.ceil(min(max(_SOON, _TRIAL * cost), _LONGEST_STRETCH) / cost)
        least = 2 * _WORTH_SHARING if self.threads > 1 else _WORTH_TRYING / (4 if cost > _PROMISING else 1)
        if self._owed <= 0 and steps * cost > least:
            neighbour, self._owed = self._neighbour(), 0.1
            if neighbour != self.threads:
                self._on_trial = True
                return neighbour, min(steps, short)
        length = math.ceil(_LONGEST_STRETCH / cost) if self._long else short
        return self.threads if steps * cost > _WORTH_SHARING else 1, min(steps, length)

    def _neighbour(self) -> int:
        most = max(1, min(usable_cores(), int(self._costs[1] / _WORK_FOR_A_THREAD)))
        if self.threads == 1 or (self._upwards and self.threads < most):
            return min(most, self.threads * (4 if self.threads * 4 <= most else 2))
        return min(most, self.threads // 2)

    def note(self, threads: int, steps: int, seconds: float) -> None:
        if seconds < _SOON / 10:
            self._first_steps = max(self._first_steps, 4 * steps)
            return
        before, cost = self._costs.get(threads, 0), seconds / steps
        self._costs[threads] = cost
        if self._on_trial:
            self._trial, self._long = Trial(threads, steps, seconds), False
        elif self.asked or threads != self.threads:  # the second is the end of a run
            pass
        elif self._trial:
            self._judge(self._trial, (before + cost) / 2)
            self._trial = None
        elif threads > 1 and cost > 2 * self._costs[1]:  # the machine has become busy, or else the network
            self.threads, self._long, self._owed = 1, False, _SOON
        else:
            self._owed -= seconds
            self._long = abs(self._owed) > _LONGEST_STRETCH

    def _judge(self, trial: Trial, present: float) -> None:
        cost, more = trial.seconds / trial.steps, trial.threads > self.threads
        if cost * _MARGIN < present if more else cost < present * _MARGIN:
            self.threads, self._owed, self._upwards = trial.threads, _SOON, more
        else:
            lost = max(trial.seconds - trial.steps * present, trial.seconds / 10)
            self._owed, self._upwards = _PAYBACK * lost, not more
