"""Recordings as pandas' DataFrames."""

from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.io.recordings import AnyRecorder, si_symbol
from neurosim.network.recorders import SpikeRecorder
from neurosim.units.quantity import split


def to_pandas(recorder: AnyRecorder) -> Any:
    """A DataFrame in SI units, which the names of its columns state.

    Spikes have a row each, under "neuron" and "time (s)"; silent neurons are among the categories of the
    first. Samples have a row for each time, and a column such as "v[3] (V)" for each variable and element.
    """
    import pandas as pd

    if not isinstance(recorder, AnyRecorder):
        raise InputError(f"to_pandas takes one recorder, not {recorder!r:.80}")
    if isinstance(recorder, SpikeRecorder):
        neurons = pd.Categorical.from_codes(recorder.i, range(len(recorder.source)), ordered=True)
        frame = pd.DataFrame({"neuron": neurons, "time (s)": recorder.t.magnitude})
        frame.attrs["neurons"] = len(recorder.source)
    else:
        samples = {key: split(recorder[key]) for key in recorder.variables}
        units = {key: f" ({si_symbol(dimension)})" * bool(dimension) for key, (_, dimension) in samples.items()}
        names = [f"{key}[{index}]{unit}" for key, unit in units.items() for index in recorder.indices.tolist()]
        values = np.hstack([each for each, _ in samples.values()])
        frame = pd.DataFrame(values, pd.Index(recorder.t.magnitude, name="time (s)"), names, copy=False)
    times = {f"{key} (s)": float(getattr(recorder, key).magnitude) for key in ("start", "stop", "dt")}
    frame.attrs |= {"name": recorder.name, **times}
    return frame
