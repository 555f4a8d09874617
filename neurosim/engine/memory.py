"""Where a network's arrays are up to date. On a CPU they always are, and there is nothing to do."""

import numpy as np

from neurosim.engine.operation import Operation


class Memory:
    """`neurosim.engine.gpu.mirror` has the other kind."""

    on_gpu = False

    def fetch(self, array: np.ndarray) -> None:
        """Python is about to read this array."""

    def take(self, array: np.ndarray | None = None) -> None:
        """Python is about to change this array, or any."""

    def run_once(self, operation: Operation, work: float) -> None:
        """Call a fixed kernel outside the time loop, and leave its results in its arrays. It has `work` elements."""
        operation.bind()
        operation(0)
