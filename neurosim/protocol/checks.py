"""What a protocol finds: results, data, and measured values beside the values that they should have."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from neurosim.errors import InputError
from neurosim.pages.text import spoken


@dataclass(frozen=True)
class Check:
    """Make one with `close`, `at_least` or `at_most`. `source` says where `expected` comes from.

    An array must pass in every element. NaN and an empty array fail every check.
    """

    name: str
    value: Any
    expected: Any
    source: str
    ok: bool
    relation: str

    @classmethod
    def close(cls, name: str, value: Any, expected: Any, source: str, *, rel: float = 0, within: Any = None) -> Self:
        """Equal to the relative tolerance `rel`, or else to the absolute one, `within`."""
        allowed = rel * np.abs(expected) if within is None else within
        relation = (
            f"within {spoken(within, 3)}" if within is not None else f"within {100 * rel:g}%" if rel else "exactly"
        )
        gap = np.abs(np.multiply(value, 1.0) - expected)
        return cls(name, value, expected, source, _holds(np.isfinite(gap) & (gap <= allowed)), relation)

    @classmethod
    def at_least(cls, name: str, value: Any, expected: Any, source: str) -> Self:
        return cls(name, value, expected, source, _holds(np.greater_equal(value, expected)), "or more")

    @classmethod
    def at_most(cls, name: str, value: Any, expected: Any, source: str) -> Self:
        return cls(name, value, expected, source, _holds(np.less_equal(value, expected)), "or less")

    def __str__(self) -> str:
        comparison = f"{spoken(self.value)}; expected {spoken(self.expected)} {self.relation}"
        return f"{'pass' if self.ok else 'FAIL'}  {self.name}: {comparison}\n      ({self.source})"


@dataclass
class Outcome:
    """What a protocol's `run` returns: headline numbers, checks, and the data that its figure needs."""

    results: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)


def checked_outcome(outcome: Any, origin: object) -> Outcome:
    if not isinstance(outcome, Outcome):
        raise InputError(f"{origin}: run must return an ns.Outcome, not {outcome!r:.80}")
    if not all(isinstance(check, Check) for check in outcome.checks):
        raise InputError(f"{origin}: each check must be an ns.Check")
    return outcome


def _holds(outcomes: Any) -> bool:
    return bool(np.size(outcomes) and np.all(outcomes))
