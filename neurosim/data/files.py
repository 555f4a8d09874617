"""Paths that users pass, and errors that name the file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neurosim.errors import InputError, concerning


def counting_order(name: str) -> tuple[str, str]:
    """A key for sorting that puts frame2 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name


@contextmanager
def reading(path: Any) -> Iterator[Path]:
    """The path, which must exist. What goes wrong inside becomes an input error that names it."""
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InputError(f"expected the path of a file or folder, got {path!r:.80}")
    with concerning(path):
        try:
            found = Path(path).expanduser()
            if not found.exists():
                raise InputError("there is no such file or folder")
            yield found
        except MemoryError:
            raise InputError("it does not fit into the memory that is left") from None
        except OSError as error:
            raise InputError(f"it cannot be read: {error}") from None
