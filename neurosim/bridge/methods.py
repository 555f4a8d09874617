"""Brian2's own integrators, arranged to do what ours do where Brian2 has no direct match."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.engine.scope import Scope
from neurosim.errors import InputError
from neurosim.language.expression import Updates
from neurosim.language.linear import as_linear, influences

_FINE_STEP = 0.005  # in time constants; Runge-Kutta's error is then below 1e-11
_MAX_FINE_STEPS = 200
_DISTINCT = 1e-3  # closer rates lose too many digits in Brian2's closed form


def in_substeps(method: str, count: int) -> str | Callable[..., str]:
    """A method that takes `count` steps of one of Brian2's within each `dt`."""
    if count == 1:
        return method

    def updater(equations: Any, variables: Any = None, method_options: Any = None) -> str:
        code = b2.StateUpdateMethod.stateupdaters[method](equations, variables)
        return "\n".join(with_times(code, f"(dt/{count})", f"(t + {k}*dt/{count})") for k in range(count))

    return updater


def with_times(code: str, dt: str, t: str = "t") -> str:
    from brian2.utils.stringtools import word_substitute

    return word_substitute(word_substitute(code, {"dt": "ns_span"}), {"t": t, "ns_span": dt})


def fine_steps_for(derivatives: Updates, scope: Scope, always: bool = False) -> int | None:
    """How many Runge-Kutta steps stand in for an exact one; None if Brian2's closed form will do, unless `always`.

    That form fails for equal time constants, for singular systems and for most feedback loops.
    """
    rows: dict[str, Any] = {key: as_linear(each, derivatives).coefficients for key, each in derivatives.items()}  # type: ignore[union-attr]
    values = {(a, b): scope.evaluate(each) for a, row in rows.items() for b, each in row.items()}

    def troubles(a: str, b: str) -> bool:
        rate, other = values.get((a, a), 0), values.get((b, b), 0)
        if a == b:
            return bool(np.any(np.abs(rate) < _DISTINCT))
        close = np.any(np.abs(rate - other) <= _DISTINCT * np.abs(rate)) and rows[a].get(a) is not rows[b].get(b)
        return bool(close) or a in influences(derivatives, b)

    if not always and not any(troubles(a, b) for a in derivatives for b in influences(derivatives, a)):
        return None
    entries = np.broadcast_arrays(*(values.get((a, b), 0.0) for a in rows for b in rows))
    matrices = np.unique(np.stack(entries, axis=-1).reshape(-1, len(entries)), axis=0)
    fastest = np.abs(np.linalg.eigvals(matrices.reshape(-1, len(rows), len(rows)))).max(initial=0)
    steady = all(each.names <= scope.fixed(each.names, [None, "own"]) for row in rows.values() for each in row.values())
    count = max(math.ceil(fastest * scope.clock.dt / _FINE_STEP), 1 if steady else 16)
    if count > _MAX_FINE_STEPS:
        raise InputError("Brian2 has no exact solution for these equations, and they are too stiff for its rk4")
    return count
