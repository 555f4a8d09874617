"""A measured value beside the value that it should have."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Check:
    """Make one with `close`, `at_least` or `at_most`. `source` says where `expected` comes from.

    A value that is NaN fails every check.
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
        allowed = rel * abs(expected) if within is None else within
        relation = f"within {within:.3g}" if within is not None else f"within {100 * rel:g}%" if rel else "exactly"
        return cls(name, value, expected, source, bool(abs(value - expected) <= allowed), relation)

    @classmethod
    def at_least(cls, name: str, value: Any, expected: Any, source: str) -> Self:
        return cls(name, value, expected, source, bool(value >= expected), "or more")

    @classmethod
    def at_most(cls, name: str, value: Any, expected: Any, source: str) -> Self:
        return cls(name, value, expected, source, bool(value <= expected), "or less")

    def __str__(self) -> str:
        comparison = f"{self.value:.6g}; expected {self.expected:.6g} {self.relation}"
        return f"{'pass' if self.ok else 'FAIL'}  {self.name}: {comparison}\n      ({self.source})"
