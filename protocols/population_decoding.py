"""The likelihood decoder of a spiking population nears the Cramér-Rao bound, and a prior helps in short windows.

Seung & Sompolinsky 1993, PNAS 90:10749; Georgopoulos, Schwartz & Kettner 1986, Science 233:1416. Poisson cells with
bell-shaped tuning see a direction, which each trial draws from a prior. Their spikes are counted in ever longer
windows. The decoders know the tuning curves; one more must measure them, in trials of its own. Errors are root mean
squares. The bound holds for unbiased estimates, so MAP, which leans towards the prior, can lie below it.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, ms

GRID = np.linspace(-np.pi, np.pi, 720, endpoint=False)  # the directions that a decoder can name
WINDOWS = [2, 5, 10, 20, 50, 100, 200] * ms
TRAINING = np.repeat(GRID[::12], 100)


class Parameters(NamedTuple):
    cells: int = 32
    peak: Any = 50 * Hz  # above the baseline
    baseline: Any = 5 * Hz
    sharpness: float = 4.0  # of the tuning, as a von Mises concentration
    prior_sharpness: float = 3.0
    trials: int = 4000


def preferred(p: Parameters) -> np.ndarray:
    return np.linspace(-np.pi, np.pi, p.cells, endpoint=False)


def rates(p: Parameters, directions: np.ndarray) -> Any:
    return p.baseline + p.peak * np.exp(p.sharpness * (np.cos(directions[:, None] - preferred(p)) - 1))


def spike_counts(p: Parameters, directions: np.ndarray, seed: int) -> np.ndarray:
    """Shaped (windows, trials, cells). Each trial has cells of its own, so that all run at once."""
    net = ns.Network(dt=0.2 * ms, seed=seed)
    spikes = net.record_spikes(net.poisson(len(directions) * p.cells, rate=rates(p, directions).ravel()))
    counts = []
    for window in WINDOWS:
        net.run(window - net.t)
        counts.append(spikes.take_counts().reshape(-1, p.cells))
    return np.cumsum(counts, axis=0)


def fisher_information(p: Parameters, directions: np.ndarray) -> Any:
    """For each unit of time: the sum over cells of the tuning's squared slope over its rate."""
    rate = rates(p, directions)
    slope = (rate - p.baseline) * p.sharpness * np.sin(directions[:, None] - preferred(p))
    return (slope**2 / rate).sum(axis=1)


def vector_information(p: Parameters, directions: np.ndarray) -> Any:
    """The population vector's counterpart: its squared mean length over its variance across that direction."""
    rate, gaps = rates(p, directions), directions[:, None] - preferred(p)
    return (rate * np.cos(gaps)).sum(axis=1) ** 2 / (rate * np.sin(gaps) ** 2).sum(axis=1)


