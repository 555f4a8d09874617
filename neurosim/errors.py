"""The errors that neurosim raises, and helpers that make them name their cause."""

import difflib
from collections.abc import Iterable


class NeurosimError(Exception):
    """Base of every error that neurosim raises on purpose."""


class InputError(NeurosimError, ValueError):
    """A model, value or argument that cannot be used. Nothing was changed."""


class UnitError(InputError):
    """Physical units that do not fit."""


class UnknownNameError(InputError, AttributeError, LookupError):
    """A name that means nothing here."""


class OutOfRangeError(InputError, IndexError):
    """An index past the end of a group."""


class SimulationError(NeurosimError, RuntimeError):
    """A run that had to stop. The network rests at a whole step."""


class concerning:
    """Puts `subject` in front of the message of any input error raised inside. A generator would cost 1 µs."""

    __slots__ = ("_subject",)

    def __init__(self, subject: object) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            error.args = (f"{self._subject}: {error}",)


def unknown(kind: str, name: object, known: Iterable[str], remote: Iterable[str] = ()) -> UnknownNameError:
    """An error that offers the nearest known name, or else the nearest `remote` one, or else a list."""
    names = sorted(each for each in known if not each.startswith("_"))
    for candidates in (names, remote):
        by_lower_case = {each.lower(): each for each in candidates}
        if nearest := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
            return UnknownNameError(f"unknown {kind} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?")
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return UnknownNameError(f"unknown {kind} {name!r}. Known: {listed or 'none'}")
