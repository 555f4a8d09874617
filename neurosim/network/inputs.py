"""Input from outside the network: Poisson sources, given spikes, and Poisson drive."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.column import Column, Index
from neurosim.engine.operation import Operation, Phase, fixed_kernel
from neurosim.engine.schedule import Domain
from neurosim.engine.spikes import Timetable
from neurosim.errors import InputError, SimulationError, concerning, unknown
from neurosim.language.definition import NEURON_NAMES, Definition
from neurosim.language.equations import Variable
from neurosim.language.expression import DT, ONE, Expr, Updates, apply, name
from neurosim.language.functions import timestep
from neurosim.language.models import NeuronModel
from neurosim.language.parser import Statement, parse_expression
from neurosim.network.arguments import MAX_STEP, indices_below
from neurosim.network.component import Component, Scheduled
from neurosim.network.given import Spikes, in_order_of_steps
from neurosim.network.population import Neurons, Population
from neurosim.primitives import LANES, LINE, MAX_POISSON_MEAN, POISSON_BLOCK
from neurosim.units import Hz
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import in_si, join

if TYPE_CHECKING:
    from neurosim.network.network import Network

_DRAWS_IN_A_PERIOD = 2**16  # sources times steps that one run of geometric gaps covers
# Where a Signal's rates are skipped through: in rows long enough to repay their table, and for sparse spikes.
_SHORTEST_ROW, _LONGEST_LINE, _SPARSE = 128, 2048, 0.0125  # steps, steps, and spikes of a source in a step
_ROUNDING = 1 + 1e-12  # 10 kHz at 0.1 ms is one spike in each step, however the product rounds


@functools.cache
def _poisson_model() -> NeuronModel:
    return NeuronModel(threshold="rand() < rate*dt", parameters={"rate": 0 * Hz}, name="poisson")


class PoissonSource(Population):
    """Sources that each fire with the probability `rate*dt` in a step."""

    _KIND = "Poisson source"

    def __init__(self, network: Network, name: str, size: int, rate: Any) -> None:
        super().__init__(network, name, size, _poisson_model(), {"rate": rate})

    def _check_values(self, key: str, values: Any) -> None:
        dt = self._network._clock.dt
        if values.min(initial=0) < 0:
            raise InputError("a rate cannot be negative")
        if values.max(initial=0) * dt > _ROUNDING:
            raise InputError(
                f"a source fires at most once in a step, so {join(np.max(values), FREQUENCY)} is too much at "
                f"dt = {join(dt, TIME)}. Use a smaller dt, more sources, or net.poisson_drive"
            )

    @property
    def _skips_ahead(self) -> bool:
        """With one steady rate or a slow, low Signal, only spikes cost time. Else each source draws in each step."""
        rate, dt = self._columns["rate"], self._network._clock.dt
        if not (timing := rate.timing):
            return rate.uniform and not rate.changes
        steps = timing.interval / dt
        if not (_SHORTEST_ROW <= steps < MAX_STEP and math.isclose(steps, round(steps), rel_tol=1e-13)):
            return False
        some_rows = rate.data[: timing.rows * timing.width].reshape(timing.rows, -1)[:: timing.rows // 100 | 1]
        return bool(some_rows.mean() * dt < _SPARSE)

    def _firing(self, updates: Updates, checks: tuple[Expr, ...] = ()) -> Scheduled:
        rate, dt = self._columns["rate"], self._network._clock.dt
        if not self._skips_ahead:
            chance = name("rate") * DT
            in_range = apply("sqrt", chance * (ONE * _ROUNDING - chance))  # NaN if statements overshoot
            yield from super()._firing(updates, (in_range,) if rate.changes else ())
            return
        blocks, period = -(-self._size // POISSON_BLOCK), _DRAWS_IN_A_PERIOD // min(self._size, POISSON_BLOCK)
        fixed = {"stream": self._stream, "size": self._size, "period": period, **self._spikes.as_spikes()}

        def with_signal() -> dict[str, Any]:
            timing: Any = rate.timing
            rows = {"columns": timing.width, "row_steps": round(timing.interval / dt), "last_row": timing.last}
            carried = {"ends": np.zeros(self._size + LINE), "points": np.zeros(blocks * (1 + LANES) + LINE)}
            carried["state"] = np.zeros(blocks * (4 + LANES) + LINE, np.int64)
            return {**fixed, **rows, **carried, "rates": rate.data, "dt": dt, "period": _LONGEST_LINE}

        def steady() -> dict[str, Any]:
            chance = float(rate.read()) * dt
            log_silence = min(math.log1p(-chance), -1e-300) if chance < 1 else -math.inf
            return {**fixed, "log_silence": log_silence, "state": np.full(blocks * (3 + LANES) + LINE, -period)}

        kernel, arguments = ("poisson_signal_spikes", with_signal) if rate.timing else ("poisson_spikes", steady)
        yield Phase.SPIKE, Operation(fixed_kernel(kernel), arguments, reads={rate}, owned={}, breadth=blocks)

    def _diagnose(self) -> None:
        super()._diagnose()
        try:
            self._check_values("rate", self._read("rate"))
        except InputError as error:
            raise SimulationError(f"{self}, at t = {self._network.t}: {error}") from None


class SpikeSource(Population):
    """Sources that fire at given times."""

    _KIND = "spike source"
    _can_spike = True

    def __init__(self, network: Network, name: str, size: int | Spikes, i: Any, t: Any) -> None:
        if isinstance(size, Spikes):
            if np.size(i) or np.size(t):
                raise InputError("spike_source: loaded spikes bring their own i and t")
            i, t, size = size, None, size.size
        super().__init__(network, name, size, NeuronModel(name="spike source"), {})
        self._spikes.in_order = True  # that of the timetable, which in an imported source need not be by index
        self.set_spikes(i, t)

    def set_spikes(self, i: Any, t: Any = None) -> None:
        """Replace all spikes to come: source `i[k]` fires in the step that holds the network time `t[k]`.

        What `ns.data.read_spikes` gives can stand for both.
        """
        clock, labels = self._network._clock, getattr(i, "labels", None) or range(self._size)
        if isinstance(i, Spikes) and t is None:
            i, t, _ = i
        with concerning(self):
            sources = indices_below(i, self._size, "i")
            with concerning("t"):
                times = np.atleast_1d(in_si(t, TIME))
            if np.ndim(i) == 0:
                sources = np.repeat(sources, len(times))
            if times.shape != sources.shape:
                raise InputError(f"i has the shape {sources.shape} and t has {times.shape}; they must match")
            steps = timestep(times, clock.dt)
            if len(times) and (steps.min() < clock.step or times.min() < -1e-3 * clock.dt):
                raise InputError(f"a spike at {join(times.min(), TIME)} is past: the network is at {self._network.t}")
            if len(times) and steps.max() >= MAX_STEP:
                raise InputError(f"a spike at {join(times.max(), TIME)} is too far in the future")
            steps = steps.astype(np.int64)
            order = in_order_of_steps(steps, sources, times, clock.dt, lambda source: f"source {labels[source]}")
        self._timetable = Timetable(steps[order], sources[order])
        self._network._rebind(self._spikes)

    def _firing(self, updates: Updates, checks: tuple[Expr, ...] = ()) -> Scheduled:
        source = fixed_kernel("timetable")
        yield (
            Phase.SPIKE,
            Operation(source, lambda: self._timetable.arguments(self._spikes), reads={self._spikes}, owned={}),
        )


class PoissonDrive(Component):
    """Background input without synapses: each step adds `w` times a Poisson count of mean `rate*dt`."""

    _KIND = "Poisson drive"

    def __init__(self, network: Network, name: str, cells: Neurons, target: str, rate: Any, w: Any) -> None:
        super().__init__(network, name)
        self._cells, self._target = cells, target
        neuron = cells._owner._definition
        with concerning(self):
            if not isinstance(target, str) or target not in neuron.variables:
                raise unknown("target", target, neuron.variables)
            if "shared" in neuron.variables[target].flags:
                raise InputError(f"the target {target} is shared, but each neuron gets its own input")
            flags = frozenset({"parameter"})
            own = {"rate": Variable("rate", FREQUENCY, flags=flags)}
            own["w"] = Variable("w", neuron.dimensions[target], flags=flags)
            definition = Definition(own, NEURON_NAMES | {key: each.dimension for key, each in own.items()}, {})
            definition.foreign = {f"{target}_post": neuron.variables[target]}
            definition.dimensions[f"{target}_post"] = neuron.dimensions[target]
            jump = parse_expression("w * poisson(rate*dt)", "drive")
            definition.blocks["drive"] = (Statement(definition.writable(f"{target}_post"), "add", jump),)
        self._allocate(definition, len(cells))
        self._set_all({"rate": rate, "w": w})
        with concerning(self):
            self._claim(definition.foreign)

    def _resolve(self, key: str) -> tuple[Column, str | None]:
        if key.endswith("_post"):
            return self._cells._owner._columns[key.removesuffix("_post")], "post"
        return super()._resolve(key)

    @property
    def _domains(self) -> dict[str, Domain]:
        return {"own": self._domain, "post": self._cells._owner._domain}

    def _index(self, side: str) -> Index:
        return self._cells._members if side == "post" else None

    def _check_values(self, key: str, values: Any) -> None:
        most = MAX_POISSON_MEAN / self._network._clock.dt
        if key == "rate" and (values.min(initial=0) < 0 or values.max(initial=0) > most):
            raise InputError(f"the rate must lie between zero and {MAX_POISSON_MEAN:g} events in a step")

    def _frozen(self) -> set[str]:
        return {f"{key}_post" for key in self._cells._owner._frozen()}

    def _operations(self) -> Scheduled:
        yield from super()._operations()
        # No neuron occurs twice, so this is a plain write, which whole vectors can do.
        if (work := self._work(self._definition.blocks["drive"], foreign=())).targets:
            yield Phase.DRIVE, self._scope().operation(work)
