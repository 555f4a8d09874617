"""Spiking networks that learn: your equations, compiled by Numba, checked against Brian2."""

import importlib
from typing import TYPE_CHECKING, Any

from neurosim import units
from neurosim.errors import InputError, NeurosimError, SimulationError, UnitError
from neurosim.language.library import load_model
from neurosim.language.models import NeuronModel, SynapseModel, rate_rule
from neurosim.network.network import Network
from neurosim.network.patterns import (
    AllToAll,
    Distance,
    InDegree,
    Matrix,
    OneToOne,
    OutDegree,
    Pairs,
    Probability,
    TotalNumber,
    Where,
)
from neurosim.network.values import LogNormal, Normal, Signal, Uniform
from neurosim.version import __version__

if TYPE_CHECKING:
    from neurosim import analysis, data, experiments, io, learn, plot, rl, stimuli
    from neurosim.bridge import from_brian2, to_brian2, validate
    from neurosim.io.saving import load
    from neurosim.protocol import Check, Outcome, load_run, run_protocol
    from neurosim.slices import Experiment, apply_rule, fit_rule
    from neurosim.sweeps import sweep

__all__ = [
    "AllToAll",
    "Check",
    "Distance",
    "Experiment",
    "InDegree",
    "InputError",
    "LogNormal",
    "Matrix",
    "Network",
    "NeuronModel",
    "NeurosimError",
    "Normal",
    "OneToOne",
    "OutDegree",
    "Outcome",
    "Pairs",
    "Probability",
    "Signal",
    "SimulationError",
    "SynapseModel",
    "TotalNumber",
    "Uniform",
    "UnitError",
    "Where",
    "__version__",
    "analysis",
    "apply_rule",
    "data",
    "experiments",
    "fit_rule",
    "from_brian2",
    "io",
    "learn",
    "load",
    "load_model",
    "load_run",
    "plot",
    "rate_rule",
    "rl",
    "run_protocol",
    "stimuli",
    "sweep",
    "to_brian2",
    "units",
    "validate",
]

# These wait for their first use, so that a small run does not pay for Matplotlib or Brian2.
_LAZY = {
    "load": "io.saving",
    "from_brian2": "bridge",
    "to_brian2": "bridge",
    "validate": "bridge",
    "Check": "protocol",
    "Outcome": "protocol",
    "load_run": "protocol",
    "run_protocol": "protocol",
    "Experiment": "slices",
    "apply_rule": "slices",
    "fit_rule": "slices",
    "sweep": "sweeps",
}


def __getattr__(name: str) -> Any:
    if name in ("analysis", "data", "experiments", "io", "learn", "plot", "rl", "stimuli"):
        return importlib.import_module(f"neurosim.{name}")
    if name in _LAZY:
        return getattr(importlib.import_module(f"neurosim.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'neurosim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
