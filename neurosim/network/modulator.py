"""A signal that reaches all synapses of a projection alike, such as dopamine."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.operation import Phase
from neurosim.errors import InputError, concerning
from neurosim.language.equations import Variable
from neurosim.language.models import NeuronModel
from neurosim.network.population import Population
from neurosim.units import second
from neurosim.units.dimension import DIMENSIONLESS
from neurosim.units.quantity import scalar_in_si

if TYPE_CHECKING:
    from neurosim.network.network import Network


@functools.cache
def _model(decays: bool) -> NeuronModel:
    """Rules read the mean over the step, so that what they integrate is the true area at any `dt`."""
    if not decays:
        return NeuronModel("level : 1\nmean = level : 1 (constant over dt)", name="modulator")
    equations = "dlevel/dt = -level / tau : 1\nmean = level * exprel(-dt / tau) : 1 (constant over dt)"
    return NeuronModel(equations, parameters={"tau": 1 * second}, name="modulator")


class Modulator(Population):
    """One `level`, which decays with `tau` or else holds still.

    Spikes drive it as they would a neuron: `net.connect(cells, dopamine, target="level", w=0.01)`.
    """

    _KIND = "modulator"
    _ROUTINE_PHASE = Phase.RENEW  # before the mean is taken, as with `add`

    def __init__(self, network: Network, name: str, tau: Any) -> None:
        super().__init__(network, name, 1, _model(tau is not None), {} if tau is None else {"tau": tau})
        self._claim(["level"])

    def add(self, amount: float) -> None:
        """Add to the level, from the next step on."""
        if not isinstance(amount, float) or not math.isfinite(amount):
            with concerning(f"{self}.add"):
                amount = scalar_in_si(amount, DIMENSIONLESS)
        if not self._first_values:
            self._remember_first_values()  # `reset` must not give this reward again
        level = self._columns["level"].data
        self._network._memory.take(level)
        if not math.isfinite(total := float(level[0]) + amount):
            raise InputError(f"{self}.add: the level would overflow")
        level[0] = total

    def _can_be_narrow(self, variable: Variable, changes: bool) -> bool:
        return False

    def _check_values(self, key: str, values: Any) -> None:
        if key == "tau" and np.any(values <= 0):
            raise InputError("it must be positive; without a tau, the level holds still")
