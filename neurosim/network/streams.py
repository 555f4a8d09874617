"""Recordings on disk: a folder of NPY files that only ever grow.

Rows are written before the header that counts them, so a killed process leaves files that NumPy opens.
"""

import contextlib
import itertools
import json
import math
import os
import shutil
import uuid
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from filelock import FileLock

from neurosim.errors import InputError

_ABOUT = "recording.json"
_FORMAT = 1


class Track(NamedTuple):
    """One file. Each row has this shape, and is in this SI unit."""

    dtype: str
    shape: tuple[int, ...]
    unit: str


class Stream:
    """The first `rows` of the files in a folder.

    The files can hold more, if the network was loaded from an earlier moment. Rows that it repeats are passed over.
    Where it takes another course, it moves to a copy of the folder, so that nothing is overwritten.
    """

    def __init__(self, tracks: Mapping[str, Track]) -> None:
        self._tracks = dict(tracks)
        self._files: dict[str, str] = {}
        for key in tracks:  # some file systems cannot tell v from V
            taken = f"{key}.npy".lower() in map(str.lower, self._files.values())
            self._files[key] = f"{key}-{len(self._files)}.npy" if taken else f"{key}.npy"
        self.folder, self.identity, self.rows = Path(), "", 0
        self._is_copy = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _is_copy=True)  # the folder stays the original's

    def begin(self, folder: Path) -> None:
        """Take a folder that is new or empty."""
        folder, identity = folder.absolute(), uuid.uuid4().hex
        with _using(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} already holds files, and a recording overwrites none; name a new folder")
            for key, file_name in self._files.items():
                with (folder / file_name).open("xb") as file:
                    self._write_header(file, key, 0)
            units = {self._files[key]: track.unit for key, track in self._tracks.items()}
            about = {"format": _FORMAT, "identity": identity, "units": units}
            (folder / _ABOUT).write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
        self.folder, self.identity, self.rows, self._is_copy = folder, identity, 0, False

    def rejoin(self, folder: Path, identity: str | None, rows: int) -> None:
        """Go back to an earlier moment of a recording; without an identity, of whichever is there."""
        self.folder, self.rows = folder.absolute(), rows
        with _using(folder):
            self.identity = identity or self._identity_on_disk()
            self._check_identity()
            for key, file_name in self._files.items():
                with (folder / file_name).open("rb") as file:
                    self._stored_rows(file, key)

    def read(self, key: str) -> np.ndarray:
        """Mapped, so that only the parts in use take memory."""
        with _using(self.folder):
            self._check_identity()
            return np.asarray(np.load(self.folder / self._files[key], mmap_mode="r")[: self.rows])

    def append(self, blocks: Mapping[str, np.ndarray]) -> None:
        """The same number of rows for each track. After a failure, it can be tried again."""
        with _using(self.folder):
            self._check_identity()
            with FileLock(self.folder / ".lock"):
                fits = not self._is_copy and all(self._extend(key, block) for key, block in blocks.items())
            if not fits:
                self._branch()
                return self.append(blocks)
        self.rows += len(next(iter(blocks.values())))

    def make_durable(self) -> None:
        with _using(self.folder):
            for file_name in [*self._files.values(), _ABOUT]:
                with (self.folder / file_name).open("r+b") as file:
                    os.fsync(file.fileno())

    def _extend(self, key: str, block: np.ndarray) -> bool:
        """Tells whether the block agrees with what the file already has in its place."""
        content = np.ascontiguousarray(block, self._tracks[key].dtype).reshape(-1).view(np.uint8)
        with (self.folder / self._files[key]).open("r+b") as file:
            repeated = min(self._stored_rows(file, key) - self.rows, len(block))
            file.seek(self.rows * self._row_bytes(key), os.SEEK_CUR)
            known = file.read(repeated * self._row_bytes(key))
            if known != content[: len(known)].tobytes():
                return False
            if repeated < len(block):
                file.write(content[len(known) :].data)
                self._write_header(file, key, self.rows + len(block))
        return True

    def _branch(self) -> None:
        names = (self.folder.with_name(f"{self.folder.name}-{count}") for count in itertools.count(2))
        branch = Stream(self._tracks)
        branch.begin(next(each for each in names if not each.exists()))
        for key, file_name in self._files.items():
            with shutil.copyfile(self.folder / file_name, branch.folder / file_name).open("r+b") as file:
                self._write_header(file, key, self.rows)
                file.truncate(file.tell() + self.rows * self._row_bytes(key))
        warnings.warn(f"{self.folder} belongs to another run, so this one records to {branch.folder}", stacklevel=2)
        self.folder, self.identity, self._is_copy = branch.folder, branch.identity, False

    def _row_bytes(self, key: str) -> int:
        return np.dtype(self._tracks[key].dtype).itemsize * math.prod(self._tracks[key].shape)

    def _write_header(self, file: IO[bytes], key: str, rows: int) -> None:
        """NumPy pads it, so that its length does not depend on the number of rows."""
        dtype, shape, _ = self._tracks[key]
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (rows, *shape)})

    def _stored_rows(self, file: IO[bytes], key: str) -> int:
        """Leaves the file at its first row."""
        np.lib.format.read_magic(file)
        (rows, *shape), _, dtype = np.lib.format.read_array_header_1_0(file)
        if (dtype.str, tuple(shape)) != self._tracks[key][:2]:
            raise ValueError(f"{self._files[key]} holds another kind of array")
        if rows < self.rows or os.fstat(file.fileno()).st_size < file.tell() + rows * self._row_bytes(key):
            raise ValueError(f"{self._files[key]} has lost rows")
        return rows

    def _identity_on_disk(self) -> str:
        return json.loads((self.folder / _ABOUT).read_bytes())["identity"]

    def _check_identity(self) -> None:
        if self._identity_on_disk() != self.identity:
            raise InputError(f"{self.folder} now holds another recording")


@contextlib.contextmanager
def _using(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot use the recording in {folder}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the recording in {folder} is damaged: {error}") from None
