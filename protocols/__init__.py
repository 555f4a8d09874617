"""Experiments. Each file here has typed parameters, a run, checks and a figure."""