def error(estimates: np.ndarray, directions: np.ndarray, rng: np.random.Generator) -> float:
    """In degrees. Where a decoder has no answer, it must guess."""
    estimates = np.where(np.isnan(estimates), rng.choice(GRID, len(estimates)), estimates)
    return np.sqrt(np.mean(np.angle(np.exp(1j * (estimates - directions)), deg=True) ** 2))


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.cells < 3 or p.trials < 1 or min(p.peak / Hz, p.baseline / Hz, p.sharpness) <= 0 or p.prior_sharpness < 0:
        raise ns.InputError("give three or more cells, a trial, positive rates and tuning, and no negative sharpness")
    rng = np.random.default_rng(seed)
    prior = np.exp(p.prior_sharpness * (np.cos(GRID) - 1))
    prior /= prior.sum()
    directions = rng.vonmises(0, p.prior_sharpness, p.trials)
    tests, training = np.split(spike_counts(p, np.append(directions, TRAINING), seed), [p.trials], axis=1)

    errors: dict[str, Any] = {}
    for window, counts, examples in zip(WINDOWS, tests, training, strict=True):
        decoders: dict[str, Any] = {
            "likelihood": ns.learn.PoissonDecoder.from_tuning(GRID, rates(p, GRID), window),
            "MAP": ns.learn.PoissonDecoder.from_tuning(GRID, rates(p, GRID), window, prior),
            "likelihood, measured tuning": ns.learn.PoissonDecoder().fit(examples, TRAINING),
            "population vector": ns.learn.PopulationVector.from_preferred(preferred(p)),
        }
        for name, decoder in decoders.items():
            # Without a spike or a prior, all directions tie, and always naming the first would be worse than a guess.
            estimates = np.where(counts.any(axis=1) | (name == "MAP"), decoder.predict(counts), np.nan)
            errors[name] = np.append(errors.get(name, []), error(estimates, directions, rng))
    bound = np.degrees(np.sqrt(np.mean(1 / (fisher_information(p, directions) / Hz)) / (WINDOWS * Hz)))

    ratios = {name: each[-1] / bound[-1] for name, each in errors.items()}
    gain, ours = errors["MAP"] / errors["likelihood"], "our own criterion"
    vector = np.sqrt(np.mean(fisher_information(p, GRID) / vector_information(p, GRID)))
    source = "its variance, to first order in the noise"
    checks = [
        ns.Check.close(
            "longest window: likelihood's error over the bound", ratios["likelihood"], 1, "Cramér-Rao", rel=0.08
        ),
        ns.Check.at_most("the same with measured tuning", ratios["likelihood, measured tuning"], 1.3, ours),
        ns.Check.close("the same for the population vector", ratios["population vector"], vector, source, rel=0.08),
        ns.Check.at_most("two shortest windows: MAP's error over the likelihood's", gain[:2], 0.7, ours),
        ns.Check.close("longest window: the same", gain[-1], 1, "the data outweigh any prior", rel=0.03),
    ]
    results = {f"error over the bound, {name}": ratio for name, ratio in ratios.items()}
    results["MAP's error over the likelihood's, shortest window"] = gain[0]
    data = {"errors": errors, "bound": bound, "rates": rates(p, GRID), "prior": prior, "direction": directions[0]}
    for name, belief in (("likelihood", None), ("posterior", prior)):
        decoder = ns.learn.PoissonDecoder.from_tuning(GRID, rates(p, GRID), WINDOWS[2], belief)
        data[name] = decoder.predict_proba(tests[2, :1])[0]
    return ns.Outcome(results, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (tuning, trial, course) = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained", width_ratios=[3, 3, 4])
    degrees = np.degrees(GRID)
    tuning.plot(degrees, data["rates"] / Hz, color="0.75", lw=0.7)
    tuning.plot(degrees, data["rates"][:, data["rates"].shape[1] // 2] / Hz, color="k")
    tuning.set(ylabel="Rate (Hz)", title="Tuning curves", ylim=(0, None))
    for name, colour in (("prior", "0.6"), ("likelihood", "C0"), ("posterior", "C1")):
        trial.plot(degrees, data[name] / (degrees[1] - degrees[0]), color=colour, label=name)
    trial.axvline(np.degrees(data["direction"]), color="k", ls=":", label="stimulus")
    trial.set(ylabel="Probability density (per degree)", title=f"One trial, after {WINDOWS[2] / ms:g} ms")
    for ax in (tuning, trial):
        ax.set(xlabel="Direction (°)", xlim=(-180, 180), xticks=range(-180, 181, 90))
    for name, errors in data["errors"].items():
        course.loglog(WINDOWS / ms, errors, "o-", ms=4, label=name)
    course.loglog(WINDOWS / ms, data["bound"], "k--", label="Cramér-Rao bound")
    course.set(xlabel="Window (ms)", ylabel="Error (°)", title="All trials")
    course.xaxis.set_major_formatter("{x:g}")
    course.set_yticks([5, 10, 20, 50, 100], ["5", "10", "20", "50", "100"])
    for ax in (trial, course):
        ax.legend(frameon=False, fontsize=9)
    for ax in (tuning, trial, course):
        ax.spines[["top", "right"]].set_visible(False)
    return fig
