"""Where a network's time and memory go."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from neurosim.display import Displayed
from neurosim.engine.arrays import root_of
from neurosim.engine.operation import Operation, Phase
from neurosim.engine.runner import Runner

_WORK = {
    Phase.RENEW: "traces",
    Phase.HOLD: "held and delayed values",
    Phase.NEURON_STATEMENTS: "every",
    Phase.SAMPLE: "recording",
    Phase.SYNAPSE_STATEMENTS: "every",
    Phase.SUM: "sums",
    Phase.INTEGRATE_NEURONS: "integration",
    Phase.INTEGRATE_SYNAPSES: "integration",
    Phase.SPIKE: "spikes",
    Phase.LOG_SPIKES: "recording",
    Phase.ON_PRE: "on_pre",
    Phase.DELAYED_INPUT: "on_pre",
    Phase.DRIVE: "drive",
    Phase.ON_POST: "on_post",
    Phase.RESET: "reset",
    Phase.REMEMBER_SPIKES: "spikes",
    Phase.ACCRUE: "reward",
}
_REST = ("network", "not broken down")  # waiting for other threads, or a GPU, whose tasks overlap


class Ledger:
    """The seconds of each object's kinds of work, over all plans."""

    def __init__(self) -> None:
        self.seconds: Counter[tuple[str, str]] = Counter()
        self.labels: dict[Operation, tuple[str, Phase]] = {}

    def settle(self, runner: Runner | None) -> None:
        for operation, seconds in runner.take_times().items() if runner else ():
            name, phase = self.labels[operation] if operation else (None, None)
            self.seconds[(name, _WORK[phase]) if name and phase else _REST] += seconds


class Profile(Displayed):
    """`seconds[name, work]` is time in the loop, sampled in one step of 61. `bytes[name]` is memory reserved."""

    def __init__(self, seconds: Counter[tuple[str, str]], objects: Iterable[Any], inboxes: object) -> None:
        self.seconds = dict((+seconds).most_common())
        seen: set[int] = set()
        sizes = Counter({each.name: sum(_sizes(vars(each), seen)) for each in objects})
        sizes["delayed input"] += sum(_sizes(vars(inboxes), seen))
        self.bytes = dict((+sizes).most_common())

    def __repr__(self) -> str:
        times = {f"{name}: {work}": each for (name, work), each in self.seconds.items()}
        sizes = {name: each / 1e6 for name, each in self.bytes.items()}
        return "\n".join([*_table("Time", "s", times), "", *_table("Memory", "MB", sizes)])


def _table(title: str, unit: str, rows: Mapping[str, float]) -> Iterator[str]:
    total, width = sum(rows.values()), max(map(len, [title, *rows])) + 2
    yield f"{title:{width}}{total:10.3f} {unit}"
    yield from (f"  {key:{width - 2}}{each:10.3f} {unit} {each / total:6.1%}" for key, each in rows.items())


def _sizes(thing: Any, seen: set[int]) -> Iterator[int]:
    """Of the arrays within containers and the engine's objects, each once."""
    thing = root_of(thing) if isinstance(thing, np.ndarray) else thing
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, np.ndarray):
        yield thing.nbytes
    elif isinstance(thing, dict | list | tuple):
        for each in thing.values() if isinstance(thing, dict) else thing:
            yield from _sizes(each, seen)
    elif type(thing).__module__.startswith(("neurosim.engine", "neurosim.network.event_driven")):
        yield from _sizes(vars(thing), seen)
