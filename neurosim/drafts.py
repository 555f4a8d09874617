"""Files that are either whole or as they were."""

import contextlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

from neurosim.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` once it is safely on the disk."""
    prefix = f".{zlib.crc32(os.fsencode(path.name)):08x}."  # the name itself may be as long as a name can be
    draft = path.with_name(f"{prefix}{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        for abandoned in path.parent.glob(f"{prefix}{'?' * 32}.draft"):  # by a process that was killed
            abandoned.unlink(missing_ok=True)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
