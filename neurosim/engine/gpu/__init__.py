"""The time loop on an NVIDIA GPU."""
