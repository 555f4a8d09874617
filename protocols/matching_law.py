"""With baited rewards, the share of choices comes to match the share of income.

Herrnstein 1961, J Exp Anal Behav 4:267; Loewenstein & Seung 2006, PNAS 103:15224. Two targets are baited at
different rates, and a bait waits until it is taken. A softmax actor follows the covariance of reward and choice,
which vanishes only where both targets pay equally for a visit. In the control, rewards are shuffled between the
choices: each is that of a target picked by a coin.
"""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns

SHARES = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])  # of all baiting, on the first target
BLOCKS = 50


class Parameters(NamedTuple):
    baiting: float = 0.3  # the sum of the two probabilities
    alpha: float = 2e-4
    choices: int = 100_000
    seeds: int = 6


def choose(p: Parameters, env: Any, seed: int) -> np.ndarray:
    """For each block, the number of choices of the first target, the income from it, and all income."""
    agent = ns.rl.PolicyGradient(env, alpha=p.alpha, critic_alpha=0.002, gamma=0, horizon=1, seed=seed)
    history = agent.train(steps=p.choices // BLOCKS * BLOCKS, record=True)
    first, rewards = history.actions == 0, history.rewards
    return np.reshape([first, first * rewards, rewards], (3, BLOCKS, -1)).mean(axis=2)


def shuffled(env: Any) -> Any:
    mixed = [[(chance / 2, *rest) for chance, *rest in both[0] + both[1]] for both in env.P.values()]
    return ns.rl.FiniteMDP([[outcomes] * 2 for outcomes in mixed], start=env.start, observations=[0] * len(mixed))


def run(p: Parameters, seed: int) -> ns.Outcome:
    if p.seeds < 1 or p.choices < 100 * BLOCKS or not 0 < p.baiting <= 1:
        raise ns.InputError(f"give at least one seed and {100 * BLOCKS} choices, and a baiting above 0 and up to 1")
    seeds = np.random.SeedSequence(seed).generate_state(len(SHARES) * p.seeds).reshape(len(SHARES), -1)
    rates = p.baiting * np.column_stack([SHARES, 1 - SHARES])
    tasks = [ns.rl.BaitedChoice(each) for each in rates]
    learned, control = (
        np.array([[choose(p, env, each) for each in own] for env, own in zip(envs, seeds, strict=True)])
        for envs in (tasks, map(shuffled, tasks))
    )
    choices, first_income, income = np.moveaxis(learned[..., BLOCKS // 2 :].mean(axis=-1), -1, 0)
    income_share, control_choices = first_income / income, control[:, :, 0, BLOCKS // 2 :].mean(axis=-1)

    # A target that is chosen with probability c pays λ / (λ + c (1 - λ)) for a visit.
    odds = rates / (1 - rates)
    theory = odds[:, 0] / odds.sum(axis=1)
    gap = np.abs(choices - income_share).max()
    slope = np.polyfit(income_share.ravel(), choices.ravel(), 1)[0]
    control_slope = np.polyfit(theory, control_choices.mean(axis=1), 1)[0]
    law, ours = "Herrnstein's matching law", "; the tolerance is ours"
    checks = [
        ns.Check.at_most("largest gap between the shares of choices and of income", gap, 0.025, law + ours),
        ns.Check.close("slope of choices against income", slope, 1, law + ours, within=0.03),
        ns.Check.close("share of choices", choices.mean(axis=1), theory, "derived: equal pay" + ours, within=0.02),
        ns.Check.close("control: slope against that share", control_slope, 0, "no learning" + ours, within=0.25),
    ]
    data = {"choices": choices, "income": income_share, "control": control_choices, "theory": theory}
    data |= {"course": learned[:, :, 0].mean(axis=1), "trials": (np.arange(BLOCKS) + 0.5) * (p.choices // BLOCKS)}
    return ns.Outcome({"slope": slope, "control slope": control_slope}, checks, data)


def figure(data: dict[str, Any]) -> Any:
    fig, (course, law, control) = plt.subplots(1, 3, sharey=True, figsize=(11, 3.8), layout="constrained")
    for k, colour in enumerate(plt.colormaps["viridis"](SHARES)):
        course.plot(data["trials"] / 1000, data["course"][k], color=colour)
        line = course.axhline(data["theory"][k], color="k", ls="--", lw=0.8)
        law.plot(data["income"][k], data["choices"][k], "o", ms=5, color=colour, alpha=0.6)
        control.plot(np.full(data["control"].shape[1], SHARES[k]), data["control"][k], "o", ms=5, color=colour)
    course.legend([line], ["equal pay for a visit"], frameon=False, loc="upper right", borderpad=0, borderaxespad=0.1)
    course.set(xlabel="Choices (thousands)", ylabel="Share of choices of target 1", title="Learning", ylim=(0, 1))
    law.plot([0, 1], [0, 1], "k-", lw=0.8, label="matching", zorder=0)
    law.legend(frameon=False)
    law.set(xlabel="Share of income from target 1", title="Second half of each run", xlim=(0, 1))
    control.set(xlabel="Share of baiting on target 1", title="Control: shuffled reward", xlim=(0, 1))
    for ax in fig.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return fig
