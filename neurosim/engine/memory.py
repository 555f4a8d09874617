"""Where a network's arrays are up to date. On a CPU they always are, and there is nothing to do."""

import numpy as np


class Memory:
    """`neurosim.engine.gpu.mirror` has the other kind."""

    on_gpu = False

    def fetch(self, array: np.ndarray) -> None:
        """Python is about to read this array."""

    def take(self, array: np.ndarray | None = None) -> None:
        """Python is about to change this array, or any."""
