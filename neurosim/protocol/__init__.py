"""Protocols: experiments in one file each, with typed parameters, a run, checks and a figure."""

from neurosim.protocol.checks import Check
from neurosim.protocol.loading import Protocol
from neurosim.protocol.running import Outcome, Run, run_protocol

__all__ = ["Check", "Outcome", "Protocol", "Run", "run_protocol"]
