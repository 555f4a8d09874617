"""Decide where values live, write kernel source from updates, compile it and cache it."""
