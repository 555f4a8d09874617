"""A square arena with a hidden goal: the water maze."""

from math import isfinite, sqrt
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError
from neurosim.network.arguments import whole_number
from neurosim.rl.checks import finite_array, number, positive, read_only
from neurosim.rl.environment import Environment, action_index


def swim(x: float, y: float, dx: float, dy: float, plan: Any) -> tuple[float, float, float, bool]:
    """The next position, the reward, and whether the goal is reached. `Arena._draw_plan` gives the plan's order."""
    # One axis after the other, so that the swimmer slides along walls and cannot jump a thin one.
    new_x, new_y, end = min(max(x + dx, 0.0), plan[0]), min(max(y + dy, 0.0), plan[0]), int(plan[7])
    for k in range(8, end, 4):
        if plan[k + 1] < y < plan[k + 3] or y == plan[k + 1] == 0 or y == plan[k + 3] == plan[0]:
            new_x = min(new_x, plan[k]) if x <= plan[k] else max(new_x, plan[k + 2])
    for k in range(8, end, 4):
        if plan[k] < new_x < plan[k + 2] or new_x == plan[k] == 0 or new_x == plan[k + 2] == plan[0]:
            new_y = min(new_y, plan[k + 1]) if y <= plan[k + 1] else max(new_y, plan[k + 3])
    east, north = new_x - plan[1], new_y - plan[2]
    arrived = east * east + north * north <= plan[3] * plan[3]
    bumped = abs(new_x - x - dx) + abs(new_y - y - dy) > 1e-12 * plan[0]
    return new_x, new_y, plan[4] if arrived else plan[6] if bumped else plan[5], arrived


class Arena(Environment):
    """The square from (0, 0) to (size, size). The agent observes its position, and seeks a round goal.

    Args:
        size: The length of a side.
        start: A position, or several, of which each episode draws one.
        goal: The goal's centre. It can be moved between episodes. A step that ends on the goal ends the episode.
        goal_radius: Its radius.
        obstacles: Rectangles, as (left, bottom, right, top). The agent slides along them, and along the walls.
        speed: The length of a step.
        headings: The number of directions, anticlockwise from east. With None, the action is a velocity (x, y) in
            units of `speed`; one longer than 1 is shortened to 1.
        goal_reward: For the step that reaches the goal.
        step_reward: For a step in the open.
        wall_reward: For a step that a wall or obstacle cuts short; by default, `step_reward`.
        time_limit: The number of steps after which an episode is truncated.
    """

    def __init__(
        self,
        *,
        size: float = 1.0,
        start: Any = (0.1, 0.1),
        goal: Any = (0.8, 0.8),
        goal_radius: float = 0.1,
        obstacles: Any = (),
        speed: float = 0.05,
        headings: int | None = 8,
        goal_reward: float = 1,
        step_reward: float = 0,
        wall_reward: float | None = None,
        time_limit: int | None = 1000,
    ) -> None:
        super().__init__(time_limit)
        self._size, self._speed = positive(size, "size"), positive(speed, "speed")
        self._goal_radius = positive(goal_radius, "goal_radius")
        self._rewards = [number(goal_reward, "goal_reward"), number(step_reward, "step_reward")]
        self._rewards.append(number(step_reward if wall_reward is None else wall_reward, "wall_reward"))
        boxes = finite_array(obstacles, "obstacles", (0,), ("obstacles", 4)).reshape(-1, 4).clip(0, size)
        if (boxes[:, :2] >= boxes[:, 2:]).any():
            raise InputError("an obstacle is (left, bottom, right, top), and must cover some of the arena")
        self._obstacles = read_only(boxes)
        self._starts = self._in_the_open(finite_array(start, "start", (2,), ("starts", 2)).reshape(-1, 2), "start")
        self._start_coordinates, self._start_count = self._starts.ravel(), len(self._starts)
        self.goal = goal
        places = spaces.Box(0, self._size, (2,), np.float64)
        self._moves = np.zeros(0)  # dx and dy of each heading in turn
        if headings is None:
            self._set_spaces(places, spaces.Box(-1, 1, (2,), np.float64))
        else:
            self._set_spaces(places, spaces.Discrete(whole_number(headings, "headings", least=1)))
            angles = np.linspace(0, 2 * np.pi, headings, endpoint=False)
            self._moves = (self._speed * np.column_stack([np.cos(angles), np.sin(angles)]).round(15)).ravel()
        self._point = self._starts[0].copy()

    size = property(lambda self: self._size, doc="The length of a side.")
    speed = property(lambda self: self._speed, doc="The length of a step.")
    goal_radius = property(lambda self: self._goal_radius, doc="The goal's radius.")
    obstacles = property(lambda self: self._obstacles, doc="Rows of (left, bottom, right, top).")
    starts = property(lambda self: self._starts, doc="Rows of (x, y).")

    @property
    def position(self) -> np.ndarray:
        return self._point.copy()

    @property
    def goal(self) -> np.ndarray:
        return self._goal

    @goal.setter
    def goal(self, centre: Any) -> None:
        self._goal = self._in_the_open(finite_array(centre, "goal", (2,)), "goal")
        self._draw_plan()

    def _draw_plan(self) -> None:
        end = 8.0 + self._obstacles.size
        self._plan = [self._size, *self._goal.tolist(), self._goal_radius, *self._rewards, end]
        self._plan += self._obstacles.ravel().tolist()
        self._plan_array = np.array(self._plan)  # for kernels; Python reads a list faster

    def _in_the_open(self, points: np.ndarray, what: str) -> np.ndarray:
        low, high = self._obstacles[:, :2], self._obstacles[:, 2:]
        for point in points.reshape(-1, 2):
            if point.min() < 0 or point.max() > self._size:
                raise InputError(f"the {what} {point} lies outside the arena, which reaches from 0 to {self._size:g}")
            if ((low <= point) & (point <= high)).all(axis=1).any():
                raise InputError(f"the {what} {point} lies on an obstacle")
        return read_only(points)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin()
        return self.position, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._require_reset()
        if self._moves.size:
            dx, dy = self._moves.reshape(-1, 2)[action_index(action, self._moves.size // 2)].tolist()
        else:
            dx, dy = self._stroke(action)
        x, y = self._point.tolist()
        self._point[0], self._point[1], reward, arrived = swim(x, y, dx, dy, self._plan)
        return self._point.copy(), reward, arrived, bool(self._tick()) and not arrived, {}

    def _begin(self) -> int:
        self._restart_clock()
        at = 2 * int(self._chance() * self._start_count)
        self._point[0], self._point[1] = self._start_coordinates[at], self._start_coordinates[at + 1]
        return 0

    def _advance(self, action: int) -> tuple[int, float, bool, bool]:
        dx, dy = self._moves[2 * action], self._moves[2 * action + 1]
        self._point[0], self._point[1], reward, arrived = swim(self._point[0], self._point[1], dx, dy, self._plan_array)
        return 0, reward, arrived, self._tick() and not arrived

    def _stroke(self, velocity: Any) -> tuple[float, float]:
        try:
            east, north = velocity.tolist() if isinstance(velocity, np.ndarray) else map(float, velocity)
            if isfinite(length := sqrt(east * east + north * north)):
                scale = self._speed / length if length > 1 else self._speed
                return east * scale, north * scale
        except (TypeError, ValueError):
            pass
        raise InputError(f"the action must be a velocity of two finite numbers, not {velocity!r:.80}")
