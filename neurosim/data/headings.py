"""What the name of a column says: what it holds, and in which unit."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from neurosim.errors import InputError, UnitError
from neurosim.language.checking import constant_value
from neurosim.units import UNITS, cm2, ms, mV, second, uA, us
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import join, require, scalar_in_si, split

_SPELLINGS = {
    "s sec secs seconds": second,
    "msec millisecond milliseconds": ms,
    "usec microsecond microseconds": us,
    "min minutes": 60 * second,
    "V volts": UNITS["volt"],
    "millivolts": mV,
    "A amps amperes": UNITS["amp"],
    "S": UNITS["siemens"],
    "uA/cm2": uA / cm2,
}
_UNITS = UNITS | {word: unit for words, unit in _SPELLINGS.items() for word in words.split()}
_TIMES = {word: unit for word, unit in _UNITS.items() if split(unit)[1] == TIME}
_TIME_NAME = r"(spike|event|sample)?(t|time|times|timestamps?)|spikes?"
COUNTER = r"s?(ids?|index|number|no)?"  # how the name of a column that numbers things may end
TRIAL_NAME = rf"(trial|sweep|episode|repetition){COUNTER}"


class Heading(NamedTuple):
    """`name` is in lower case, without spaces or unit. `note` is what stands where a unit may."""

    name: str
    note: str = ""

    @classmethod
    def of(cls, text: str) -> "Heading":
        """From forms such as "Time (ms)", "time [ms]", "time_ms", "t / ms" and "time in ms".

        R and MATLAB turn the first into "Time..ms." and "Time_ms_". A code page can spoil one prefix, micro.
        """
        text = unicodedata.normalize("NFKC", text[:200]).replace("^", "").strip().rstrip("._")
        text = re.sub(r"μ|(?<![^\W_])\ufffd(?=(s|sec|[AVS])\b)", "u", text)
        name, note = text, ""
        if found := re.fullmatch(r"(.*)[(\[] *([^()\[\]]*?) *[)\]]", text):
            name, note = found.groups()
        elif found := re.fullmatch(r"(.*?)(?: in |[ _./]+)([^\W_]+(?:/cm2)?)", text):
            # Without brackets only the exact symbol counts, and no lone capital: I_Na and "cell A" state no unit.
            exact = found[2] in _UNITS and not re.fullmatch("[A-Z]", found[2])
            if exact or (found[2].lower() in _TIMES and cls.of(found[1]).is_time):
                name, note = found.groups()
        return cls(re.sub(r"[\W_]", "", name.lower()), note)

    @property
    def is_time(self) -> bool:
        return bool(re.fullmatch(_TIME_NAME, self.name))

    def unit(self, dimension: Dimension | None = None) -> Any:
        """The unit that it states, if any. Where capitals were lost, it must be the only one that fits."""
        units = _TIMES if dimension == TIME else _UNITS
        if self.note in units or not (dimension == TIME or self.note.isupper() or self.note.islower()):
            return _UNITS.get(self.note)
        alike = [unit for word, unit in units.items() if word.lower() == self.note.lower()]
        return alike[0] if len(alike) == 1 else _UNITS.get(self.note)


def as_unit(text: str) -> str:
    """The text without brackets, if it is a unit; else nothing."""
    heading = Heading.of(text if text.startswith(("(", "[")) else f"({text})")
    return heading.note if not heading.name and heading.unit() is not None else ""


def agreed_unit(stated: Any, given: Any, option: str, dimension: Dimension | None = None) -> Any:
    """The unit that a file states or that the user gives. One of them is needed, and they must not differ."""
    if isinstance(given, str):
        given = Heading("", as_unit(given)).unit(dimension) if as_unit(given) else constant_value(given)
    if given is not None:
        given = join(scalar_in_si(given, split(given)[1]), split(given)[1])
        if split(given)[0] <= 0:
            raise InputError(f"{option} must be positive")
    if stated is None and given is None:
        example = "ms" if dimension == TIME else "pA"
        raise UnitError(
            f"its unit is not stated; give {option}=, or end the column's name with one, such as ({example})"
        )
    unit = stated if given is None else given
    if dimension is not None:
        require(split(unit)[1], dimension)
    if stated is not None and (split(stated)[1] != split(unit)[1] or not np.isclose(stated / unit, 1)):
        raise UnitError(f"the file counts in units of {stated}, but {option} is {given}")
    return unit
