"""Fitting a rule's parameters to measured weight changes, by weighted least squares."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import optimize

from neurosim.errors import InputError, NeurosimError, concerning, unknown
from neurosim.language.library import as_model
from neurosim.language.models import SynapseModel
from neurosim.network.arguments import drawn_seed
from neurosim.network.network import Rules
from neurosim.progress import Progress
from neurosim.slices.fit import Experiment, Fit
from neurosim.slices.rig import USUAL_DT, Conditions, Rig, arrays_among
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import in_si, join, require, scalar_in_si, split

_RIG_OPTIONS = list(inspect.signature(Rig).parameters)[1:]
_MOST_ITERATIONS = 200
_NOISE = 1e-9  # standard errors; a smaller move is rounding
_RESPONSE = 0.1  # standard errors by which a difference quotient should move the predictions


def fit_rule(
    rule: Rules,
    experiments: Any,
    free: Iterable[str] | Mapping[str, tuple[Any, Any] | None],
    *,
    search: str = "local",
    **options: Any,
) -> Fit:
    """Find the values of the `free` parameters that predict the measured changes best.

    Args:
        experiments: An `ns.Experiment` or a list of them; or a table, as a file or a DataFrame.
        free: Names of parameters, or a mapping from names to bounds `(low, high)`. Without bounds,
            times stay positive and all else is free.
        search: "local" goes downhill from the rule's values. "global" searches all of the bounds first.
        options: As for `apply_rule`. A value for a free parameter is where its search starts. With
            `repeats`, their mean is fitted, and every evaluation gets the same noise.
    """
    with concerning("fit_rule"):
        if search not in ("local", "global"):
            raise unknown("search", search, ["local", "global"])
        model, seed = as_model(rule, SynapseModel), drawn_seed(options.get("seed"))
        values = {key: value for key, value in options.items() if key not in _RIG_OPTIONS}
        data = _Data(experiments, {key: options[key] for key in options.keys() & _RIG_OPTIONS} | {"seed": seed})
        space = _Space(model, free, values, scalar_in_si(options.get("dt", USUAL_DT), TIME))
        values |= space.values(space.start)
        if len(data.errors) < len(space.start):
            raise InputError(f"{len(data.errors)} measurements cannot determine {len(space.start)} parameters")
        first = data.residuals(model, values)

    def residuals(point: np.ndarray) -> np.ndarray:
        try:
            return data.residuals(model, values | space.values(point))
        except NeurosimError:  # the rule has no result here, so the search must turn back
            return np.full(len(first), np.inf)

    start = space.start if search == "local" else _globally_best(residuals, space, seed)
    point, jacobian, converged = _locally_best(residuals, space, start)
    errors, correlations = _uncertainty(jacobian)
    values |= space.values(point)
    predicted = data.predicted(model, values)
    single = {key: each for key, each in values.items() if isinstance(each, Real) or getattr(each, "ndim", 1) == 0}
    margin = 1e-3 * np.minimum(errors, np.maximum(np.abs(point), np.abs(space.start)))
    at_bounds = np.minimum(point - space.low, space.high - point) <= margin
    return Fit(
        rule=model.using(**{key: single[key] for key in single.keys() & model.parameters.keys()}),
        parameters=space.values(point),
        errors=space.values(errors),
        correlations=correlations,
        at_bounds=[key for key, is_there in zip(space.dimensions, at_bounds, strict=True) if is_there],
        experiments=data.experiments,
        predicted=data.by_experiment(predicted),
        misfit=float(np.mean(((predicted - data.changes) / data.errors) ** 2)),
        first_misfit=float(np.mean(first**2)),
        converged=converged,
    )


class _Data:
    """All measurements in one row. Experiments with the same kind of postsynaptic side share a run."""

    def __init__(self, experiments: Any, options: Mapping[str, Any]) -> None:
        if isinstance(experiments, str | os.PathLike) or hasattr(experiments, "columns"):
            from neurosim.slices.table import read_experiments  # pandas is slow to import

            experiments = read_experiments(experiments)
        experiments = [experiments] if isinstance(experiments, Experiment) else experiments
        if not isinstance(experiments, list | tuple) or not experiments:
            raise InputError("give a table, or a list with at least one ns.Experiment")
        self.experiments: list[Experiment] = []
        groups: dict[Any, list[tuple[Conditions, np.ndarray]]] = {}
        count = 0
        for number, experiment in enumerate(experiments):
            with concerning(f"experiment {number}"):
                conditions = self._add(experiment)
            places, count = np.arange(count, count + len(conditions)), count + len(conditions)
            kind = number if conditions.kind == "waveform" else conditions.kind
            groups.setdefault(kind, []).append((conditions, places))
        self.changes = np.concatenate([split(each.change)[0].ravel() for each in self.experiments])
        self.errors = np.concatenate([split(each.error)[0].ravel() for each in self.experiments])
        self._rigs = []
        for kind, group in groups.items():
            parts, all_places = zip(*group, strict=True)
            own = options if kind == "spikes" else {**options, "neuron": None}
            self._rigs.append((Rig(Conditions.joined(parts), **own), np.concatenate(all_places)))

    def _add(self, experiment: Any) -> Conditions:
        if not isinstance(experiment, tuple) or not 4 <= len(experiment) <= len(Experiment._fields):
            raise InputError(f"expected ns.Experiment(pre, post, change, error), got {experiment!r:.80}")
        given = Experiment(*experiment)
        if not self.experiments:
            with concerning("change"):
                self._dimension = split(given.change)[1]
        arrays = {}
        for key in ("change", "error", *(["x"] if given.x is not None else [])):
            with concerning(key):
                dimension = split(given.x)[1] if key == "x" else self._dimension
                arrays[key] = in_si(getattr(given, key), dimension), dimension
        if np.any(arrays["error"][0] <= 0):
            raise InputError("every error must be positive, because it divides its point's distance")
        conditions = Conditions.of(given.pre, given.post, {key: each.shape for key, (each, _) in arrays.items()})
        whole = {key: join(np.full(conditions.shape, each), dimension) for key, (each, dimension) in arrays.items()}
        self.experiments.append(given._replace(**whole))
        return conditions

    def predicted(self, model: SynapseModel, values: Mapping[str, Any]) -> np.ndarray:
        predicted, varied = np.empty(len(self.changes)), arrays_among(values)
        for key, (each, _) in varied.items():
            if each.size != len(predicted):
                raise InputError(f"{key} needs one value, or one for each of the {len(predicted)} measurements")
        for rig, places in self._rigs:
            own = {key: join(each.ravel()[places], dimension) for key, (each, dimension) in varied.items()}
            changes, dimension = split(rig.changes(model, {**values, **own}))
            with concerning("change"):
                require(self._dimension, dimension)
            predicted[places] = changes.reshape(len(places), -1).mean(axis=1)
        return predicted

    def residuals(self, model: SynapseModel, values: Mapping[str, Any]) -> np.ndarray:
        return (self.predicted(model, values) - self.changes) / self.errors

    def by_experiment(self, row: np.ndarray) -> list[Any]:
        shapes = [np.shape(each.change) for each in self.experiments]
        parts = np.split(row, np.cumsum([np.prod(each, dtype=int) for each in shapes])[:-1])
        return [join(part.reshape(shape)[()], self._dimension) for part, shape in zip(parts, shapes, strict=True)]


class _Space:
    """The free parameters, as a point in SI units within bounds."""

    def __init__(self, model: SynapseModel, free: Any, given: Mapping[str, Any], dt: float) -> None:
        names = [free] if isinstance(free, str) else list(free) if isinstance(free, Iterable) else [None]
        if not all(isinstance(key, str) for key in names):
            raise InputError(f"free must name parameters, not {free!r:.80}")
        free = free if isinstance(free, Mapping) else dict.fromkeys(names)
        if not free:
            raise InputError("free must name at least one parameter")
        self.dimensions: dict[str, Dimension] = {}
        rows = []
        for key, bounds in free.items():
            if key not in model.parameters:
                raise unknown("parameter", key, model.parameters)
            with concerning(f"the free parameter {key}"):
                if model.variables[key].type is not float:
                    raise InputError("only real numbers can be fitted")
                self.dimensions[key] = dimension = split(model.parameters[key])[1]
                start = scalar_in_si(given.get(key, model.parameters[key]), dimension)
                low, high = _bounds(bounds, dimension)
                if not low <= start <= high:
                    raise InputError(f"it starts at {join(start, dimension)}, outside its bounds; give {key}= as well")
                rows.append((start, low, high))
        self.start, self.low, self.high = np.array(rows).T
        self.is_time = np.array([each == TIME for each in self.dimensions.values()])
        self.grain = np.array([dt * (key in model.scheduling) for key in free])  # waits and lags are whole steps

    def values(self, point: np.ndarray) -> dict[str, Any]:
        pairs = zip(self.dimensions.items(), point, strict=True)
        return {key: join(float(value), dimension) for (key, dimension), value in pairs}


def _bounds(bounds: Any, dimension: Dimension) -> tuple[float, float]:
    if bounds is None:
        return 0 if dimension == TIME else -np.inf, np.inf
    both, found = split(bounds)
    if both.shape != (2,) or not both[0] < both[1]:
        raise InputError("its bounds must be (low, high), with low below high")
    if np.any(np.isfinite(both) & (both != 0)):
        require(found, dimension)
    return both[0], both[1]


def _globally_best(residuals: Callable[[np.ndarray], np.ndarray], space: _Space, seed: int) -> np.ndarray:
    for key, width in zip(space.dimensions, space.high - space.low, strict=True):
        if np.isinf(width):
            raise InputError(f"fit_rule: a global search needs finite bounds, but {key} has none")
    with Progress("searching", _MOST_ITERATIONS) as progress, np.errstate(invalid="ignore"):
        found = optimize.differential_evolution(
            lambda point: np.sum(residuals(point) ** 2),
            list(zip(space.low, space.high, strict=True)),
            maxiter=_MOST_ITERATIONS,
            atol=1,  # in chi-square: all candidates are then within about a standard error
            polish=False,
            seed=np.random.default_rng(seed),
            callback=lambda intermediate_result: progress(intermediate_result.nit),
        )
    # The rule's own values compete too. Passing them in as x0 would pull the whole search towards them.
    return found.x if found.fun < np.sum(residuals(space.start) ** 2) else space.start


def _locally_best(
    residuals: Callable[[np.ndarray], np.ndarray], space: _Space, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The best point near `start`, the derivatives there, and whether the search came to rest."""
    slopes = _Slopes(residuals, space)
    # SciPy's tolerances are absolute, and SI values span many powers of ten, so count in standard errors.
    norms = np.linalg.norm(slopes(start), axis=0)
    typical = np.where(start == 0, 1, np.abs(start))
    scales = np.where(norms > 0, 1 / np.where(norms > 0, norms, 1), typical)
    scales = np.where(space.is_time, np.minimum(scales, typical), scales)
    scales = np.maximum(scales, 10 * space.grain)
    iterations = itertools.count()

    def jacobian(scaled: np.ndarray) -> np.ndarray:
        progress(next(iterations))
        return slopes(start + (scaled - 1) * scales) * scales

    with Progress("fitting", _MOST_ITERATIONS) as progress:
        found = optimize.least_squares(
            lambda scaled: residuals(start + (scaled - 1) * scales),
            np.ones(len(start)),
            jacobian,
            bounds=((space.low - start) / scales + 1, (space.high - start) / scales + 1),
            ftol=1e-6,
            max_nfev=_MOST_ITERATIONS,
        )
    return np.clip(start + (found.x - 1) * scales, space.low, space.high), found.jac / scales, bool(found.success)


