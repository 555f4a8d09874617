"""The result of comparing a network with Brian2."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from neurosim.bridge.lockstep import TOLERANCES
from neurosim.display import Displayed
from neurosim.units import ms

_HEADLINES = {
    "same": "Brian2 agrees",
    "rounding": "Brian2 agrees until rounding separates the runs",
    "fault": "FAULT: Brian2 disagrees",
    "incomplete": "NOT COMPARED",
}


@dataclass(frozen=True)
class Difference:
    """The two simulators' values of a variable; or, if `variable` is None, whether each spiked."""

    t: Any
    owner: str
    variable: str | None
    element: int
    neurosim: Any
    brian2: Any

    def __str__(self) -> str:
        if self.variable is None:
            simulator = "neurosim" if self.neurosim else "Brian2"
            return f"at {self.t}, neuron {self.element} of {self.owner} fires only in {simulator}"
        values = f"{self.neurosim:.12g} in neurosim and {self.brian2:.12g} in Brian2"
        return f"at {self.t}, {self.owner}.{self.variable}[{self.element}] is {values}"


@dataclass(frozen=True)
class Statistic:
    name: str
    neurosim: Any
    brian2: Any
    allowed: Any

    @property
    def ok(self) -> bool:
        return bool(abs(self.neurosim - self.brian2) <= self.allowed)

    def __str__(self) -> str:
        values = f"{self.neurosim:.4g} and {self.brian2:.4g}, which may differ by {self.allowed:.2g}"
        return f"{self.name}: {values}{'' if self.ok else '  <- too far apart'}"


@dataclass
class Report(Displayed):
    """What `validate` found. Print it, or plot it.

    Attributes:
        verdict: "same"; "rounding", if the runs part as chaos or a tie at threshold makes them;
            "fault"; or "incomplete", if something could not be compared.
        errors: For each variable, times and the largest error then, relative to its largest magnitude.
        spikes: For each population, (neurons, times) in neurosim and in Brian2.
        statistics: Rates and means after a divergence by rounding.
    """

    duration: Any
    tolerance: float = TOLERANCES["float64"]
    verdict: Literal["same", "rounding", "fault", "incomplete"] = "incomplete"
    reason: str = ""
    first_difference: Difference | None = None
    errors: dict[str, tuple[Any, np.ndarray]] = field(default_factory=dict)
    spikes: dict[str, tuple[tuple[np.ndarray, Any], tuple[np.ndarray, Any]]] = field(default_factory=dict)
    statistics: list[Statistic] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.verdict in ("same", "rounding")

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{_HEADLINES[self.verdict]} ({self.duration}): {self.reason or '; '.join(self.not_compared)}"]
        if self.first_difference:
            lines.append(f"first difference: {self.first_difference}")
        lines += [
            f"{key}: {len(ours[0])} spikes, {len(theirs[0])} in Brian2" for key, (ours, theirs) in self.spikes.items()
        ]
        lines += [f"{key}: largest relative error {errors.max():.1e}" for key, (_, errors) in self.errors.items()]
        return "\n  ".join([*lines, *map(str, self.statistics), *(f"note: {each}" for each in self.notes)])

    def plot(self) -> Any:
        """A figure of both simulators' spikes, above each variable's error."""
        import matplotlib.pyplot as plt

        figure, (raster, drift) = plt.subplots(2, sharex=True, figsize=(7.5, 5.5), layout="constrained")
        offset = 0
        for ours, theirs in self.spikes.values():
            raster.plot(
                theirs[1] / ms, theirs[0] + offset, "o", ms=3.5, mfc="none", mew=0.5, color="C1", rasterized=True
            )
            raster.plot(ours[1] / ms, ours[0] + offset, ".", ms=2, color="black", rasterized=True)
            offset += max(ours[0].max(initial=0), theirs[0].max(initial=0)) + 1
        raster.set(ylabel="Neuron (populations stacked)", title=_HEADLINES[self.verdict])
        for key, (times, errors) in self.errors.items():
            drift.semilogy(times / ms, np.maximum(errors, 1e-17), linewidth=0.8, label=key.replace("$", r"\$"))
        drift.axhline(self.tolerance, color="black", linestyle="--", linewidth=0.8, label="tolerance")
        drift.set(xlabel="Time (ms)", ylabel="Error / largest magnitude")
        outside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        drift.legend(**outside)
        if self.spikes:
            raster.legend(raster.lines[:2], ["Brian2", "neurosim"], markerscale=2, **outside)
        return figure
