"""Parse equations, check their units, and turn them into plain updates. No Numba here."""
