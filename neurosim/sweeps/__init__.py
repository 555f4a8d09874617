"""Grids of parameters and seeds, on local processes or a cluster."""

from neurosim.sweeps.result import Sweep
from neurosim.sweeps.running import sweep

__all__ = ["Sweep", "sweep"]
