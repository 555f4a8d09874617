"""A perceptron learns AND and OR but not XOR, the delta rule reaches least squares, and capacity is Cover's.

Rosenblatt 1958, Psychol Rev 65:386; Widrow & Hoff 1960; Cover 1965, IEEE Trans Electron Comput 14:326. The logical
functions are judged on their four cases, since the question is what a unit can represent. For capacity, random points
are split into two classes, and a linear program decides whether a plane through the origin parts them. The perceptron
then looks for that plane. It has limited time, and so misses some of those that leave almost no margin.
Its success is checked given 1,000 presentations for each input, and 50 separable sets well below the capacity.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize, stats

import neurosim as ns

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
TABLES = {"AND": [0, 0, 0, 1], "OR": [0, 1, 1, 1], "XOR": [0, 1, 1, 0]}
HIDDEN, AXIS = "XOR, hidden layer", np.linspace(-0.4, 1.4, 120)
LOADS = np.linspace(1, 3, 9)  # points for each input


class Parameters(NamedTuple):
    inputs: int = 20
    sets: int = 100  # of random points, at each load
    presentations: int = 100_000  # of each set


def logic(rng: np.random.Generator) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The share of each function's cases that are right, and the decisions over the plane."""
    learners: dict[str, Any] = {name: ns.learn.Perceptron(presentations=400, random_state=rng) for name in TABLES}
    learners[HIDDEN] = ns.learn.BackpropClassifier([16], eta=0.01, batch=4, presentations=8000, random_state=rng)
    plane, right, decisions = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2), {}, {}
    for name, learner in learners.items():
        table = TABLES.get(name, TABLES["XOR"])
        right[name] = learner.fit(CORNERS, table).score(CORNERS, table)
        decisions[name] = learner.decision_function(plane).reshape(len(AXIS), -1)
    return right, decisions


