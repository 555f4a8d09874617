"""The bridge to Brian2: importing and exporting a network, and checking that both simulators agree."""

from neurosim.bridge.export import to_brian2
from neurosim.bridge.importing import from_brian2
from neurosim.bridge.report import Report
from neurosim.bridge.validation import validate

__all__ = ["Report", "from_brian2", "to_brian2", "validate"]
