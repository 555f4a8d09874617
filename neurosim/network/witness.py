"""Lets a protocol's run learn which models and which hardware its networks used."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from neurosim.language.models import Model
from neurosim.network.hardware import Hardware


class Used(NamedTuple):
    models: dict[object, Model]  # its values were given to `net.neurons` and `net.connect`
    hardware: set[Hardware]


_used: ContextVar[Used] = ContextVar("used")


def note_model(model: Model) -> None:
    """Copies with other defaults, of which a fit makes thousands, share their variables and count once."""
    if used := _used.get(None):
        used.models.setdefault((model.name, id(model.variables)), model)


def note_hardware(hardware: Hardware) -> None:
    if used := _used.get(None):
        used.hardware.add(hardware)


@contextmanager
def noting_use() -> Iterator[Used]:
    token = _used.set(used := Used({}, set()))
    try:
        yield used
    finally:
        _used.reset(token)
