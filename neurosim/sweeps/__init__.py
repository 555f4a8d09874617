"""Grids of parameters and seeds, on local processes or a cluster."""
