"""Recordings as Neo's objects, which Elephant analyses."""

from typing import Any

import numpy as np
import quantities as pq

from neurosim.errors import concerning
from neurosim.io.recordings import AnyRecorder, elements, optional, recorders_in, si_symbol
from neurosim.network.given import by_neuron
from neurosim.network.recorders import SpikeRecorder, StateRecorder
from neurosim.units.quantity import split


def to_neo(recordings: Any) -> Any:
    """A copy in Neo's terms, in SI units.

    A spike recorder gives a list with a SpikeTrain for each neuron. A recorder of a variable gives an
    AnalogSignal, and one of several a list of them. A network or a list of recorders gives a Block.
    """
    neo = optional("neo", "neo")
    if isinstance(recordings, SpikeRecorder):
        return _trains(neo, recordings)
    if isinstance(recordings, StateRecorder):
        signals = _signals(neo, recordings)
        return signals[0] if len(signals) == 1 else signals
    with concerning("to_neo"):
        recorders = recorders_in(recordings)
    block, segment = neo.Block(), neo.Segment()
    block.segments.append(segment)
    for each in recorders:
        if isinstance(each, SpikeRecorder):
            segment.spiketrains.extend(_trains(neo, each))
        else:
            segment.analogsignals.extend(_signals(neo, each))
    return block


def _trains(neo: Any, recorder: SpikeRecorder) -> list[Any]:
    trains = by_neuron(recorder.i, recorder.t.magnitude, len(recorder.source))
    common = {"t_start": _seconds(recorder.start), "t_stop": _seconds(recorder.stop), **_origin(recorder)}
    common["sampling_rate"] = pq.Quantity(1 / float(recorder.dt.magnitude), pq.Hz)
    places = elements(recorder)["neuron"].tolist()
    return [
        neo.SpikeTrain(times, units=pq.s, name=f"{recorder.name}[{n}]", element=n, neuron=place, **common)
        for n, (times, place) in enumerate(zip(trains, places, strict=True))
    ]


def _signals(neo: Any, recorder: StateRecorder) -> list[Any]:
    first = recorder.t[0] if len(recorder) else recorder.start
    return [
        neo.AnalogSignal(
            np.array(values),
            units=si_symbol(dimension) or "dimensionless",
            t_start=_seconds(first),
            sampling_period=_seconds(recorder.every),
            name=key,
            array_annotations=elements(recorder),
            **_origin(recorder),
        )
        for key, (values, dimension) in ((key, split(recorder[key])) for key in recorder.variables)
    ]


def _origin(recorder: AnyRecorder) -> dict[str, Any]:
    return {"recorder": recorder.name, "source": recorder.source._owner.name}


def _seconds(time: Any) -> pq.Quantity:
    return pq.Quantity(float(time.magnitude), pq.s)
