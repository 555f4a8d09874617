"""What goes into a fit, and what comes out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurosim.language.models import SynapseModel
from neurosim.units.quantity import split


class Experiment(NamedTuple):
    """Measured changes and their standard errors. `pre` and `post` are as for `apply_rule`, and all four broadcast.

    `label` and `x`, which holds what differs between the conditions, are for the figure.
    """

    pre: Any
    post: Any
    change: Any
    error: Any
    label: str = ""
    x: Any = None


@dataclass(frozen=True, repr=False)
class Fit:
    """The outcome of `fit_rule`."""

    rule: SynapseModel  # with the fitted values as its defaults
    parameters: dict[str, Any]
    errors: dict[str, Any]  # standard errors, from those of the data; infinite where the data do not decide
    correlations: np.ndarray  # between the estimates, in the order of `parameters`
    at_bounds: list[str]
    experiments: list[Experiment]
    predicted: list[Any]  # for each experiment
    misfit: float  # the mean square of (predicted - change) / error
    first_misfit: float  # at the values that the fit started from
    converged: bool

    def __repr__(self) -> str:
        points = sum(np.size(each) for each in self.predicted)
        lines = [
            f"{self.rule}, fitted to {points} points" + ", but NOT CONVERGED" * (not self.converged),
            f"  misfit {self.misfit:.4g}, from {self.first_misfit:.4g}; "
            f"chi-square {self.misfit * points:.4g} with {points - len(self.parameters)} degrees of freedom",
        ]
        for key, value in self.parameters.items():
            known = np.isfinite(split(self.errors[key])[0])
            spread = f" ± {self.errors[key]:.2g}" if known else ", which the data do not determine"
            lines.append(f"  {key} = {value:.4g}{spread}" + ", at its bound" * (key in self.at_bounds))
        if "w_max" in self.rule.parameters and not all(np.isfinite(split(each)[0]) for each in self.errors.values()):
            lines.append("  If the weight reaches its bound, parameters cease to matter: try another w= or w_max=")
        return "\n".join(lines)

    def plot(self, xlabel: str = "Condition", *, ax: Any = None) -> Any:
        """The data with their errors, and the fitted rule's predictions. Returns the axes."""
        from neurosim.plot.changes import measured_and_predicted

        series = [
            (each.label, each.x, each.change, each.error, predicted)
            for each, predicted in zip(self.experiments, self.predicted, strict=True)
        ]
        ax = measured_and_predicted(series, xlabel, ax)
        ax.set_title(f"Misfit {self.misfit:.3g}")
        return ax
