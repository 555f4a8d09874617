"""How a protocol's long runs come to be checkpointed, without a word in the protocol."""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
    _paces: weakref.WeakKeyDictionary[Any, float] = field(default_factory=weakref.WeakKeyDictionary)

    @property
    def file(self) -> Path:
        """That of the latest call."""
        return self.folder / f"{self.calls}.h5"

    def note(self, net: object, steps: int, seconds: float) -> None:
        if steps:
            self._paces[net] = seconds / steps

    def expected(self, net: object, steps: int) -> float:
        """The seconds that a call will take, by the network's last one."""
        return steps and steps * self._paces.get(net, math.inf)


journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def keeping(kept: Journal | None) -> Iterator[None]:
    token = journal.set(kept)
    try:
        yield
    finally:
        journal.reset(token)
