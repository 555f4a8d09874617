"""Spikes as bare arrays, within a stretch of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.errors import InputError, concerning
from neurosim.network.arguments import MAX_ELEMENTS, indices_below, whole_number
from neurosim.network.recorders import SpikeRecorder
from neurosim.units.dimension import TIME
from neurosim.units.quantity import in_si, join, scalar_in_si

# Spikes lie on the grid of steps, and so on the edges of bins. Moving them this much later (in
# seconds) lets the edge's side be decided by the rule, and not by rounding.
NUDGE = 1e-9


@dataclass(frozen=True)
class Trains:
    """Spikes in time order, in seconds."""

    i: np.ndarray
    t: np.ndarray
    size: int
    start: float
    stop: float

    @classmethod
    def of(cls, spikes: Any, start: Any = None, stop: Any = None, *, needs_stop: bool = False) -> "Trains":
        """`needs_stop` is for measures that depend on how long the silence after the last spike was."""
        if isinstance(spikes, SpikeRecorder):
            i, t, size = spikes.i, spikes.t.magnitude, len(spikes.source)
            first, last = bounds = float(spikes.start.magnitude), float(spikes.stop.magnitude)
        elif isinstance(spikes, tuple | list) and len(spikes) in (2, 3):
            with concerning("spikes"):
                limit = whole_number(spikes[2], "the size") if len(spikes) == 3 else MAX_ELEMENTS
                i, t = indices_below(spikes[0], limit, "i"), np.atleast_1d(in_si(spikes[1], TIME))
                if i.shape != t.shape:
                    raise InputError(f"i has the shape {i.shape} and t has {t.shape}; they must match")
                if needs_stop and stop is None:
                    raise InputError("arrays do not say when the recording ended, so give stop=")
            order = np.argsort(t, kind="stable")
            i, t, size = i[order], t[order], limit if len(spikes) == 3 else int(i.max(initial=-1)) + 1
            first, last = t.min(initial=0), t.max(initial=0) + 2 * NUDGE
            bounds = -np.inf, np.inf
        else:
            raise InputError(f"expected a spike recorder or arrays (i, t), got {spikes!r:.80}")
        first = first if start is None else seconds(start, "start")
        last = last if stop is None else seconds(stop, "stop")
        if first < bounds[0] - NUDGE or last > bounds[1] + NUDGE:
            raise InputError(
                f"start and stop must lie within the recording, {join(bounds[0], TIME)} to {join(bounds[1], TIME)}"
            )
        if first > last:
            raise InputError("start must come before stop")
        inside = slice(*np.searchsorted(t, [first - NUDGE, last - NUDGE]))
        return cls(i[inside], t[inside], size, first, last)

    def bins(self, width: float) -> tuple[np.ndarray, np.ndarray, int]:
        """The neuron and the bin of each spike, and the number of bins. A last, partial bin is left out."""
        count = int((self.stop - self.start + NUDGE) / width)
        if count < 1:
            raise InputError(
                f"a bin of {join(width, TIME)} is longer than the {join(self.stop - self.start, TIME)} at hand"
            )
        bins = ((self.t - (self.start - NUDGE)) / width).astype(np.intp)
        end = np.searchsorted(bins, count)
        return self.i[:end], bins[:end], count


def seconds(value: Any, what: str, positive: bool = False) -> float:
    with concerning(what):
        time = scalar_in_si(value, TIME)
        if positive and time <= 0:
            raise InputError("it must be positive")
    return time
