"""The user's spikes, currents and samples; and photographs and gratings to learn from."""

from neurosim.data.digits import mnist
from neurosim.data.images import read_images
from neurosim.data.samples import read_samples
from neurosim.data.signals import read_signal
from neurosim.data.spikes import read_spikes
from neurosim.data.visual import gratings, patches
from neurosim.network.given import Spikes

__all__ = ["Spikes", "gratings", "mnist", "patches", "read_images", "read_samples", "read_signal", "read_spikes"]
