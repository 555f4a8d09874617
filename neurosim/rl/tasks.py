"""Classic finite tasks."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.rl.checks import finite_array, number, read_only
from neurosim.rl.finite import FiniteMDP


class Bandit(FiniteMDP):
    """Arms with the given mean rewards. Each pull is an episode.

    The reward is normal, with one `sd` or one for each arm; without `sd`, it is 1 or 0.
    """

    def __init__(self, means: Any, sd: Any = None) -> None:
        means = finite_array(means, "means", ("arms",))
        if sd is not None:
            arms = [[(1.0, 0, mean, True)] for mean in means]
        elif means.min() >= 0 and means.max() <= 1:
            arms = [[(mean, 0, 1.0, True), (1 - mean, 0, 0.0, True)] for mean in means]
        else:
            raise InputError("without sd, rewards are 1 or 0, so the means must be from 0 to 1")
        super().__init__([arms], reward_sd=0 if sd is None else finite_array(sd, "sd", (), means.shape))


class BaitedChoice(FiniteMDP):
    """Two targets. Before each choice, an empty one is baited with its own probability; a bait waits until taken.

    The agent cannot see the baits, and the task never terminates.
    """

    def __init__(self, rates: Any = (0.2, 0.1), *, time_limit: int | None = None) -> None:
        rates = [number(rate, "a rate of baiting", 0, 1) for rate in finite_array(rates, "rates", (2,))]
        baits = list(itertools.product((0, 1), repeat=2))

        def after_baiting(left: Sequence[int]) -> np.ndarray:
            first, second = (1 if bait else rate for bait, rate in zip(left, rates, strict=True))
            return np.outer([1 - first, first], [1 - second, second])

        def outcomes(held: tuple[int, ...], choice: int) -> list[Any]:
            chances = after_baiting([bait * (target != choice) for target, bait in enumerate(held)]).ravel()
            return [(chance, state, held[choice], False) for state, chance in enumerate(chances) if chance]

        P = [[outcomes(held, choice) for choice in (0, 1)] for held in baits]
        super().__init__(P, start=after_baiting((0, 0)).ravel(), observations=[0] * 4, time_limit=time_limit)


class GridWorld(FiniteMDP):
    """A grid drawn as rows of text: `.` is floor, `S` a start, `G` a goal, `#` a wall and `C` a cliff.

    State `row * columns + column` counts from the top left. The actions are up, right, down and left. A move earns
    `step_reward`; or `goal_reward` if it reaches a goal, which ends the episode; or `cliff_reward` if it leads
    over a cliff, and so back to a start. With the probability `slip`, it goes in a random direction.
    """

    MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))

    def __init__(
        self,
        layout: str | Sequence[str],
        *,
        step_reward: float = 0,
        goal_reward: float = 1,
        cliff_reward: float = -100,
        slip: float = 0,
        time_limit: int | None = None,
    ) -> None:
        rows = layout.split() if isinstance(layout, str) else layout
        if not isinstance(rows, Sequence) or not all(isinstance(row, str) for row in rows):
            raise InputError(f"the layout must be rows of text, not {layout!r:.80}")
        cells = "".join(rows)
        if len(set(map(len, rows))) != 1 or "S" not in cells or set(cells) - set(".SG#C"):
            raise InputError("the layout needs rows of equal length, made of . S G # and C, with at least one S")
        self.shape = height, width = len(rows), len(rows[0])
        starts = [state for state, cell in enumerate(cells) if cell == "S"]
        rewards = dict.fromkeys(".S#", number(step_reward, "step_reward"))
        rewards |= {"G": number(goal_reward, "goal_reward"), "C": number(cliff_reward, "cliff_reward")}
        directions = ((1 - number(slip, "slip", 0, 1)) * np.eye(4) + slip / 4).tolist()

        def outcomes(state: int, action: int) -> list[Any]:
            if cells[state] in "G#C":
                return [(1.0, state, 0.0, True)]
            found = []
            for chance, (down, right) in zip(directions[action], self.MOVES, strict=True):
                if chance:
                    row, column = state // width + down, state % width + right
                    is_open = 0 <= row < height and 0 <= column < width and rows[row][column] != "#"
                    cell = cells[after := row * width + column if is_open else state]
                    places = starts if cell == "C" else [after]
                    found += [(chance / len(places), place, rewards[cell], cell == "G") for place in places]
            return found

        P = [[outcomes(state, action) for action in range(4)] for state in range(len(cells))]
        super().__init__(P, start=np.bincount(starts, minlength=len(cells)) / len(starts), time_limit=time_limit)


class CliffWalk(GridWorld):
    """Sutton and Barto's cliff: each move costs 1, and a fall 100. The shortest path runs along the edge."""

    def __init__(self, *, time_limit: int | None = None) -> None:
        layout = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]
        super().__init__(layout, step_reward=-1, goal_reward=-1, time_limit=time_limit)


class Baird(FiniteMDP):
    """Baird's counterexample. Action 0 leads to one of the first six states, and action 1 to the seventh.

    There is no reward and no end. `features` can represent any values, yet off-policy TD diverges on them.
    """

    def __init__(self, *, time_limit: int | None = None) -> None:
        actions = [[(1 / 6, state, 0.0, False) for state in range(6)], [(1.0, 6, 0.0, False)]]
        super().__init__([actions] * 7, start=np.full(7, 1 / 7), time_limit=time_limit)
        self.features = read_only(np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]]))


class AliasedCorridor(FiniteMDP):
    """Three cells that look alike, before a goal. Action 0 goes left and 1 right, but the second cell swaps them.

    Each move costs 1. No deterministic policy ever arrives.
    """

    def __init__(self, *, time_limit: int | None = 1000) -> None:
        P = [[[(1.0, after, -1.0, after == 3)] for after in pair] for pair in [(0, 1), (2, 0), (1, 3)]]
        super().__init__([*P, [[(1.0, 3, 0.0, True)]] * 2], observations=[0] * 4, time_limit=time_limit)
