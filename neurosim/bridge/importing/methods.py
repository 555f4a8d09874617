"""How Brian2 would integrate a group."""

from typing import Any, NamedTuple

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.errors import InputError
from neurosim.language.integrators import METHODS

Unsupported = b2.stateupdaters.base.UnsupportedEquationsException


class Integration(NamedTuple):
    """One of our methods, or else the statements that Brian2 has for a step. With neither, nothing moves."""

    method: str | None = None
    code: str = ""


def integration_of(census: Census, group: Any) -> Integration:
    updater, equations = group.state_updater, group.equations
    if updater is None or not updater.active or not equations.diff_eq_names:
        return Integration()
    variables = {key: census.resolve(group, key) for key in {*equations.names, *equations.identifiers, "dt"}}
    if None in variables.values():
        return Integration("euler")  # translating the equations will name what is missing
    choice, registered = updater.method_choice, b2.StateUpdateMethod.stateupdaters
    candidates = [choice] if isinstance(choice, str) or callable(choice) else list(choice)
    for candidate in candidates:
        method = registered.get(candidate.lower()) if isinstance(candidate, str) else candidate
        if method is None or type(method).__name__.startswith("GSL"):
            raise InputError(f"the method {candidate!r} has no counterpart here; try 'rk4' with a small dt")
        ours = next((each for each in METHODS if registered[each] is method), None)
        if census.steps_in(float(updater.clock.dt_)) != 1:
            ours = None
        if ours and len(candidates) == 1 and not equations.is_stochastic:
            return Integration(ours)  # asking Brian2 would cost seconds of symbolic work
        try:
            code = method(equations, variables, updater.method_options if len(candidates) == 1 else None)
        except Unsupported:
            continue
        except Exception as error:  # SymPy has many ways to fail
            raise InputError(f"Brian2 itself fails on these equations with {candidate!r}: {error!r:.200}") from None
        if not isinstance(code, str):
            raise InputError(f"the method {candidate!r} runs code of its own")
        return Integration(ours, "" if ours else code)
    raise InputError(f"Brian2 itself cannot integrate these equations with method={choice!r}")
