"""Measures of spike trains.

Each takes a spike recorder, or a pair of arrays `(i, t)`. `start` and `stop` pick a stretch of time;
by default it is all that was recorded, or for arrays, from zero to the last spike.
"""

from neurosim.analysis.measures import correlations, correlogram, cv, fano_factor, intervals, psth, rates

__all__ = ["correlations", "correlogram", "cv", "fano_factor", "intervals", "psth", "rates"]
