"""The `neurosim` command."""

from neurosim.cli.arguments import main

__all__ = ["main"]
