"""Expressions computed with NumPy, for all that happens outside the time loop."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.language.expression import Expr, walk
from neurosim.language.functions import CONSTANTS, RANDOM, numpy_function
from neurosim.language.linear import propagators

# Given a random function's name and arguments, returns one draw for each element.
Draw = Callable[..., Any]
_NO_NAMES: dict[str, Any] = {}
_OWN_WAY = {"number", "unit", "name", "propagators", "entry", *RANDOM}  # all else is one NumPy function


def evaluate_all(roots: Sequence[Expr], lookup: Callable[[str], Any], draw: Draw | None = None) -> list[Any]:
    """The SI values of expressions, as floats. `lookup` gives the values of names."""
    nodes = list(walk(roots))
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    values: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes:
            values[node] = _value(node, [values[arg] for arg in node.args], lookup, draw)
            for arg in node.args:  # with millions of synapses, every live array counts
                uses[arg] -= 1
                if not uses[arg]:
                    del values[arg]
    return [values[root] for root in roots]


def specialised(roots: Sequence[Expr], varying: Set[str], lookup: Callable[[str], Any]) -> Callable[[], list[Any]]:
    """`evaluate_all` as a function, for repeated calls between which only the `varying` names change."""
    nodes = list(walk(roots, is_leaf=lambda node: node.names.isdisjoint(varying)))
    fixed = [node for node in nodes if node.names.isdisjoint(varying)]
    known = dict(zip(fixed, evaluate_all(fixed, lookup), strict=True))
    rest = [(node, numpy_function(node.op) if node.op not in _OWN_WAY else None) for node in nodes if node not in known]

    @np.errstate(all="ignore")
    def evaluate_rest() -> list[Any]:
        values = known.copy()
        for node, function in rest:
            args = [values[arg] for arg in node.args]
            values[node] = np.asarray(function(*args), float) if function else _value(node, args, lookup, None)
        return [values[root] for root in roots]

    return evaluate_rest


def evaluate(root: Expr, lookup: Callable[[str], Any] = _NO_NAMES.__getitem__, draw: Draw | None = None) -> Any:
    return evaluate_all([root], lookup, draw)[0] if root.args else _value(root, [], lookup, draw)


def _value(node: Expr, args: list[Any], lookup: Callable[[str], Any], draw: Draw | None) -> Any:
    match node.op:
        case "number":
            return np.float64(node.value)
        case "unit":
            return np.float64(CONSTANTS[node.value][0])
        case "name":
            return np.asarray(lookup(node.value), dtype=float)
        case "propagators":
            entries = np.stack(np.broadcast_arrays(*args), axis=-1)
            return propagators(entries.reshape(*entries.shape[:-1], node.value, node.value))
        case "entry":
            which, row, column = node.value
            return args[0][which][..., row, column]
        case op if op in RANDOM:
            if draw is None:
                raise InputError(f"{op}() cannot be used here")
            return np.asarray(draw(op, *args), dtype=float)
    return np.asarray(numpy_function(node.op)(*args), dtype=float)


def drawing_from(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Draw:
    """Random functions that give an array of `shape`."""

    def draw(function: str, *args: Any) -> np.ndarray:
        if function == "poisson":
            if not np.all((args[0] >= 0) & (args[0] < 1e18)):
                raise InputError("the mean of poisson() must be finite and not negative")
            return rng.poisson(args[0], shape)
        return rng.random(shape) if function == "rand" else rng.standard_normal(shape)

    return draw
