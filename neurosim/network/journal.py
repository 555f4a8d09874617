"""How a protocol's long runs come to be checkpointed, without a word in the protocol."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

USUAL_INTERVAL = 60.0  # seconds of wall time between checkpoints


@dataclass
class Journal:
    """Counts the calls of `net.run`. Each has a file of its own in the folder, once it has taken long enough."""

    folder: Path
    interval: float  # seconds of wall time
    resuming: bool
    calls: int = 0
    cost: float = 0.0  # seconds that the last checkpoint took
    has_failed: bool = False


journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def keeping(kept: Journal | None) -> Iterator[None]:
    token = journal.set(kept)
    try:
        yield
    finally:
        journal.reset(token)
