"""Values and models as the text that a user would type."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.language.checking import constant_value
from neurosim.language.equations import Variable
from neurosim.language.library import library_files, load_model, read_table
from neurosim.language.models import Model, NeuronModel, SynapseModel
from neurosim.language.parser import Statement, text_of
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import join, split

_MOST_VALUES = 1000  # of an array among a model's defaults; a longer one is only described


def spoken(value: Any, digits: int = 6) -> str:
    is_real = isinstance(value, float | np.floating | np.ndarray) and np.ndim(value) == 0
    with np.printoptions(precision=digits - 2, linewidth=10_000, threshold=20):
        return f"{value:.{digits}g}" if is_real else " ".join(str(value).split("\n"))


def typed(value: Any) -> Any:
    """Numbers as TOML holds them. One with a unit becomes text that reads back to the last bit."""
    magnitude, dimension = split(value)
    if not dimension:
        return magnitude.tolist()
    return np.vectorize(lambda each: _exact(float(each), dimension), otypes=[object])(magnitude).tolist()


def _exact(magnitude: float, dimension: Dimension) -> str:
    size, symbol = dimension.handy_unit(abs(magnitude))
    for text in (f"{magnitude / size:.12g} {symbol}", f"{magnitude / size!r} {symbol}"):
        try:
            if split(constant_value(text))[0] == magnitude:
                return text
        except InputError:  # a symbol for the eye only
            break
    return f"{magnitude!r} * {dimension}"


def table_of(model: Model) -> dict[str, Any]:
    """The model in the form of its file. Rules that were combined are one model here."""
    declared = [each for each in model.variables.values() if "parameter" not in each.flags]
    table: dict[str, Any] = {"kind": model.kind, "name": model.name, "citation": _citation(model)}
    table["equations"] = _lines(map(_equation, declared))
    if isinstance(model, NeuronModel):
        threshold, period, reset = (model._firing[key] for key in ("threshold", "refractory", "reset"))
        table |= {"threshold": threshold and text_of(threshold), "reset": _lines(reset)}
        table |= {"refractory": period and text_of(period), "method": model.method}
    elif isinstance(model, SynapseModel):
        table |= {"on_pre": _lines(model.on_pre), "on_post": _lines(model.on_post), "method": model.named_method}
        for side in ("pre", "post"):
            table[f"after_{side}"] = _timed((each.wait, each.block) for each in model.later if each.side == side)
        table["bounds"] = {key: [text_of(each) for each in pair] for key, pair in model.bounds.items()}
    table["max_step"] = model.max_step and typed(join(model.max_step, TIME))
    table["every"] = _timed((each.interval, each.block) for each in model.periodic)
    for key, values in (("parameters", model.parameters), ("initial", model.initial)):
        table[key] = {name: _default(value) for name, value in values.items()}
    return {key: value for key, value in table.items() if value}


def _citation(model: Model) -> str:
    """Of the library's models among its parts. A model of the user's may have taken such a name."""
    names = [part.partition(":")[0] for part in (model.name or "").split(" + ")]
    ours = [each for each in names if each in library_files() and load_model(each).equations in model.equations]
    return "; ".join(dict.fromkeys(read_table(library_files()[each])["citation"] for each in ours))


def _equation(variable: Variable) -> str:
    unit = {bool: "boolean", int: "integer"}.get(variable.type, str(variable.dimension))
    flags = ", ".join(sorted(variable.flags - {"target's unit"}))
    ending = ("target" if "target's unit" in variable.flags else unit) + f" ({flags})" * bool(flags)
    if variable.expression is None:
        return f"{variable.name} : {ending}"
    left = f"d{variable.name}/dt" if variable.kind == "differential" else variable.name
    right = text_of(variable.expression)
    if variable.lag is not None:
        right = f"delayed({right}, {text_of(variable.lag)})"
    return f"{left} = {f'{variable.total}({right})' if variable.total else right} : {ending}"


def _lines(lines: Iterable[str | Statement]) -> str:
    # Combined rules have temporaries such as efficacy[0], which nobody can type.
    return "".join(f"{line}\n" for line in lines).replace("[", "_").replace("]", "")


def _timed(blocks: Iterable[tuple[Any, Iterable[Statement]]]) -> dict[str, str]:
    table: dict[str, str] = {}
    for time, block in blocks:
        table[text_of(time)] = table.get(text_of(time), "") + _lines(block)
    return table


def _default(value: Any) -> Any:
    try:
        return typed(value) if split(value)[0].size <= _MOST_VALUES else spoken(value)
    except InputError:  # an expression, a distribution or a signal
        return str(value)