class _Slopes:
    """Central differences, each over a width that moves the predictions by a part of their errors.

    A fixed small width would see nothing of a parameter that starts at zero, or of a rule with thresholds.
    """

    def __init__(self, residuals: Callable[[np.ndarray], np.ndarray], space: _Space) -> None:
        self._residuals, self._space = residuals, space
        self._widths = np.where(space.start == 0, 1e-6, 1e-2 * np.abs(space.start))

    def __call__(self, point: np.ndarray) -> np.ndarray:
        return np.transpose([self._along(point, axis) for axis in range(len(point))])

    def _along(self, point: np.ndarray, axis: int) -> np.ndarray:
        space, width, slope = self._space, self._widths[axis], None
        value, narrowest = point[axis], 2 * space.grain[axis]
        widest = (space.high[axis] - space.low[axis]) / 10
        # A time stays well above zero, and its width within a fifth of it unless that shows nothing.
        lowest = max(space.low[axis], 0.8 * value) if space.is_time[axis] else space.low[axis]
        usual = max(value / 5, narrowest) if space.is_time[axis] else np.inf
        width = min(width, usual) or width
        for _ in range(10):
            width = max(min(width, widest), narrowest)
            below, above = point.copy(), point.copy()
            below[axis], above[axis] = max(value - width, lowest), min(value + width, space.high[axis])
            with np.errstate(invalid="ignore"):
                difference = self._residuals(above) - self._residuals(below)
            if not np.isfinite(response := np.linalg.norm(difference) / 2):
                width = widest = width / 10
                continue
            if response > _NOISE or slope is None:
                slope = difference / (above[axis] - below[axis]) * (response > _NOISE)
            elif slope.any():
                break  # narrower than the steps in which the result moves
            if response > _NOISE:
                self._widths[axis] = width
            wide_enough = response > _RESPONSE / 5 or width == widest or (width >= usual and response > _NOISE)
            if wide_enough and (response < 5 * _RESPONSE or width == narrowest):
                break
            width *= np.clip(_RESPONSE / response, 1e-3, 30) if response > _NOISE else 30
            width = min(width, max(usual, self._widths[axis])) if response > _NOISE else width
        if slope is None:
            key = list(space.dimensions)[axis]
            raise InputError(f"fit_rule: the rule has no result when {key} moves from {space.values(point)[key]}")
        return slope


def _uncertainty(jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors and correlations, for a rule that is about linear within them."""
    norms = np.linalg.norm(jacobian, axis=0)
    norms[norms == 0] = 1
    _, strengths, directions = np.linalg.svd(jacobian / norms, full_matrices=False)
    seen = strengths > 1e-6
    covariance = (directions[seen].T / strengths[seen] ** 2) @ directions[seen]
    deviations = np.where(np.linalg.norm(directions[~seen], axis=0) > 1e-3, np.nan, np.sqrt(covariance.diagonal()))
    return np.where(np.isnan(deviations), np.inf, deviations / norms), covariance / np.outer(deviations, deviations)
