"""A backpropagation network reads digits; convolution copes with shifts, and recurrence with a task of memory.

Rumelhart, Hinton & Williams 1986, Nature 323:533; LeCun et al. 1989, Neural Comput 1:541; Elman 1990, Cogn Sci 14:179.
The digits are scikit-learn's, by Alpaydin and Kaynak, in five splits that hold out a fifth each. For the second task,
each digit lies at one random place in a larger frame. In the third, each pulse of a sequence flips a switch, whose last
position is asked. Most training sequences have few pulses; the tests are new ones, with a pulse in half of the steps.
There each network has up to five starts, and its accuracy in training picks one. The dense network sees all steps at
once, and has more weights than its rival, as in the second task.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, train_test_split

import neurosim as ns

SPLITS, SIDE, STARTS = 5, 8, 5


class Parameters(NamedTuple):
    frame: int = 16  # the side of the shifted images
    steps: int = 24  # of a sequence
    sequences: int = 20_000  # for training


def shifted(images: np.ndarray, frame: int, rng: np.random.Generator) -> np.ndarray:
    framed = np.zeros((len(images), frame, frame))
    for each, image, (top, left) in zip(
        framed, images, rng.integers(frame - SIDE + 1, size=(len(images), 2)), strict=True
    ):
        each[top : top + SIDE, left : left + SIDE] = image
    return framed


def pulses(chances: np.ndarray, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sequences shaped (sequences, steps, 1), and where each leaves the switch."""
    sequences = rng.random((len(chances), steps, 1)) < chances[:, None, None]
    return sequences, sequences.sum(axis=(1, 2)) % 2


def held_out(hidden: Any, split: Any, rng: np.random.Generator, starts: int = 1, **options: Any) -> dict[str, Any]:
    """The accuracy on the tests, and the number of weights, of the start that does best on the training samples."""
    training, tests, training_labels, test_labels = split
    tried = []
    for _ in range(starts):
        learner = ns.learn.BackpropClassifier(hidden, random_state=rng, **options).fit(training, training_labels)
        tried.append((learner.score(training, training_labels), learner))
        if tried[-1][0] == 1:
            break
    best = max(tried, key=lambda each: each[0])[1]
    weights = sum(each.size for layer in best.network_.layers for each in layer)
    return {"accuracy": best.score(tests, test_labels), "weights": weights}


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.frame < SIDE or p.steps < 16 or p.sequences < 5000:
        raise ns.InputError(f"give a frame of at least {SIDE} pixels, 16 steps or more, and 5,000 sequences or more")
    rng, digits = np.random.default_rng(seed), load_digits()
    x, y, state = digits.data / 16, digits.target, np.random.RandomState(rng.integers(2**32))
    accuracies = []
    for train, test in StratifiedKFold(SPLITS, shuffle=True, random_state=state).split(x, y):
        split = x[train], x[test], y[train], y[test]
        accuracies.append(held_out([256], split, rng, eta=0.01, anneal=0.01, standardize=False)["accuracy"])

    images = shifted(digits.images, p.frame, rng)
    split = train_test_split(images, y, test_size=0.2, stratify=y, random_state=state)
    rivals: dict[str, Any] = {"dense": [256], "convolutional": [ns.learn.Convolution(32, 5, pool=p.frame)]}
    shifts = {name: held_out(hidden, split, rng, presentations=60_000) for name, hidden in rivals.items()}

    training, positions = pulses(0.6 * rng.random(p.sequences) ** 3, p.steps, rng)
    tests, answers = pulses(np.full(2000, 0.5), p.steps, rng)
    known = {sequence.tobytes() for sequence in training}
    is_new = [sequence.tobytes() not in known for sequence in tests]
    tests, answers = tests[is_new], answers[is_new]
    rivals = {"dense": [128, 128], "recurrent": [ns.learn.Recurrent(48, "relu")]}
    split = training, tests, positions, answers
    memory = {name: held_out(hidden, split, rng, STARTS, presentations=300_000) for name, hidden in rivals.items()}

    ours, gain = "our own criterion", shifts["convolutional"]["accuracy"] - shifts["dense"]["accuracy"]
    checks = [ns.Check.at_least("digits: held-out accuracy, mean of five splits", np.mean(accuracies), 0.97, ours)]
    if p.frame >= 14:  # in a smaller one, the dense network sees every place often enough
        source = "LeCun et al. 1989; our bound"
        checks.append(ns.Check.at_least("shifted digits: accuracy gained by convolution", gain, 0.15, source))
    recurrent, dense = memory["recurrent"]["accuracy"], memory["dense"]["accuracy"]
    checks.append(ns.Check.at_least("memory: accuracy of the recurrent network", recurrent, 0.95, ours))
    if p.steps >= 24:  # of shorter sequences, it learns a part
        checks.append(ns.Check.at_most("memory: accuracy of the dense one", dense, 0.6, "chance is 0.5"))
    results = {"digits, dense": np.mean(accuracies)}
    for task, found in (("shifted digits", shifts), ("memory", memory)):
        results |= {f"{task}, {name}": each["accuracy"] for name, each in found.items()}
    data = {"digits": np.array(accuracies), "shifts": shifts, "memory": memory}
    shown = np.concatenate([np.flatnonzero(answers == position)[:4] for position in (0, 1)])
    data |= {"plain": digits.images[:8], "shifted": images[:8], "pulses": tests[shown, :, 0], "answers": answers[shown]}
    return ns.Outcome(results, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (examples, scores) = plt.subplots(2, 3, figsize=(11, 5.6), layout="constrained", height_ratios=[2, 3])
    for ax, key, title in zip(examples, ("plain", "shifted"), ("Digits", "Shifted digits"), strict=False):
        tiles = np.pad(data[key], ((0, 0), (0, 1), (0, 1)), constant_values=np.nan)
        sheet = np.block([list(tiles[:4]), list(tiles[4:])])[:-1, :-1]
        ax.imshow(sheet, cmap=plt.get_cmap("gray").with_extremes(bad="w"))
        ax.set(title=title, xticks=[], yticks=[], frame_on=False)
    examples[2].eventplot([np.flatnonzero(row) + 1 for row in data["pulses"]], linelengths=0.7, color="k")
    examples[2].set_yticks(range(8), ["on" if each else "off" for each in data["answers"]])
    examples[2].set(title="Pulses that flip a switch", xlabel="Step", ylabel="Last position")

    scores[0].plot(np.arange(SPLITS) + 1, 100 * data["digits"], "o", label="dense")
    scores[0].axhline(100 * data["digits"].mean(), label="mean")
    scores[0].axhline(97, color="k", ls="--", lw=1, label="bound on the mean")
    scores[0].set(xlabel="Split", ylabel="Held-out accuracy (%)", xticks=np.arange(SPLITS) + 1, ylim=(93, 100.2))
    scores[0].legend(frameon=False, loc="lower right")
    for ax, key, chance in zip(scores[1:], ("shifts", "memory"), (10, 50), strict=True):
        names = [f"{name}\n{each['weights']:,} weights" for name, each in data[key].items()]
        bars = ax.bar(names, [100 * each["accuracy"] for each in data[key].values()], 0.55, color=["C0", "C1"])
        ax.bar_label(bars, fmt="%.1f", padding=2)
        ax.axhline(chance, color="k", ls=":", lw=1)
        ax.text(0.5, chance + 2, "chance", ha="center")
        ax.set(ylabel="Held-out accuracy (%)", ylim=(0, 108))
    for ax in (examples[2], *scores):
        ax.spines[["top", "right"]].set_visible(False)
    return fig
