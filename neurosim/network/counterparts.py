"""Counterparts of Brian2's periodic spike generator, binomial input and rate monitor."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.operation import Operation, Phase, fixed_kernel
from neurosim.errors import InputError
from neurosim.language.expression import ZERO, Expr, Updates, apply, name, number, substitute
from neurosim.language.parser import Statement, parse_expression
from neurosim.network.arguments import whole_number
from neurosim.network.component import Scheduled
from neurosim.network.inputs import PoissonDrive, SpikeSource
from neurosim.network.population import Neurons
from neurosim.network.recorders import Recorder, SpikeRecorder
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import join

if TYPE_CHECKING:
    from neurosim.network.network import Network

_NORMAL_FROM = 5  # expected successes and failures, above which Brian2 draws from a normal distribution
_LONGEST_TAIL = 48  # a count with a mean up to that is never so high that 53 random bits could tell


class RepeatingSource(SpikeSource):
    """A spike source that can repeat its spikes, until `set_spikes` gives it others."""

    def __init__(self, network: Network, name: str, size: int) -> None:
        super().__init__(network, name, size, (), ())

    def _repeat(self, steps: np.ndarray, sources: np.ndarray, period: int) -> None:
        """Source `sources[k]` fires in step `steps[k]` of every `period` steps."""
        if len(np.unique(steps * self._size + sources)) < len(steps):
            raise InputError(f"{self}: a source fires twice in one step; use a smaller dt")
        order = np.argsort(steps, kind="stable")
        self._steps, self._sources = steps[order].astype(np.int64), sources[order].astype(np.int32)
        self._period = period
        self._network._replan()

    def set_spikes(self, i: Any, t: Any = None) -> None:
        super().set_spikes(i, t)
        self._period = 0
        self._network._replan()

    def _firing(self, updates: Updates, checks: tuple[Expr, ...] = ()) -> Scheduled:
        if not self._period:
            yield from super()._firing(updates, checks)
            return
        arguments = {"period": self._period, "steps": self._steps, "items": self._sources, "length": len(self._steps)}
        yield Phase.SPIKE, Operation(fixed_kernel("cycle"), (arguments | self._spikes.as_due()).copy, owned={})


class BinomialDrive(PoissonDrive):
    """Each step adds `w` times the number of `sources` that fire, each with the probability `rate*dt`.

    `gain` is a further factor: an expression in the neurons' names, without a unit.
    """

    _fixed_rate: float | None = None  # the way to draw follows from it

    def __init__(
        self, network: Network, name: str, cells: Neurons, target: str, sources: int, rate: Any, w: Any, gain: str
    ) -> None:
        super().__init__(network, name, cells, target, rate, w)
        self._sources, self._gain = whole_number(sources, "the number of sources", most=2**53), gain
        self._fixed_rate = float(self._read("rate"))
        chance = self._fixed_rate * network._clock.dt
        if chance > 1 + 1e-12:
            raise InputError(f"a source fires at most once in a step, so {rate} is too much at dt = {network.dt}")
        draw, count = _binomial(sources, min(chance, 1.0))
        jump = parse_expression("w") * self._of_neurons(parse_expression(gain, "gain")) * count
        self._definition.blocks["drive"] = (*draw, Statement(f"{target}_post", "add", jump))

    def _of_neurons(self, expression: Expr) -> Expr:
        neuron = self._cells._owner._definition
        expression = neuron.expression(expression)
        used = expression.names & neuron.variables.keys()
        for key in used:
            self._definition.foreign[f"{key}_post"] = neuron.variables[key]
            self._definition.dimensions[f"{key}_post"] = neuron.dimensions[key]
        return substitute(expression, {key: name(f"{key}_post") for key in used})

    def _check_values(self, key: str, values: Any) -> None:
        if key == "rate" and self._fixed_rate is not None and np.any(values != self._fixed_rate):
            raise InputError("it is fixed, as in Brian2; for a rate that changes, use net.poisson_drive")
        super()._check_values(key, values)

    def _claim(self, targets: Any) -> None:
        if "rate" in targets:
            self._check_values("rate", np.nan)
        super()._claim(targets)


def _binomial(trials: int, chance: float) -> tuple[tuple[Statement, ...], Expr]:
    """Statements that draw, and the count that follows from them."""
    mean = trials * chance
    if min(mean, trials - mean) > _NORMAL_FROM:
        return (), parse_expression("randn()", "drive") * math.sqrt(mean * (1 - chance)) + mean
    if chance > 0.5:
        draw, failures = _binomial(trials, 1 - chance)
        return draw, number(trials) - failures
    # The count is the number of the distribution's steps that lie below a uniform draw. That needs no branch.
    counts = range(min(trials, _LONGEST_TAIL) + 1)
    odds = np.cumprod([1.0, *((trials - k) / (k + 1) * chance / (1 - chance) for k in counts)])
    above = np.cumsum(odds[::-1])[::-1][1:] * math.exp(trials * math.log1p(-chance))
    steps = [apply("int", apply("less", name("drawn"), each)) for each in above if each > 2**-54]
    return (Statement("drawn", None, parse_expression("rand()", "drive")),) if steps else (), sum(steps, ZERO)


class RateRecorder(Recorder):
    """The mean `rate` of some neurons in each step `t`. `spikes` is the recorder that it is computed from."""

    def __init__(self, name: str, source: Neurons) -> None:
        super().__init__(name, source)
        self.spikes = SpikeRecorder(name, source)

    def __len__(self) -> int:
        return self._clock.step - self._first_step

    @property
    def t(self) -> Any:
        return join((self._first_step + np.arange(len(self))) * self._clock.dt, TIME)

    @property
    def rate(self) -> Any:
        steps = np.rint(np.asarray(self.spikes.t) / self._clock.dt).astype(np.intp) - self._first_step
        return join(np.bincount(steps, minlength=len(self)) / (len(self.source) * self._clock.dt), FREQUENCY)

    def to_pandas(self) -> Any:
        """Like the other conversions, it gives the spikes."""
        return self.spikes.to_pandas()

    def _operations(self) -> Scheduled:
        return self.spikes._operations()
