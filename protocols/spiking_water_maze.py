"""A ring of spiking action cells learns from place cells where a hidden platform lies.

The constants are those of a public script for a model without a critic, apparently that of Brzosko et al. 2017,
eLife 6:e27756; they are not confirmed against the paper. Lateral weights hold a bump of activity on the ring, and
each spike pushes the animal in its cell's direction. Coincident spikes make a synapse eligible for 2 s, and
dopamine at the platform turns that into a gain of weight. The control finds the platform too, but gets no dopamine.

We depart in three ways, to use a Gymnasium environment. The animal moves every 20 ms by the spikes of that time,
not every 1 ms by smoothed rates. It slides along walls, where the script pushes it back. And dopamine comes on
arrival, weakened by what the traces would lose in the script's wait of 300 ms.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Circle, Rectangle

import neurosim as ns
from neurosim.units import Hz, Quantity, ms, mV, second

SIZE, GRID, DIRECTIONS, FIRST_WEIGHT = 4.0, 11, 40, 2
WINDOW, TIME_LIMIT, TAU_DOPAMINE = 20 * ms, 15 * second, 2 * ms
STROKE, LONGEST_MOVE = 0.002, 0.4  # of one spike; and in one window, which is never reached
ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
HEADINGS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
PLACES = np.stack(np.meshgrid(*[np.linspace(0, SIZE, GRID)] * 2, indexing="ij"), axis=-1).reshape(-1, 2)

# An input of weight 1 gives a potential with the area 20 mV ms. A spike clears the cell's earlier inputs.
CELL = ns.NeuronModel(
    """dv/dt = (drive - v) / (20*ms) : volt
       ddrive/dt = -drive / (5*ms) : volt""",
    threshold="rand() < 60*Hz * exp((v - 16*mV) / (2*mV)) * dt", reset="v = -5*mV; drive = 0*mV",
)  # fmt: skip
INPUT: dict[str, Any] = {"target": "drive", "scale": 4 * mV}


class Parameters(NamedTuple):
    runs: int = 30
    trials: int = 20
    eta: float = 0.01
    tau_eligibility: Quantity = 2 * second


def network(p: Parameters, seed: int) -> ns.Network:
    net = ns.Network(dt=1 * ms, seed=seed)
    place_cells = net.poisson(len(PLACES), rate=10 * Hz, name="place cells")  # the agent sets the rates
    cells, dopamine = net.neurons(DIRECTIONS, CELL, name="action cells"), net.modulator(TAU_DOPAMINE, name="dopamine")
    nearness = np.exp(20 * np.cos(ANGLES[:, None] - ANGLES)) * (1 - np.eye(DIRECTIONS))
    net.connect(cells, cells, w=100 * nearness / nearness.sum(axis=0) - 300 / DIRECTIONS, **INPUT)

    # A place cell at a wall does not reach the cells that lead into it.
    walls = (PLACES == SIZE) * 1 - (PLACES == 0)
    allowed = ns.Matrix((walls[:, None] * HEADINGS < 1e-9).all(axis=-1))
    window = {"a_plus": 1, "a_minus": -1, "tau_plus": 10 * ms, "tau_minus": 10 * ms, "tau_z": p.tau_eligibility}
    eta = p.eta * np.exp(-300 * ms / p.tau_eligibility) * p.tau_eligibility / TAU_DOPAMINE
    rule: dict[str, Any] = {"modulator": dopamine, "eta": eta, "w": FIRST_WEIGHT, "w_min": 1, "w_max": 3, **window}
    net.connect(place_cells, cells, "stdp_reward", allowed, name="plastic", **INPUT, **rule)
    return net


def maze() -> Any:
    layout: dict[str, Any] = {"size": SIZE, "start": (2, 2), "goal": (3.5, 3.5), "goal_radius": 0.3}
    return ns.rl.Arena(headings=None, speed=LONGEST_MOVE, time_limit=round(TIME_LIMIT / WINDOW), **layout)


def animal(p: Parameters, seed: int, rewarded: bool) -> Any:
    net, env = network(p, seed), maze()
    return ns.rl.SpikingAgent(
        env,
        inputs=net["place cells"],
        cells=net["action cells"],
        modulator=net["dopamine"],
        encoder=ns.rl.PlaceCode(env.observation_space, GRID, overlap=0.5**0.5, rate=400 * Hz),
        decoder=ns.rl.RateDecoder(env.action_space, LONGEST_MOVE / STROKE, preferred=HEADINGS),
        window=WINDOW,
        reward_scale=1 if rewarded else 0,
    )


def swim(p: Parameters, seed: int, rewarded: bool) -> dict[str, Any]:
    agent = animal(p, seed, rewarded)
    history = agent.train(p.trials, record=True)
    weights = agent.net["plastic"].to_matrix().toarray()
    change = weights - FIRST_WEIGHT * (weights > 0)
    paths = [np.vstack([agent.env.starts, history.next_observations[history.episode == k]]) for k in range(p.trials)]
    return {"latency": history.lengths * WINDOW / second, "field": change @ HEADINGS, "paths": paths}


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.runs < 1 or p.trials < 10:
        raise ns.InputError("there must be at least one run, of at least 10 trials")
    seeds = np.random.SeedSequence(seed).generate_state(2 * p.runs).tolist()
    runs, controls = [swim(p, each, True) for each in seeds[::2]], [swim(p, each, False) for each in seeds[1::2]]
    latency, control = (np.array([each["latency"] for each in group]) for group in (runs, controls))
    half = p.trials // 2
    # Without dopamine every trial is a first one, so the controls measure the naive latency best.
    late, naive = latency[:, half:].mean() * second, control.mean() * second
    field, towards = np.mean([each["field"] for each in runs], axis=0), maze().goal - PLACES
    alignment = np.sum(field * towards) / max(np.sum(np.hypot(*field.T) * np.hypot(*towards.T)), 1e-300)

    falls = "the latency falls with practice, as in Morris's water maze; the bound is ours"
    checks = [
        ns.Check.at_most("latency in the second half, over the controls'", late / naive, 0.8, falls),
        ns.Check.at_most("and over that of the first trial", late / second / latency[:, 0].mean(), 0.85, falls),
        ns.Check.at_least("cosine of the learned field with the way to the goal", alignment, 0.3, "our bound"),
        ns.Check.at_least(
            "no dopamine: second half over first", control[:, half:].mean() / control[:, :half].mean(), 0.8, "our bound"
        ),
    ]
    typical = runs[np.argsort(latency[:, half:].mean(axis=1))[(p.runs - 1) // 2]]
    data = {"latency": latency, "control": control, "field": field, "first": typical["paths"][0]}
    data["last"] = typical["paths"][-3:]
    return ns.Outcome({"naive_latency": naive, "late_latency": late, "alignment": alignment}, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (latency, paths, field) = plt.subplots(1, 3, figsize=(11.5, 4), layout="constrained")
    for key, label, color in (("latency", "dopamine at the platform", "C0"), ("control", "no dopamine", "C1")):
        mean, error = data[key].mean(axis=0), data[key].std(axis=0) / np.sqrt(len(data[key]))
        latency.errorbar(np.arange(len(mean)) + 1, mean, error, color=color, marker=".", lw=1, label=label)
    latency.set(title="Escape latency", xlabel="Trial", ylabel="Latency (s), mean ± SEM of runs", ylim=(0, 15))
    latency.locator_params(axis="x", integer=True)
    latency.legend(frameon=False, loc="lower left", fontsize="small")
    paths.plot(*data["first"].T, color="0.7", lw=1, label="first trial")
    lines = [paths.plot(*each.T, color="C0", lw=1)[0] for each in data["last"]]
    lines[0].set_label("last three")
    paths.legend(frameon=False, ncols=2, loc="lower center", fontsize="small", borderaxespad=0.1)
    field.quiver(*PLACES.T, *data["field"].T, color="C0", angles="xy", pivot="middle", minlength=0)
    env, limits = maze(), (-0.4, SIZE + 0.3)
    for ax, title in ((paths, "Paths of the median run"), (field, "Learned directions, mean of runs")):
        ax.add_patch(Rectangle((0, 0), SIZE, SIZE, fill=False, lw=0.8))
        ax.add_patch(Circle(env.goal, env.goal_radius, color="C2", alpha=0.4))
        ax.plot(*env.starts[0], "ko", ms=5)
        ax.set(title=title, xlabel="x (arena units)", ylabel="y (arena units)", xlim=limits, ylim=limits, aspect=1)
    return fig
