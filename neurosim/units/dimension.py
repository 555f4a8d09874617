"""Physical dimensions, and how to write them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from neurosim.errors import UnitError

# Volt stands in for the kilogram: the system stays coherent SI and reads as electrophysiology.
BASES = ("volt", "amp", "second", "metre", "mole", "kelvin")
MAX_POWER = 100


@dataclass(frozen=True)
class Dimension:
    """The power of each of `BASES`."""

    powers: tuple[float, ...] = (0,) * len(BASES)

    def __mul__(self, other: Dimension) -> Dimension:
        return _rounded([a + b for a, b in zip(self.powers, other.powers, strict=True)])

    def __truediv__(self, other: Dimension) -> Dimension:
        return _rounded([a - b for a, b in zip(self.powers, other.powers, strict=True)])

    def __pow__(self, exponent: float) -> Dimension:
        return _rounded([power * exponent for power in self.powers])

    def __bool__(self) -> bool:
        return any(self.powers)

    def __str__(self) -> str:
        """The SI unit, as equations spell it."""
        if self in _NAMED:
            return _NAMED[self][0]
        above, below = (
            [
                base if abs(power) == 1 else f"{base}**{abs(power):g}"
                for base, power in zip(BASES, self.powers, strict=True)
                if power * sign > 0
            ]
            for sign in (1, -1)
        )
        return "/".join(["*".join(above) or "1", *below])

    def handy_unit(self, magnitude: float) -> tuple[float, str]:
        """The size and symbol of a unit in which an SI `magnitude` is a handy number."""
        if self not in _NAMED:
            return _CUSTOMARY.get(self, (1.0, str(self) if self else ""))
        _, symbol, prefixes = _NAMED[self]
        choices = [(_PREFIXES[prefix], prefix.strip() + symbol) for prefix in prefixes]
        if magnitude == 0 or not math.isfinite(magnitude):
            return choices[0]
        return max((each for each in choices if each[0] <= magnitude * 1.000001), default=min(choices))


def _rounded(powers: list[float]) -> Dimension:
    if not all(abs(p) <= MAX_POWER for p in powers):
        raise UnitError(f"the exponent of a unit is too large: the limit is {MAX_POWER}")
    # Thirds must add up and cancel, although they have no exact float.
    return Dimension(
        tuple(round(p) if abs(p - round(p)) < 1e-9 else float(Fraction(p).limit_denominator(10**6)) for p in powers)
    )


DIMENSIONLESS = Dimension()
VOLTAGE, CURRENT, TIME, LENGTH, AMOUNT, TEMPERATURE = (
    Dimension(tuple(int(base == other) for other in BASES)) for base in BASES
)
FREQUENCY = TIME**-1
CONDUCTANCE = CURRENT / VOLTAGE

_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, " ": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}

# Name, symbol, and the prefixes worth showing, the most usual first.
_NAMED = {
    VOLTAGE: ("volt", "V", "m "),
    CURRENT: ("amp", "A", "pnum "),
    TIME: ("second", "s", "m "),
    LENGTH: ("metre", "m", "um "),
    FREQUENCY: ("hertz", "Hz", " k"),
    CONDUCTANCE: ("siemens", "S", "num "),
    CONDUCTANCE**-1: ("ohm", "ohm", "M kG"),
    CONDUCTANCE * TIME: ("farad", "F", "pnum "),
    CURRENT * TIME: ("coulomb", "C", "pnum "),
}
_CUSTOMARY = {
    CURRENT / LENGTH**2: (1e-2, "uA/cm2"),
    CONDUCTANCE / LENGTH**2: (10.0, "mS/cm2"),
    CONDUCTANCE * TIME / LENGTH**2: (1e-2, "uF/cm2"),
    AMOUNT / LENGTH**3: (1.0, "mM"),
}
