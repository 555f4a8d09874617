"""Measures of spike trains.

Each takes a spike recorder, or arrays as `(i, t)` or `(i, t, number of neurons)`. `start` and `stop`
pick a stretch of time, by default all that was recorded. With arrays, rates and counts need `stop`.
"""

from neurosim.analysis.measures import correlations, correlogram, cv, fano_factor, intervals, psth, rates

__all__ = ["correlations", "correlogram", "cv", "fano_factor", "intervals", "psth", "rates"]
