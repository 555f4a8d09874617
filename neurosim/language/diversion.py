"""Lets a protocol's run keep the model files that it reads, and lets its repetition read those copies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_route: ContextVar[Callable[[Path], Path]] = ContextVar("route")


def diverted(path: Path) -> Path:
    """The file to read for the user's model file `path`."""
    return _route.get(Path)(path)


@contextmanager
def diverting(route: Callable[[Path], Path]) -> Iterator[None]:
    token = _route.set(route)
    try:
        yield
    finally:
        _route.reset(token)
