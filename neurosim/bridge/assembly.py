"""A Brian2 network under construction, with everything in the order of our time step."""

import re
from collections.abc import Callable
from typing import Any

from neurosim.bridge.brian import b2
from neurosim.bridge.sheet import Context, Sheet
from neurosim.engine.operation import Phase
from neurosim.engine.program import Clock
from neurosim.network.order import Place

# Brian2 sorts by slot, then by order. Objects of one band count up from its start.
_BANDS = {
    "modulator statements": ("before_start", 0),
    "hold": ("before_start", 1),
    "neuron statements": ("start", 1),
    "samples": ("start", 2),
    "synapse statements": ("start", 3),
    "sums": ("groups", -1),
    "totals": ("groups", 1),
    "synapse integration": ("groups", 2),
    "pre": ("synapses", 1),
    "drive": ("synapses", 2),
    "post": ("synapses", 3),
    "end": ("end", 1),
}

# Work with a place of its own comes first in the band of its phase.
_PHASES = {
    Phase.NEURON_STATEMENTS: _BANDS["neuron statements"],
    Phase.SUM: _BANDS["sums"],
    Phase.INTEGRATE_NEURONS: ("groups", 0),
    Phase.INTEGRATE_SYNAPSES: _BANDS["synapse integration"],
    Phase.SPIKE: ("thresholds", 0),
    Phase.ON_PRE: _BANDS["pre"],
    Phase.DRIVE: _BANDS["drive"],
    Phase.ON_POST: _BANDS["post"],
    Phase.RESET: ("resets", 0),
    Phase.REMEMBER_SPIKES: _BANDS["end"],
}
Band = str | Place

# Brian2 names the parts of an object by adding these to its name.
_PART = re.compile(r".*_(pre\d*|post\d*|stateupdater|thresholder|resetter|subexpression_update)")


class Assembly:
    """Synapses add variables to their neurons, so no object is made until all equations are written."""

    def __init__(self, context: Context, clock: Clock) -> None:
        self._context, self._clock = context, clock
        self._clocks: dict[int, Any] = {}
        self._sheets: list[Sheet] = []
        self._makers: list[tuple[Sheet, Callable[[], Any]]] = []
        self._later: list[Callable[[], object]] = []
        self._objects: list[Any] = []

    def sheet(self, *arguments: Any) -> Sheet:
        self._sheets.append(Sheet(self._context, *arguments))
        return self._sheets[-1]

    def make(self, sheet: Sheet, maker: Callable[[], Any]) -> None:
        self._makers.append((sheet, maker))

    def later(self, action: Callable[[], object]) -> None:
        """Do this once all groups exist. Actions keep their order."""
        self._later.append(action)

    def add(self, made: Any) -> None:
        self._objects.append(made)

    def finish(self) -> Any:
        for sheet, maker in self._makers:
            sheet.object = maker()
            self.add(sheet.object)
        for sheet in self._sheets:
            sheet.fill()
        for action in self._later:
            action()
        network = b2.Network(self._objects)
        network.t_ = self._clock.t
        return network

    def name(self, name: str) -> str:
        usable = name.isascii() and name.isidentifier() and not name.startswith("_") and not _PART.fullmatch(name)
        return name if usable else self._context.fresh("object")

    def clock(self, period: int = 1) -> Any:
        if period not in self._clocks:
            self._clocks[period] = b2.Clock(period * self._clock.dt * b2.second)
        return self._clocks[period]

    @property
    def longest_period(self) -> int:
        return max(self._clocks)

    def slot(self, band: Band) -> dict[str, Any]:
        if not isinstance(band, str):
            when, rank = _PHASES[Phase(band[0])]
            return {"when": when, "order": (rank - 0.5) * 10**6 + band[1] + next(self._context.counter) / 10**6}
        when, rank = _BANDS[band]
        return {"when": when, "order": rank * 10**6 + next(self._context.counter)}

    def place(self, runner: Any, band: Band) -> None:
        runner.when, runner.order = self.slot(band).values()

    def regularly(self, sheet: Sheet, code: str, band: Band, period: int = 1, runner: Any = None) -> None:
        """`runner` is the kind of NumPy code that a replay needs here."""
        options = {"clock": self.clock(period), "name": self._context.fresh("statements")}
        options["codeobj_class"] = runner if self._context.replay else None
        if code:
            self.later(lambda: sheet.object.run_regularly(code, **options, **self.slot(band)))

    def in_python(self, function: Callable[[], None], band: Band, period: int = 1) -> None:
        self.later(lambda: self.add(b2.NetworkOperation(function, clock=self.clock(period), **self.slot(band))))
