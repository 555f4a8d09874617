"""Figures. Each function draws into `ax`, or into a new figure, and returns the axes."""

from neurosim.plot.activity import raster, traces
from neurosim.plot.weights import weight_evolution, weight_histogram, weight_matrix

__all__ = ["raster", "traces", "weight_evolution", "weight_histogram", "weight_matrix"]
