"""The likelihood decoder of a spiking population nears the Cramér-Rao bound, and a prior helps in short windows.

Seung & Sompolinsky 1993, PNAS 90:10749; Georgopoulos, Schwartz & Kettner 1986, Science 233:1416. Poisson cells with
bell-shaped tuning see a direction, which each trial draws from a prior. Their spikes are counted in ever longer
windows. The decoders know the tuning curves; one more must measure them, in trials of its own. Errors are root mean
squares. The bound holds for unbiased estimates, so MAP, which leans towards the prior, can lie below it.
It is reached only with many spikes, so a weak population gets longer windows, up to 2 s. A check is left out where its
theory does not apply: if those are still too short, if the cells leave gaps, or if the prior adds little.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

import neurosim as ns
from neurosim.units import Hz, ms

GRID = np.linspace(-np.pi, np.pi, 720, endpoint=False)  # the directions that a decoder can name
WINDOWS, USUAL = [2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000] * ms, 7  # all after the usual ones only if needed
SPACING = 6  # degrees between the directions of the training trials
TRAINING = np.repeat(GRID[:: 2 * SPACING], 100)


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


def spike_counts(p: Parameters, directions: np.ndarray, windows: Any, seed: int) -> np.ndarray:
    """Shaped (windows, trials, cells). Each trial has cells of its own, so that all run at once."""
    # A cell fires at most once in a step, so long steps would make its counts more regular than Poisson's.
    net = ns.Network(dt=0.2 * ms / np.ceil((p.peak + p.baseline) / (100 * Hz)), seed=seed)
    spikes = net.record_spikes(net.poisson(len(directions) * p.cells, rate=rates(p, directions).ravel()))
    counts = []
    for window in windows:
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


def is_long_enough(p: Parameters, window: Any) -> bool:
    """Whether errors are small, and the chance of taking a direction for its opposite is below exp(-20)."""
    roots = np.sqrt(rates(p, GRID) * window)
    bhattacharyya = np.sum((roots - np.roll(roots, len(GRID) // 2, axis=0)) ** 2, axis=1) / 2
    return bool(bhattacharyya.min() >= 20 and vector_information(p, GRID).min() * window >= np.radians(8) ** -2)


def checks_for(p: Parameters, errors: dict[str, Any], bound: np.ndarray, longest: Any) -> list[ns.Check]:
    checks, gain, noise = [], errors["MAP"] / errors["likelihood"], 4 / np.sqrt(2 * p.trials)
    normal_gain = (1 + p.prior_sharpness * np.radians(bound) ** 2) ** -0.5  # if prior and likelihood were Gaussian
    if p.prior_sharpness >= 2 and (most := max(0.7, normal_gain[0] + noise)) < 0.95:
        name = "shortest window: MAP's error over the likelihood's"
        checks.append(ns.Check.at_most(name, gain[0], most, "the precisions of prior and data add; the bound is ours"))
    information = fisher_information(p, GRID)
    if not is_long_enough(p, longest) or information.min() < 0.8 * information.max() or bound[-1] < 0.7:
        return checks  # the last, since the grid of directions then limits the decoders
    ratios, rel = {name: each[-1] / bound[-1] for name, each in errors.items()}, 0.035 + noise
    vector = np.sqrt(np.mean(information / vector_information(p, GRID)))
    measured = np.hypot(1, SPACING / 12**0.5 / bound[-1]) * (1.1 + p.cells / 400 + noise)
    first_order, coarse = "its variance, to first order in the noise", "our allowance for few and coarse measurements"
    return [
        ns.Check.close(
            "longest window: likelihood's error over the bound", ratios["likelihood"], 1, "Cramér-Rao", rel=rel
        ),
        ns.Check.at_most("the same with measured tuning", ratios["likelihood, measured tuning"], measured, coarse),
        ns.Check.close("the same for the population vector", ratios["population vector"], vector, first_order, rel=rel),
        *checks,
        ns.Check.close(
            "longest window: MAP's over the likelihood's", gain[-1], normal_gain[-1], "precisions add", rel=noise
        ),
    ]


def error(estimates: np.ndarray, directions: np.ndarray, rng: np.random.Generator) -> float:
    """In degrees. Where a decoder has no answer, it must guess."""
    estimates = np.where(np.isnan(estimates), rng.choice(GRID, len(estimates)), estimates)
    return np.sqrt(np.mean(np.angle(np.exp(1j * (estimates - directions)), deg=True) ** 2))


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.cells < 3 or p.trials < 200 or min(p.peak / Hz, p.baseline / Hz, p.sharpness) <= 0 or p.prior_sharpness < 0:
        raise ns.InputError(
            "give three or more cells, 200 trials, positive rates and tuning, and no negative sharpness"
        )
    rng = np.random.default_rng(seed)
    prior = np.exp(p.prior_sharpness * (np.cos(GRID) - 1))
    prior /= prior.sum()
    directions = rng.vonmises(0, p.prior_sharpness, p.trials)
    windows = WINDOWS[: USUAL + sum(not is_long_enough(p, window) for window in WINDOWS[USUAL - 1 :])]
    tests, training = np.split(spike_counts(p, np.append(directions, TRAINING), windows, seed), [p.trials], axis=1)

    errors: dict[str, Any] = {}
    for window, counts, examples in zip(windows, tests, training, strict=True):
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
    bound = np.degrees(np.sqrt(np.mean(1 / (fisher_information(p, directions) / Hz)) / (windows * Hz)))

    results = {f"error over the bound, {name}": each[-1] / bound[-1] for name, each in errors.items()}
    results["MAP's error over the likelihood's, shortest window"] = errors["MAP"][0] / errors["likelihood"][0]
    data = {"errors": errors, "bound": bound, "rates": rates(p, GRID), "prior": prior, "direction": directions[0]}
    for name, belief in (("likelihood", None), ("posterior", prior)):
        decoder = ns.learn.PoissonDecoder.from_tuning(GRID, rates(p, GRID), WINDOWS[2], belief)
        data[name] = decoder.predict_proba(tests[2, :1])[0]
    return ns.Outcome(results, checks_for(p, errors, bound, windows[-1]), data | {"windows": windows})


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
        course.loglog(data["windows"] / ms, errors, "o-", ms=4, label=name)
    course.loglog(data["windows"] / ms, data["bound"], "k--", label="Cramér-Rao bound")
    course.set(xlabel="Window (ms)", ylabel="Error (°)", title="All trials")
    course.xaxis.set_major_formatter("{x:g}")
    course.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    course.yaxis.set_major_formatter("{x:g}")
    for ax in (trial, course):
        ax.legend(frameon=False, fontsize=9)
    for ax in (tuning, trial, course):
        ax.spines[["top", "right"]].set_visible(False)
    return fig
