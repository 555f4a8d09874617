"""Protocols: experiments in one file each, with typed parameters, a run, checks and a figure."""

from neurosim.protocol.checks import Check, Outcome
from neurosim.protocol.loading import Protocol
from neurosim.protocol.run import Run, load_run
from neurosim.protocol.running import run_protocol

__all__ = ["Check", "Outcome", "Protocol", "Run", "load_run", "run_protocol"]
