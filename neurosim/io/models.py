"""Models and their values as plain data. A model is its text, which goes through the parser again."""

from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.language.composition import composed
from neurosim.language.models import Model, NeuronModel, SynapseModel
from neurosim.network.values import Distribution, LogNormal, Normal, Signal, Uniform
from neurosim.units.dimension import BASES, DIMENSIONLESS, TIME, Dimension
from neurosim.units.quantity import join, split

_DISTRIBUTIONS = {each.__name__: each for each in (Uniform, Normal, LogNormal)}


def unit_record(dimension: Dimension) -> dict[str, float]:
    return {base: power for base, power in zip(BASES, dimension.powers, strict=True) if power}


def unit_from(record: dict[str, float]) -> Dimension:
    return Dimension(tuple(float(record.get(base, 0)) for base in BASES)) * DIMENSIONLESS  # whole powers become ints


def value_record(value: Any) -> Any:
    """Text, a quantity, a distribution or a signal."""
    if isinstance(value, str):
        return value
    if isinstance(value, Signal):
        return {"signal": value.magnitudes, "interval": value.interval, "unit": unit_record(value.dimension)}
    if isinstance(value, Distribution):
        if type(value) not in _DISTRIBUTIONS.values():
            raise InputError(f"a model has a default of your own class {type(value).__name__}, which cannot be saved")
        return {
            "distribution": type(value).__name__,
            "arguments": value.arguments,
            "unit": unit_record(value.dimension),
        }
    magnitude, dimension = split(value)
    return {"value": magnitude, "unit": unit_record(dimension)}


def value_from(record: Any) -> Any:
    if isinstance(record, str):
        return record
    unit = unit_from(record["unit"])
    if "signal" in record:
        return Signal(join(record["signal"], unit), join(record["interval"], TIME))
    if "distribution" in record:
        first, second, *limits = (join(each, unit) if np.isfinite(each) else None for each in record["arguments"])
        return _DISTRIBUTIONS[record["distribution"]](first, second, **dict(zip(("low", "high"), limits, strict=False)))
    return join(record["value"], unit)


def model_record(model: Model) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": model.kind, "name": model.name, "parameters": _records(model.parameters)}
    record["initial"] = _records(model.initial)
    if isinstance(model, SynapseModel) and model.rules:
        return record | {"rules": [model_record(each) for each in model.rules]}
    record |= {"texts": dict(model.texts), "max_step": model.max_step}
    record["sets"] = {key: _records(values) for key, values in model.sets.items()}
    if isinstance(model, NeuronModel):
        return record | {"further_firing": model.further_firing}
    record["bounds"] = {key: [*map(value_record, pair)] for key, pair in record["texts"].pop("bounds").items()}
    return record


def model_from(record: dict[str, Any]) -> Model:
    values = {"parameters": _values(record["parameters"]), "initial": _values(record["initial"])}
    if "rules" in record:
        whole = composed([model_from(each) for each in record["rules"]])  # type: ignore[misc]
        return whole.using(**values["parameters"] | values["initial"])
    arguments = {**record["texts"], "name": record["name"], **values}
    arguments["max_step"] = record["max_step"] and join(record["max_step"], TIME)
    arguments["sets"] = {key: _values(each) for key, each in record["sets"].items()}
    if record["kind"] == SynapseModel.kind:
        bounds = {key: [*map(value_from, pair)] for key, pair in record["bounds"].items()}
        return SynapseModel(**arguments, bounds=bounds)
    model = NeuronModel(**arguments)
    for condition, equations in record["further_firing"]:
        model = model.also_firing(condition, equations)
    return model


def _records(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value_record(value) for key, value in values.items()}


def _values(records: dict[str, Any]) -> dict[str, Any]:
    return {key: value_from(record) for key, record in records.items()}
