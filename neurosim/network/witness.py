"""Lets a protocol's run learn which models its networks used."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from neurosim.language.models import Model

_used: ContextVar[dict[object, Model]] = ContextVar("models")


def note_model(model: Model) -> None:
    """Copies with other defaults, of which a fit makes thousands, share their variables and count once."""
    _used.get({}).setdefault((model.name, id(model.variables)), model)


@contextmanager
def noting_models() -> Iterator[dict[object, Model]]:
    """The values are the models given to `net.neurons` and `net.connect` within the block."""
    used: dict[object, Model] = {}
    token = _used.set(used)
    try:
        yield used
    finally:
        _used.reset(token)
