"""Compare a network with Brian2, and tell rounding from a fault."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from neurosim.bridge.lockstep import Lockstep, Series, Trains
from neurosim.bridge.report import Difference, Report, Statistic
from neurosim.errors import InputError, NeurosimError, SimulationError, concerning
from neurosim.network.network import Network
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import join

# Rounding errors start below this part of the tolerance, and grow by far less than this factor in one step.
_ROUNDING_FLOOR, _STEEPEST_GROWTH = 1e-4, 300
# After a divergence, means must agree to this many standard errors, or else to this fraction.
_STANDARD_ERRORS, _FRACTION, _BLOCKS = 5, 0.05, 10
_SMALL_UNITS = (1e-3, 1e-12, 1e-3, 1e-6, 1e-18, 1)  # mV, pA, ms, µm, attomole, kelvin


def validate(net: Network, duration: Any) -> Report:
    """Run a copy of `net` for `duration` in neurosim and in Brian2, and compare them step by step.

    Brian2 gets our random input, so every spike must agree, and every variable to 1e-9 of its
    largest magnitude; in float32, to 1e-4. `net` itself is left as it is.
    """
    with concerning("validate"):
        if not isinstance(net, Network):
            raise InputError(f"expected a Network, got {net!r:.80}")
        if not (steps := net._steps_in(duration)[0]):
            raise InputError("the duration must be at least one step")
    lockstep = Lockstep(copy.deepcopy(net, {id(net._recorders): []}), steps)
    report = Report(duration=join(steps * net._clock.dt, TIME), tolerance=lockstep.tolerance)
    try:
        lockstep.run()
    except SimulationError:
        raise
    except Exception as error:  # whatever Brian2 refuses is a finding, not a crash
        cause = error.__cause__ or error
        report.not_compared.append(
            str(cause) if isinstance(cause, NeurosimError) else f"Brian2 could not run it: {cause!r}"
        )
        return report
    report.notes = lockstep.notes
    _judge(report, lockstep, net._clock.dt)
    return report


def _judge(report: Report, lockstep: Lockstep, dt: float) -> None:
    worst = np.zeros(lockstep.last_step - lockstep.first_step + 1)
    differences = []
    for series in lockstep.series:
        table, label = np.array(series.rows), f"{series.owner.name}.{series.variable}"
        steps, errors = table[:, 0].astype(np.int64), _relative_errors(series, table, report)
        report.errors[label] = join(steps * dt, TIME), errors
        np.maximum.at(worst, steps - lockstep.first_step, np.nan_to_num(errors, nan=np.inf))
        for row in table[~(errors <= lockstep.tolerance)][:1]:
            values = (join(each, series.owner._definition.dimensions[series.variable]) for each in row[3:5])
            found = Difference(join(row[0] * dt, TIME), series.owner.name, series.variable, int(row[2]), *values)
            differences.append((row[0], found))
    for trains in lockstep.trains:
        report.spikes[trains.owner.name] = _flat(trains.ours, dt), _flat(trains.theirs, dt)
    if mismatch := lockstep.mismatch:
        found = Difference(
            join(mismatch.step * dt, TIME),
            mismatch.owner.name,
            None,
            mismatch.neuron,
            mismatch.is_ours,
            not mismatch.is_ours,
        )
        differences.append((mismatch.step + 0.5, found))  # variables are compared at the start of a step

    if not lockstep.series and not lockstep.trains:
        report.not_compared.append("the network has no spikes and no variable that changes")
    elif not differences:
        report.verdict, report.reason = "same", f"every spike agrees, and every variable to {worst.max():.1e}"
    else:
        when, report.first_difference = min(differences, key=lambda pair: pair[0])
        _explain(report, lockstep, worst[: int(when) - lockstep.first_step + 1], dt)


def _explain(report: Report, lockstep: Lockstep, errors: np.ndarray, dt: float) -> None:
    """Decide on the first difference. `errors` holds the largest relative error in each step up to it."""
    first: Any = report.first_difference
    if first.variable is None:
        rounding = bool(lockstep.mismatch and lockstep.mismatch.on_the_edge)
        place = "stood within the tolerance of" if rounding else "was not near"
        report.reason = f"variables agreed to {errors.max():.1e} until then, and the neuron {place} its threshold"
    elif not np.isfinite(np.asarray(first.brian2)):
        report.not_compared.append(f"Brian2's own {first.owner}.{first.variable} is not finite from {first.t} on")
        return
    else:
        before = np.maximum.accumulate(np.append(_ROUNDING_FLOOR * lockstep.tolerance, errors[:-1]))
        jump = (errors / before).argmax()
        rounding = errors[jump] <= _STEEPEST_GROWTH * before[jump]
        if rounding:
            report.reason = "the error grew little by little from the size of rounding, as in a chaotic network"
        else:
            report.reason = (
                f"the error jumped from {errors[:jump].max(initial=0):.1e} to {errors[jump]:.1e} in one step"
            )
    if rounding:
        report.statistics = list(_statistics(lockstep, lockstep.first_step + len(errors) - 1, dt))
        rounding = all(each.ok for each in report.statistics)
        report.reason += "; the statistics after it agree" if rounding else "; but the statistics after it disagree"
    report.verdict = "rounding" if rounding else "fault"


def _scale(table: np.ndarray) -> float:
    """The largest magnitude. Of the two simulators, the smaller: a blow-up must not hide its start."""
    ours, theirs = table[:, 5].max(), np.nanmax(table[:, 6], initial=0)
    return min(ours, theirs) or max(ours, theirs)


def _relative_errors(series: Series, table: np.ndarray, report: Report) -> np.ndarray:
    powers = series.owner._definition.dimensions[series.variable].powers
    negligible = 1e-13 * math.prod(unit**power for unit, power in zip(_SMALL_UNITS, powers, strict=True))
    if table[:, 5:7].max() < negligible:  # all that is in it is rounding, of which no digit can agree
        report.notes.append(f"{series.owner.name}.{series.variable} stayed zero in both simulators")
        return np.zeros(len(table))
    return table[:, 1] / (_scale(table) or 1)


def _flat(spikes: list[tuple[int, np.ndarray]], dt: float) -> tuple[np.ndarray, Any]:
    steps = np.repeat([step for step, _ in spikes], np.array([len(neurons) for _, neurons in spikes], int))
    return np.concatenate([np.zeros(0, int), *(neurons for _, neurons in spikes)]), join(steps * dt, TIME)


def _statistics(lockstep: Lockstep, start: int, dt: float) -> Iterator[Statistic]:
    """Rates and means from the step `start` on. Their spread over blocks of time gives the standard error."""
    for trains in lockstep.trains if start < lockstep.last_step else []:
        yield _rate(trains, start, lockstep.last_step, dt)
    for series in lockstep.series:
        table = np.array(series.rows)
        means = table[table[:, 0] >= start, 7:9]
        blocks = np.array([part.mean(axis=0) for part in np.array_split(means, min(_BLOCKS, len(means)))])
        allowed = max(_STANDARD_ERRORS * math.sqrt(blocks.var(axis=0).sum() / len(blocks)), _FRACTION * _scale(table))
        dimension = series.owner._definition.dimensions[series.variable]
        values = (join(each, dimension) for each in (*means.mean(axis=0), allowed))
        yield Statistic(f"mean of {series.owner.name}.{series.variable}", *values)


def _rate(trains: Trains, start: int, stop: int, dt: float) -> Statistic:
    edges = np.linspace(start, stop, _BLOCKS + 1) * dt
    counts = np.array([np.histogram(np.asarray(_flat(each, dt)[1]), edges)[0] for each in (trains.ours, trains.theirs)])
    totals = counts.sum(axis=1)
    variance = max(_BLOCKS * counts.var(axis=1, ddof=1).sum(), totals.sum())  # no less than Poisson counts have
    allowed = max(_STANDARD_ERRORS * math.sqrt(variance), _FRACTION * totals.max())
    exposure = len(trains.owner) * (stop - start) * dt
    return Statistic(f"rate of {trains.owner.name}", *(join(each / exposure, FREQUENCY) for each in (*totals, allowed)))
