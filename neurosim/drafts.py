"""Files that are either whole or as they were."""

import contextlib
import glob
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from neurosim.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` once it is safely on the disk."""
    prefix = f".{path.name[:100]}."
    draft = path.with_name(f"{prefix}{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in path.parent.glob(f"{glob.escape(prefix)}{'?' * 32}.draft"):  # by a process that was killed
            abandoned.unlink(missing_ok=True)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
