"""The bridge to Brian2: exporting a network, and checking that both simulators agree."""

from neurosim.bridge.export import to_brian2
from neurosim.bridge.report import Report
from neurosim.bridge.validation import validate

__all__ = ["Report", "to_brian2", "validate"]
