"""Physical units, under Brian2's names. Every constant here is also a unit in equations."""

from typing import Any

from neurosim.units import dimension as _dimension
from neurosim.units.quantity import Quantity, join


def _scaled(unit: Any, *factors: float) -> list[Any]:
    units = [factor * unit for factor in factors]
    for each in units:
        each.flags.writeable = False
    return units


volt, mV, uV = _scaled(join(1, _dimension.VOLTAGE), 1, 1e-3, 1e-6)
amp, mA, uA, nA, pA = _scaled(join(1, _dimension.CURRENT), 1, 1e-3, 1e-6, 1e-9, 1e-12)
second, ms, us = _scaled(join(1, _dimension.TIME), 1, 1e-3, 1e-6)
metre, cm, mm, um = _scaled(join(1, _dimension.LENGTH), 1, 1e-2, 1e-3, 1e-6)
(mole,) = _scaled(join(1, _dimension.AMOUNT), 1)
(kelvin,) = _scaled(join(1, _dimension.TEMPERATURE), 1)
hertz, kHz = _scaled(1 / second, 1, 1e3)
siemens, mS, uS, nS, pS = _scaled(amp / volt, 1, 1e-3, 1e-6, 1e-9, 1e-12)
ohm, kohm, Mohm, Gohm = _scaled(volt / amp, 1, 1e3, 1e6, 1e9)
farad, uF, nF, pF = _scaled(siemens * second, 1, 1e-6, 1e-9, 1e-12)
coulomb, ncoulomb, pcoulomb = _scaled(amp * second, 1, 1e-9, 1e-12)
(joule,) = _scaled(volt * coulomb, 1)
molar, mM, uM, nM = _scaled(mole / metre**3, 1e3, 1, 1e-3, 1e-6)
cm2, um2 = _scaled(metre**2, 1e-4, 1e-12)

Hz, meter, ampere = hertz, metre, amp
mvolt, uvolt, msecond, usecond, khertz, mmolar, umolar, nmolar = mV, uV, ms, us, kHz, mM, uM, nM
mamp, uamp, namp, pamp, ufarad, nfarad, pfarad = mA, uA, nA, pA, uF, nF, pF
msiemens, usiemens, nsiemens, psiemens, umetre, umeter = mS, uS, nS, pS, um, um

UNITS: dict[str, Quantity] = {name: unit for name, unit in globals().items() if isinstance(unit, Quantity)}
__all__ = ["Quantity", *UNITS]
