"""Deep Q-learning solves a maze from raw coordinates; the effects of replay and of the target network are measured.

Mnih et al. 2015, Nature 518:529. A network sees only its position in an arena with a wall, and chooses one of four
headings. Episodes start all over the arena, and only the goal is rewarded. Exploration falls in stages; after each,
the greedy policy is tested. Without replay, each step is learned from once; without a target network, the targets
come from the network that is learning. The control gets no reward. A task this small needs replay, but the target
network makes little difference to it, so that effect is reported and not checked.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

GOAL, RADIUS, SPEED = (0.85, 0.15), 0.15, 0.1
WALL = LEFT, _, RIGHT, TOP = (0.48, 0, 0.52, 0.5)
STARTS = [(x, y) for x in (0.1, 0.3, 0.6, 0.9) for y in (0.1, 0.4, 0.7, 0.9) if (x, y) != (0.9, 0.1)]
EPSILONS, TESTS, TEST_STEPS = np.linspace(1, 0.2, 15), 60, 40
FULL, CONTROL = "replay and target network", "no reward"


class Parameters(NamedTuple):
    steps: int = 15_000
    alpha: float = 0.002
    gamma: float = 0.9
    seeds: int = 6


def learn(p: Parameters, seed: int, reward: float = 1, **options: Any) -> tuple[Any, list[float]]:
    """The agent, and after each stage the share of test episodes that reach the goal."""
    layout: dict[str, Any] = {"start": STARTS, "goal": GOAL, "goal_radius": RADIUS, "obstacles": [WALL], "speed": SPEED}
    maze = ns.rl.Arena(**layout, headings=4, goal_reward=reward, time_limit=100)
    agent, successes = ns.rl.DeepQ(maze, alpha=p.alpha, gamma=p.gamma, seed=seed, **options), []
    for epsilon in EPSILONS:
        agent.policy = ns.rl.EpsilonGreedy(epsilon)
        agent.train(steps=p.steps // len(EPSILONS))
        successes.append((agent.evaluate(TESTS, greedy=True, longest=TEST_STEPS).lengths < TEST_STEPS).mean())
    return agent, successes


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1:
        raise ns.InputError("give at least one seed")
    seeds = np.random.SeedSequence(seed).generate_state(p.seeds)
    conditions: dict[str, dict[str, Any]] = {
        FULL: {},
        "no target network": {"target_every": 1},
        "no replay": {"replay": 1},
        "neither": {"replay": 1, "target_every": 1},
        CONTROL: {"reward": 0},
    }
    runs = {name: [learn(p, each, **options) for each in seeds] for name, options in conditions.items()}
    curves = {name: np.array([successes for _, successes in each]) for name, each in runs.items()}
    final = {name: curve[:, -3:].mean(axis=1) for name, curve in curves.items()}
    ours, replay_gain = "our own criterion", final[FULL].mean() - final["no replay"].mean()
    checks = [
        ns.Check.at_least("share of tests that reach the goal, median of runs", np.median(final[FULL]), 0.85, ours),
        ns.Check.at_least("the share that is lost without replay", replay_gain, 0.2, "Mnih et al. 2015; our bound"),
        ns.Check.at_most("control: share of tests that reach the goal", final[CONTROL].mean(), 0.4, ours),
    ]
    shown, axis = runs[FULL][np.argsort(final[FULL])[p.seeds // 2]][0], np.linspace(0, 1, 51)
    data = {"curves": curves, "final": final, "values": shown.values(np.stack(np.meshgrid(axis, axis), axis=-1))}
    data["steps"] = p.steps // len(EPSILONS) * np.arange(1, len(EPSILONS) + 1)
    return ns.Outcome({f"success, {name}": each.mean() for name, each in final.items()}, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (course, final, field) = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained", width_ratios=[4, 3, 4])
    for k, (name, curves) in enumerate(data["curves"].items()):
        colour = "0.5" if name == CONTROL else f"C{k}"
        course.plot(data["steps"] / 1000, curves.mean(axis=0), color=colour)
        final.plot(data["final"][name], k + np.linspace(-0.2, 0.2, len(curves)), "o", ms=4, color=colour)
    course.set(xlabel="Steps (thousands)", ylabel="Share of tests that reach the goal", ylim=(0, 1.03))
    course.set_title("Mean of runs")
    final.set_yticks(range(len(data["final"])), [name.replace("and ", "and\n") for name in data["final"]])
    final.set(xlabel="Share that reach the goal", xlim=(-0.04, 1.04), ylim=(4.5, -0.5), title="End of each run")
    for ax in (course, final):
        ax.spines[["top", "right"]].set_visible(False)
    axis, values = np.linspace(0, 1, len(data["values"])), data["values"]
    fig.colorbar(field.pcolormesh(axis, axis, values.max(axis=-1)), label="Value of the best heading")
    angles = values[2::5, 2::5].argmax(axis=-1) * np.pi / 2
    field.quiver(axis[2::5], axis[2::5], np.cos(angles), np.sin(angles), color="w", pivot="middle", scale=18)
    field.fill_between([LEFT, RIGHT], 0, TOP, color="k", lw=0)
    field.add_patch(plt.Circle(GOAL, RADIUS, fill=False, color="C3", lw=2))
    field.set(xlabel="x", ylabel="y", xlim=(0, 1), ylim=(0, 1), aspect="equal", title="The median run, with both")
    return fig
