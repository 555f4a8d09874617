"""A Bayesian learner draws sweets from an unknown bag; its predictions are compared with those of one best guess.

Russell & Norvig, Artificial Intelligence: A Modern Approach, on statistical learning. Five kinds of bag hold 0, 25, 50,
75 and 100% lime sweets. The full prediction weighs all kinds by their posterior, MAP trusts the most probable one,
and maximum likelihood ignores the prior. First every sweet is lime. Then bags are drawn from the prior, and each
prediction after the first sweet is scored on the next one, by the squared error of its probability.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

SHARES, PRIOR, LIME = np.array([0, 0.25, 0.5, 0.75, 1]), [0.1, 0.2, 0.4, 0.2, 0.1], 1
AFTER_LIMES = {0: 0.5, 1: 0.65, 2: 0.7308, 3: 0.7961, 10: 0.9730}
METHODS = {"full": "Full prediction", "map": "MAP", "ml": "Maximum likelihood"}


class Parameters(NamedTuple):
    sweets: int = 12  # from each bag; at least 10
    bags: int = 100_000  # at least 2,000


def learner(method: str = "full", **options: Any) -> Any:
    return ns.learn.Bayes(np.column_stack([1 - SHARES, SHARES]), PRIOR, method=method, **options)


def forecasts(method: str, most: int) -> np.ndarray:
    """The probability that the next is lime, shaped (sweets so far, limes among them). Their order does not matter."""
    table = np.full((most + 1, most + 1), np.nan)
    for sweets, limes in zip(*np.tril_indices(most + 1), strict=True):
        table[sweets, limes] = learner(method).fit(np.arange(sweets) < limes).predictive(LIME)[0]
    return table


def run(p: Parameters, seed: int) -> ns.Outcome:
    if not 10 <= p.sweets <= 100 or p.bags < 2000:
        raise ns.InputError("give from 10 to 100 sweets, and at least 2,000 bags, to tell the predictions apart")
    rng, tables = np.random.default_rng(seed), {method: forecasts(method, p.sweets) for method in METHODS}
    is_lime = rng.random((p.bags, p.sweets + 1)) < rng.choice(SHARES, (p.bags, 1), p=PRIOR)
    history = np.arange(p.sweets + 1), is_lime.cumsum(axis=1) - is_lime
    # Before the first sweet, all bags are equally likely to have given the data, so maximum likelihood has no answer.
    errors = {method: (table[history] - is_lime)[:, 1:] ** 2 for method, table in tables.items()}
    posterior = learner(record_every=1).fit([LIME] * (p.sweets + 1)).path_

    after = {method: table.diagonal() for method, table in tables.items()}
    formula = "the sum of prior × share^(n + 1) over that of prior × share^n"
    checks = [
        ns.Check.close(f"P(lime) after {limes} limes", after["full"][limes], expected, formula, within=5e-5)
        for limes, expected in AFTER_LIMES.items()
    ]
    mdl = [learner("mdl").fit([LIME] * limes).predictive(LIME)[0] for limes in range(p.sweets + 1)]
    checks += [
        ns.Check.close(
            "MAP after 2 and 3 limes", after["map"][2:4], [0.75, 1], "the largest prior × share^n", within=1e-12
        ),
        ns.Check.close("maximum likelihood after 1 lime", after["ml"][1], 1, "the largest share"),
        ns.Check.close("MDL's predictions", mdl, after["map"], "with the prior's own code, MDL is MAP"),
    ]
    for method in ("map", "ml"):
        excess = (errors[method] - errors["full"]).mean(axis=1)
        name = f"{METHODS[method]}: error above the full prediction's, in standard errors"
        source = "the posterior mean has the least squared error; the bound is ours"
        checks.append(ns.Check.at_least(name, excess.mean() / excess.std() * p.bags**0.5, 3, source))
    results = {f"P(lime) after {limes} limes": after["full"][limes] for limes in AFTER_LIMES}
    results |= {f"mean squared error, {METHODS[method]}": each.mean() for method, each in errors.items()}
    curves = {method: each.mean(axis=0) for method, each in errors.items()}
    return ns.Outcome(results, checks, {"posterior": posterior, "after": after, "errors": curves})


def figure(data: dict[str, Any]) -> Any:
    fig, (belief, forecast, error) = plt.subplots(1, 3, figsize=(11.5, 3.6), layout="constrained")
    for share, path in zip(SHARES, data["posterior"].T, strict=True):
        belief.plot(path, "o-", ms=3.5, color=plt.get_cmap("viridis")(0.85 * share), label=f"{share:.0%} lime")
    belief.set(xlabel="Limes in a row", ylabel="Posterior probability", title="The five kinds of bag")
    belief.legend(frameon=False, loc="center right")
    for (method, label), style, first in zip(METHODS.items(), ("o-", "s--", "^:"), (0, 0, 1), strict=True):
        sweets = np.arange(first, len(data["posterior"]))
        forecast.plot(sweets, data["after"][method][first:], style, ms=4, label=label)
        error.plot(sweets[sweets > 0], data["errors"][method], style, ms=4)
    forecast.plot(list(AFTER_LIMES), list(AFTER_LIMES.values()), "ko", ms=9, mfc="none", label="Closed form")
    forecast.set(xlabel="Limes in a row", ylabel="Probability that the next is lime", title="Predictions")
    forecast.legend(frameon=False)
    error.set(xlabel="Sweets seen", ylabel="Squared error on the next sweet", title="Bags drawn from the prior")
    for ax in (belief, forecast, error):
        ax.spines[["top", "right"]].set_visible(False)
    return fig
