"""What the conversions of recordings share."""

import importlib
from typing import Any

import numpy as np

from neurosim.errors import InputError, NeurosimError
from neurosim.network.counterparts import RateRecorder
from neurosim.network.network import Network
from neurosim.network.population import Neurons
from neurosim.network.projection import Projection
from neurosim.network.recorders import SpikeRecorder, StateRecorder
from neurosim.units.dimension import Dimension

AnyRecorder = SpikeRecorder | StateRecorder


class MissingLibraryError(NeurosimError, ImportError):
    """An optional library that is not installed."""


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingLibraryError(f"to_{extra} needs {module}; install it with: pip install {module}") from error


def recorders_in(recordings: Any) -> list[AnyRecorder]:
    """Those of a network, or of a list; or the one that was passed."""
    found = recordings._recorders if isinstance(recordings, Network) else recordings
    found = list(found) if isinstance(found, list | tuple) else [found]
    found = [each.spikes if isinstance(each, RateRecorder) else each for each in found]
    if not all(isinstance(each, AnyRecorder) for each in found):
        raise InputError(f"expected a recorder, a list of them or a network, got {recordings!r:.80}")
    if not found:
        raise InputError("there is no recorder; make one with net.record or net.record_spikes")
    return found


def si_symbol(dimension: Dimension) -> str:
    """Empty for bare numbers."""
    size, symbol = dimension.handy_unit(1.0)
    return symbol if size == 1 else str(dimension)


def elements(recorder: AnyRecorder) -> dict[str, np.ndarray]:
    """For each train or column: its index in what was recorded, and which neuron or synapse that is."""
    source = recorder.source
    chosen = np.arange(len(source)) if isinstance(recorder, SpikeRecorder) else recorder.indices
    if isinstance(source, Projection):
        return {"element": chosen, "pre": np.asarray(source.i)[chosen], "post": np.asarray(source.j)[chosen]}
    if isinstance(source, Neurons):
        return {"element": chosen, "neuron": source._in_population()[chosen]}
    return {"element": chosen}
