"""Integration methods. Each turns derivatives into the update for one step."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

from neurosim.errors import InputError, unknown
from neurosim.language import limits
from neurosim.language.expression import (
    DT,
    TIME,
    ZERO,
    Expr,
    Updates,
    apply,
    name,
    names_in,
    select,
    substitute_all,
    walk,
)
from neurosim.language.linear import as_linear, influences, is_linear, relax, solve
from neurosim.language.parser import parse_expression

METHODS = ("exact", "exponential_euler", "euler", "rk2", "rk4")
FREE = name("not_refractory")

# Each stage looks ahead by this part of a step, along the slope before it, and has this weight.
_RUNGE_KUTTA: dict[str, list[tuple[float, float]]] = {
    "euler": [(0, 1)],
    "rk2": [(0, 0), (1 / 2, 1)],
    "rk4": [(0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)],
}


def is_noise(identifier: str) -> bool:
    return identifier == "xi" or identifier.startswith("xi_")


def noise_draw(identifier: str) -> Expr:
    """White noise, averaged over a step."""
    return parse_expression("randn()", identifier) / apply("sqrt", DT)


def choose_method(derivatives: Mapping[str, Expr], method: str | None) -> str:
    """Check that the named method applies, or choose the best one. Either must keep within the limits."""
    method = _fitting_method(derivatives, method)
    if method == "exact":
        for variable in derivatives:
            limits.COUPLED.check(len(influences(derivatives, variable)))
    # The rest is computed before the run. The kernel's writer checks again, once it knows all that changes.
    changing = sum(
        bool(node.args) and not derivatives.keys().isdisjoint(node.names) for node in walk(derivatives.values())
    )
    limits.KERNEL.check(changing * len(_RUNGE_KUTTA.get(method, ())))
    return method


def _fitting_method(derivatives: Mapping[str, Expr], method: str | None) -> str:
    if method is not None:
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        if obstacle := _obstacle(derivatives, method):
            raise InputError(f"the method {method!r} does not apply: {obstacle}")
        return method
    for candidate in ("exact", "exponential_euler", "rk4"):
        if not _obstacle(derivatives, candidate):
            return candidate
    if obstacle := _obstacle(derivatives, "euler"):
        raise InputError(obstacle)
    _refuse_ambiguous_noise(derivatives)
    return "euler"


def steadiest_method(derivatives: Mapping[str, Expr]) -> str:
    """What to try after a blow-up. Euler has no stages that could overshoot an exponential upswing."""
    return "euler" if _obstacle(derivatives, "exponential_euler") else "exponential_euler"


def _obstacle(derivatives: Mapping[str, Expr], method: str) -> str | None:
    for variable, derivative in derivatives.items():
        noises = set(filter(is_noise, derivative.names))
        if noises and method != "euler":
            return f"d{variable}/dt has noise, which needs 'euler'"
        if not is_linear(derivative, noises):
            return f"d{variable}/dt is not linear in its noise"
        if method == "exact" and "t" in derivative.names:
            return f"d{variable}/dt depends on t"
        if method == "exact" and not is_linear(derivative, derivatives):
            return f"d{variable}/dt is not linear"
        if method == "exponential_euler" and as_linear(derivative, [variable]) is None:
            return f"d{variable}/dt is not linear in {variable}"
    return None


def noise_amplitudes(derivative: Expr) -> list[Expr]:
    linear: Any = as_linear(derivative, set(filter(is_noise, derivative.names)))
    return list(linear.coefficients.values())


def _refuse_ambiguous_noise(derivatives: Mapping[str, Expr]) -> None:
    noisy = {variable for variable, derivative in derivatives.items() if any(map(is_noise, derivative.names))}
    for variable in sorted(noisy):
        for factor in sorted(names_in(noise_amplitudes(derivatives[variable])) & derivatives.keys()):
            if influences(derivatives, factor) & noisy:
                raise InputError(
                    f"the noise in d{variable}/dt is multiplied by {factor}, which is itself noisy, so Itô "
                    "and Stratonovich disagree. Name method='euler' to choose Itô"
                )


def integrate(
    derivatives: Mapping[str, Expr],
    method: str,
    span: Expr = DT,
    clamped: Collection[str] = (),
    signals: Collection[str] = (),
) -> Updates:
    """The update over `span`, from the time `t`.

    Variables in `clamped` stand still unless `not_refractory`. Runge-Kutta stages read the
    names in `signals` at their own time, as Brian2's do.
    """
    key = tuple(derivatives.items()), method, span, frozenset(clamped), frozenset(signals)
    return dict(_integrate(*key))


@functools.lru_cache(maxsize=256)
def _integrate(
    items: tuple[tuple[str, Expr], ...],
    method: str,
    span: Expr,
    clamped: frozenset[str],
    signals: frozenset[str],
) -> Updates:
    derivatives = dict(items)
    if method == "exact":
        updates = solve(derivatives, span)
        # What a clamped variable acts on follows another linear system during the refractory time.
        resting = solve({key: value for key, value in items if key not in clamped}, span)
        updates |= {key: select(FREE, updates[key], value) for key, value in resting.items()}
    elif method == "exponential_euler":
        updates = {key: _exponential_euler(key, derivatives, span) for key in derivatives}
    else:
        noises = {each: noise_draw(each) for each in names_in(derivatives.values()) if is_noise(each)}
        updates = _runge_kutta(substitute_all(derivatives, noises), method, span, clamped, signals)
    return {key: select(FREE, new, name(key)) if key in clamped else new for key, new in updates.items()}


def _exponential_euler(variable: str, derivatives: Mapping[str, Expr], span: Expr) -> Expr:
    linear: Any = as_linear(derivatives[variable], [variable])
    rate, state = linear.coefficients.get(variable, ZERO), name(variable)
    if rate.names.isdisjoint(derivatives):
        return relax(state, rate, linear.offset, span)
    # A rate that changes must be exponentiated in every step, so use the form that does it once.
    return state + apply("exprel", rate * span) * ((rate * state + linear.offset) * span)


def _runge_kutta(
    derivatives: Updates, method: str, span: Expr, clamped: frozenset[str], signals: frozenset[str]
) -> Updates:
    updates = {key: name(key) for key in derivatives}
    slopes = derivatives = {key: _collected(key, value) for key, value in derivatives.items()}
    # A clamped variable's own result is discarded, so its stages matter only where free ones see them.
    clamped &= names_in(value for key, value in derivatives.items() if key not in clamped)
    for ahead, weight in _RUNGE_KUTTA[method]:
        if ahead:
            time = TIME + span * ahead
            stage = {key: name(key) + slope * (span * ahead) for key, slope in slopes.items()}
            stage |= {key: select(FREE, stage[key], name(key)) for key in clamped & stage.keys()}
            stage |= {key: Expr("sample", (time,), key) for key in signals}
            slopes = substitute_all(derivatives, stage | {"t": time})
        updates = {key: updates[key] + slopes[key] * (span * weight) for key in updates}
    return updates


def _collected(variable: str, derivative: Expr) -> Expr:
    """Write a*x + b where x occurs in several terms: a stage then waits for one operation on the last."""
    linear = as_linear(derivative, [variable])
    if linear is None or sum(name(variable) in node.args for node in walk([derivative])) < 2:
        return derivative
    return linear.offset + linear.coefficients[variable] * name(variable)