def delta_rule(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The samples seen, and the weights' distance from least squares as a share of its length.

    A plain `fit` would solve for the weights. With these arguments, the rule takes every step itself.
    """
    x = rng.standard_normal((200, 5)) + 0.5 * rng.standard_normal((200, 1)) + 1
    y = x @ [2, -1, 0.5, 0, 1] + 3 + rng.standard_normal(200)
    best = np.linalg.lstsq(np.column_stack([x, np.ones(200)]), y)[0]
    rule = ns.learn.DeltaRule(presentations=100_001, record_every=10, random_state=rng).fit(x, y)
    path = np.column_stack([rule.path_[:, 0], rule.intercept_path_])
    return rule.path_samples_, np.linalg.norm(path - best, axis=1) / np.linalg.norm(best)


def is_separable(x: np.ndarray, labels: Any) -> bool:
    signed = x * np.where(labels, 1, -1)[:, None]
    margins = optimize.LinearConstraint(signed, lb=1)
    return optimize.milp(np.zeros(x.shape[1]), constraints=margins, bounds=optimize.Bounds()).success


def parted(p: Parameters, points: int, rng: np.random.Generator) -> tuple[bool, bool]:
    """Whether a random set can be parted, and whether the perceptron does it."""
    x, labels = rng.standard_normal((points, p.inputs)), np.arange(points) % 2  # by symmetry, as good as random labels
    unit = ns.learn.Perceptron(fit_intercept=False, anneal=1, presentations=p.presentations, random_state=rng)
    return is_separable(x, labels), unit.fit(x, labels).score(x, labels) == 1


def cover(points: np.ndarray, inputs: int) -> np.ndarray:
    return stats.binom.cdf(inputs - 1, points - 1, 0.5)


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.inputs < 2 or p.sets < 1:
        raise ns.InputError("give at least two inputs and one set")
    rng, points = np.random.default_rng(seed), np.rint(LOADS * p.inputs).astype(int)
    (right, decisions), (seen, distance) = logic(rng), delta_rule(rng)
    separable, found = np.array([[parted(p, count, rng) for _ in range(p.sets)] for count in points]).T
    shares, theory = separable.mean(axis=0), cover(points, p.inputs)
    tails = [stats.binomtest(k, p.sets, chance).pvalue for k, chance in zip(separable.sum(axis=0), theory, strict=True)]
    planes = [is_separable(np.column_stack([CORNERS, np.ones(4)]), table) for table in TABLES.values()]
    checks = [
        ns.Check.close("AND and OR: share of cases right", [right["AND"], right["OR"]], 1, "Rosenblatt 1958"),
        ns.Check.close("AND, OR and XOR: a line parts the cases", planes, [1, 1, 0], "Minsky & Papert 1969"),
        ns.Check.at_most("XOR: share of cases right", right["XOR"], 0.75, "Minsky & Papert 1969"),
        ns.Check.close("XOR with a hidden layer: the same", right[HIDDEN], 1, "Rumelhart, Hinton & Williams 1986"),
        ns.Check.at_most("delta rule: distance from least squares", distance[-1], 0.002, "NumPy's lstsq; our bound"),
        ns.Check.at_least("separable sets against Cover's formula: least p-value", min(tails), 1e-5, "Cover 1965"),
        ns.Check.close("sets parted by the perceptron but not by the program", np.sum(found & ~separable), 0, "logic"),
    ]
    if p.presentations >= 1000 * p.inputs and (roomy := separable[:, LOADS <= 1.5]).sum() >= 50:
        name, share = "share of separable sets that it parts, up to 1.5 points an input", found[:, LOADS <= 1.5].sum()
        checks.append(ns.Check.at_least(name, share / roomy.sum(), 0.9, "our criterion"))
    results = {f"share right, {name}": share for name, share in right.items()}
    results |= {"distance from least squares": distance[-1], "separable at two points for each input": shares[4]}
    data = {"decisions": decisions, "right": right, "seen": seen, "distance": distance, "inputs": p.inputs}
    return ns.Outcome(results, checks, data | {"points": points, "separable": shares, "found": found.mean(axis=0)})


def figure(data: dict[str, Any]) -> Any:
    layout = [list(data["decisions"]), ["delta", "delta", "capacity", "capacity"]]
    fig, axes = plt.subplot_mosaic(layout, figsize=(10, 6), layout="constrained", height_ratios=[3, 4])
    for name, decision in data["decisions"].items():
        axes[name].contourf(AXIS, AXIS, decision, [-np.inf, 0, np.inf], colors=["#deebf7", "#fdd9b5"])
        colours = np.where(TABLES.get(name, TABLES["XOR"]), "C1", "C0")
        axes[name].scatter(CORNERS[:, 0], CORNERS[:, 1], c=colours, s=70, edgecolors="k")
        axes[name].set(xlabel="Input 1", ylabel="Input 2", xticks=[0, 1], yticks=[0, 1], aspect="equal")
        axes[name].set_title(f"{name}: {4 * data['right'][name]:g} of 4", fontsize=11)
    delta, capacity, inputs = axes["delta"], axes["capacity"], data["inputs"]
    records = np.unique(np.geomspace(1, len(data["seen"]) - 1, 200).round().astype(int))
    delta.loglog(data["seen"][records], data["distance"][records], lw=1)
    delta.set(
        xlabel="Samples", ylabel="Relative distance from least squares", title="The delta rule, as its rate falls"
    )
    points = np.arange(data["points"][0], data["points"][-1] + 1)
    capacity.plot(points / inputs, cover(points, inputs), "k", label="Cover's formula")
    capacity.plot(data["points"] / inputs, data["separable"], "o", mfc="none", ms=8, label="linear program")
    capacity.plot(data["points"] / inputs, data["found"], "x", label="perceptron")
    capacity.set(xlabel="Points for each input", ylabel="Share of sets parted", title=f"Capacity of {inputs} inputs")
    capacity.legend(frameon=False)
    for ax in (delta, capacity):
        ax.spines[["top", "right"]].set_visible(False)
    return fig
