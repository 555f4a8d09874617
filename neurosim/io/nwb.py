"""Recordings in a Neurodata Without Borders file."""

import datetime
import os
import re
import uuid
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.drafts import replacing
from neurosim.engine.arrays import stable_order
from neurosim.errors import InputError, concerning
from neurosim.io.recordings import elements, optional, recorders_in, si_symbol
from neurosim.network.arguments import path_of
from neurosim.network.recorders import SpikeRecorder, StateRecorder
from neurosim.units.quantity import split
from neurosim.version import __version__

_UNIT_NAMES = {"V": "volts", "A": "amperes", "S": "siemens", "s": "seconds", "Hz": "hertz", "": "dimensionless"}
_MEANINGS = {
    "recorder": "The name of the recorder",
    "population": "The name of the population",
    "element": "The index within the recorded population, subset or projection",
    "neuron": "The neuron's index in its population",
    "pre": "The presynaptic neuron, counted from the start of its subset",
    "post": "The postsynaptic neuron, counted from the start of its subset",
}


def to_nwb(recordings: Any, path: str | os.PathLike[str], *, overwrite: bool = False, **metadata: Any) -> Path:
    """Write a recorder, a list of them, or all of a network's. The file appears whole or not at all.

    `metadata` goes to `pynwb.NWBFile`: `session_description`, `experimenter`, `lab` and so on.
    """
    pynwb = optional("pynwb", "nwb")
    with concerning("to_nwb"):
        recorders = recorders_in(recordings)
        path = path_of(path, "the file")
        taken = InputError(f"{path} exists; choose another name, or pass overwrite=True")
        if os.path.lexists(path) and not overwrite:
            raise taken
        file = _empty_file(pynwb, metadata)
        if spiking := [each for each in recorders if isinstance(each, SpikeRecorder)]:
            file.units = _units(pynwb, spiking)
        for recorder in (each for each in recorders if isinstance(each, StateRecorder)):
            for member in _series(pynwb, recorder):
                if member.name in file.acquisition:
                    raise InputError(f"two recordings would be called {member.name!r}; give the recorders other names")
                file.add_acquisition(member)
        with replacing(path) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*does not end in '.nwb'")  # the draft
            with pynwb.NWBHDF5IO(draft, "w") as io:
                io.write(file)
            if os.path.lexists(path) and not overwrite:  # another process was quicker
                raise taken
    return path


def _empty_file(pynwb: Any, metadata: dict[str, Any]) -> Any:
    required = {
        "session_description": "A simulation with neurosim",
        "identifier": str(uuid.uuid4()),
        "session_start_time": datetime.datetime.now(datetime.UTC),
        "was_generated_by": [["neurosim", __version__]],
    }
    try:
        return pynwb.NWBFile(**required | metadata)
    except (TypeError, ValueError) as error:
        raise InputError(f"pynwb refuses the metadata: {error}") from None


def _units(pynwb: Any, recorders: list[SpikeRecorder]) -> Any:
    """A row for each neuron. The columns are built whole, because adding rows one by one is slow."""
    sizes = [len(each.source) for each in recorders]
    spans = [[float(each.start.magnitude), float(each.stop.magnitude)] for each in recorders]
    times = np.concatenate([each.t.magnitude[stable_order(each.i)] for each in recorders])
    ragged = {
        "spike_times": ("The times of spikes, in seconds", times, np.concatenate([each.counts for each in recorders])),
        "obs_intervals": ("When the neuron was recorded", np.repeat(spans, sizes, axis=0), np.ones(sum(sizes), int)),
    }
    columns = []
    for key, (meaning, values, counts) in ragged.items():
        data = pynwb.core.VectorData(name=key, description=meaning, data=values)
        columns += [data, pynwb.core.VectorIndex(name=f"{key}_index", data=np.cumsum(counts, dtype="u8"), target=data)]
    places = [elements(each) for each in recorders]
    columns += _columns(
        pynwb,
        recorder=np.repeat(np.array([each.name for each in recorders], object), sizes),
        population=np.repeat(np.array([each.source._owner.name for each in recorders], object), sizes),
        **{key: np.concatenate([each[key] for each in places]) for key in places[0]},
    )
    resolution = max(float(each.dt.magnitude) for each in recorders)
    return pynwb.misc.Units(
        name="units", description="Simulated neurons", id=np.arange(sum(sizes)), columns=columns, resolution=resolution
    )


def _series(pynwb: Any, recorder: StateRecorder) -> list[Any]:
    """A TimeSeries for each variable, and a table that says what their columns are."""
    name = re.sub("[/:]", "_", recorder.name)  # NWB forbids these
    table = pynwb.core.DynamicTable(
        name=f"{name} elements",
        description=f"A row for each column of the series of {recorder}",
        id=np.arange(len(recorder.indices)),
        columns=_columns(pynwb, **elements(recorder)),
    )
    first = recorder.t[0] if len(recorder) else recorder.start
    return [
        table,
        *(
            pynwb.TimeSeries(
                name=f"{name}.{key}",
                description=f"{key} of {recorder.source}, with a column for each row of {table.name!r}",
                data=values,
                unit=_UNIT_NAMES.get(si_symbol(dimension), str(dimension)),
                starting_time=float(first.magnitude),
                rate=1 / float(recorder.every.magnitude),
            )
            for key, (values, dimension) in ((key, split(recorder[key])) for key in recorder.variables)
        ),
    ]


def _columns(pynwb: Any, **columns: np.ndarray) -> list[Any]:
    return [pynwb.core.VectorData(name=key, description=_MEANINGS[key], data=each) for key, each in columns.items()]
