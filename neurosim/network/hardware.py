"""What a network runs on, and how a protocol's networks come to run on something else."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from neurosim.errors import unknown
from neurosim.network.arguments import whole_number

MAX_THREADS = 1024
PRECISIONS, DEVICES = ("float64", "float32"), ("cpu", "cuda")


class Hardware(NamedTuple):
    threads: int | None = None
    precision: str = "float64"
    device: str = "cpu"


_usual: ContextVar[Hardware] = ContextVar("hardware")


def chosen_hardware(threads: Any, precision: Any, device: Any) -> Hardware:
    """The user's choices. For None, those of the protocol's run, or else the defaults."""
    given = {"threads": threads, "precision": precision, "device": device}
    if threads is not None:
        given["threads"] = whole_number(threads, "threads", 1, MAX_THREADS)
    for kind, known in (("precision", PRECISIONS), ("device", DEVICES)):
        if given[kind] is not None and not (isinstance(given[kind], str) and given[kind] in known):
            raise unknown(kind, given[kind], known)
    return _usual.get(Hardware())._replace(**{key: each for key, each in given.items() if each is not None})


@contextmanager
def running_on(hardware: Hardware) -> Iterator[None]:
    token = _usual.set(hardware)
    try:
        yield
    finally:
        _usual.reset(token)
