"""Lets a protocol's run learn which models its networks used."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from neurosim.language.models import Model

_used: ContextVar[dict[int, Model]] = ContextVar("models")


def note_model(model: Model) -> None:
    _used.get({})[id(model)] = model


@contextmanager
def noting_models() -> Iterator[dict[int, Model]]:
    """The values are the models given to `net.neurons` and `net.connect` within the block."""
    used: dict[int, Model] = {}
    token = _used.set(used)
    try:
        yield used
    finally:
        _used.reset(token)
