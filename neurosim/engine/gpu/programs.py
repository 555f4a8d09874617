"""The program of each of the GPU's blocks. `neurosim.compiler.cuda` describes them."""

from collections.abc import Sequence

import numpy as np

from neurosim.engine.gpu.layout import Layout
from neurosim.primitives import END


class Programs:
    """Places the records once for a layout, so that new arguments cost little.

    Args:
        lengths: Of the record of each slot.
        lockstep: The threads that share an itinerary.
    """

    def __init__(self, layout: Layout, lengths: Sequence[int], lockstep: int) -> None:
        warps = -(-layout.block // lockstep)
        takes_part = np.zeros((len(lengths), warps, layout.blocks), bool)
        for row, (_, threads, _) in zip(takes_part, layout.slots, strict=True):
            row.flat[threads.start // lockstep : -(-threads.stop // lockstep)] = True
        turns = np.cumsum(takes_part, axis=0, dtype=np.int32)
        held = takes_part.any(axis=1) * np.array(lengths)[:, None]  # the words that each block has of each record
        ends = warps * (turns.max() + 1) + np.cumsum(held, axis=0)
        self._table, places = np.full((layout.blocks, ends.max()), END), ends - held
        slots, warp, blocks = takes_part.nonzero()
        self._table[blocks, (turns[takes_part] - 1) * warps + warp] = places[slots, blocks]

        slots, blocks, word = (np.arange(max(lengths)) < held[..., None]).nonzero()
        self._places = blocks * self._table.shape[1] + places[slots, blocks] + word
        self._sources = (np.cumsum(lengths) - lengths)[slots] + word

    def holding(self, records: Sequence[list[int]]) -> np.ndarray:
        """A row for each block."""
        self._table.ravel()[self._places] = np.concatenate(records)[self._sources]
        return self._table
