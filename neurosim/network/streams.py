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

_ABOUT, _REACHED = "recording.json", "reached.txt"
_FORMAT = 1


class Track(NamedTuple):
    """One file. Each row has this shape, and is in this SI unit."""

    dtype: str
    shape: tuple[int, ...]
    unit: str

    @property
    def row_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)

    def write_header(self, file: IO[bytes], rows: int) -> None:
        """NumPy pads it, so that its length does not depend on the number of rows."""
        file.seek(0)
        header = {"descr": self.dtype, "fortran_order": False, "shape": (rows, *self.shape)}
        np.lib.format.write_array_header_1_0(file, header)

    def rows_after(self, file: IO[bytes], skipped: int) -> int:
        """How many more rows the file has. It is left at the first of them."""
        np.lib.format.read_magic(file)
        (rows, *shape), _, dtype = np.lib.format.read_array_header_1_0(file)
        if (dtype.str, tuple(shape)) != (self.dtype, self.shape):
            raise ValueError(f"{Path(file.name).name} holds another kind of array")
        if rows < skipped or os.fstat(file.fileno()).st_size < file.tell() + rows * self.row_bytes:
            raise ValueError(f"{Path(file.name).name} has lost rows")
        file.seek(skipped * self.row_bytes, os.SEEK_CUR)
        return rows - skipped


class Stream:
    """The first `rows` of the files in a folder: all that happened before the step `reached`. The track "t" has times.

    The files can hold more, if the network was loaded from an earlier moment. Rows that it repeats are passed over.
    Where it takes another course, it moves to a copy of the folder, so that nothing is overwritten.
    """

    def __init__(self, name: str, tracks: Mapping[str, Track], dt: float) -> None:
        self._name, self._tracks, self._dt = name, dict(tracks), dt
        self._files: dict[str, str] = {}
        for key in tracks:  # some file systems cannot tell v from V
            taken = f"{key}.npy".lower() in map(str.lower, self._files.values())
            self._files[key] = f"{key}-{len(self._files)}.npy" if taken else f"{key}.npy"
        self.rejoin(Path(), "", 0, 0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _is_copy=True)  # the folder stays the original's

    def rejoin(self, folder: Path, identity: str, rows: int, step: int) -> None:
        """Go back to a moment of a recording. Whether it is still there shows when it is used."""
        self.folder, self.identity, self.rows, self.reached = folder.absolute(), identity, rows, step
        self._is_copy, self._is_durable = False, True

    def adopt(self, folder: Path, step: int) -> None:
        """Go back to the beginning of whichever recording is there."""
        self.rejoin(folder, "", 0, step)
        with self._failing_clearly():
            self.identity = self._identity_on_disk()

    def begin(self, folder: Path, step: int) -> None:
        """Take a folder that is new or empty."""
        self.rejoin(folder, uuid.uuid4().hex, 0, step)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} already holds files, and a recording overwrites none; name a new folder")
            for key, track in self._tracks.items():
                with (folder / self._files[key]).open("xb") as file:
                    track.write_header(file, 0)
            (folder / _REACHED).write_bytes(_counter(step))
            units = {self._files[key]: track.unit for key, track in self._tracks.items()}
            about = {"format": _FORMAT, "identity": self.identity, "dt": self._dt, "units": units}
            (folder / _ABOUT).write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot record to {folder}: {error.strerror}") from None
        self._is_durable = False

    def read(self, key: str) -> np.ndarray:
        """Mapped, so that only the parts in use take memory."""
        with self._in_use(), (self.folder / self._files[key]).open("rb") as file:
            self._tracks[key].rows_after(file, self.rows)
            return np.asarray(np.load(file.name, mmap_mode="r")[: self.rows])

    def append(self, blocks: Mapping[str, np.ndarray], step: int) -> None:
        """All rows from `reached` up to `step`, for each track. After a failure, it can be tried again."""
        with self._in_use(), FileLock(self.folder / ".lock"):
            if self._is_copy or not self._extend(blocks, step):
                self._branch()
                self._extend(blocks, step)
        self.rows, self.reached, self._is_durable = self.rows + len(blocks["t"]), step, False

    def make_durable(self) -> None:
        if not self._is_durable:
            with self._in_use():
                for file_name in [*self._files.values(), _ABOUT, _REACHED]:
                    with (self.folder / file_name).open("r+b") as file:
                        os.fsync(file.fileno())
            self._is_durable = True

    def _extend(self, blocks: Mapping[str, np.ndarray], step: int) -> bool:
        """Tells whether the rows agree with all that the files know of that time. If not, nothing is written."""
        with contextlib.ExitStack() as stack:
            counter = stack.enter_context((self.folder / _REACHED).open("r+b"))
            known_until, new = int(counter.read()), {}
            for key, track in self._tracks.items():
                file, block = stack.enter_context((self.folder / self._files[key]).open("r+b")), blocks[key]
                stored = track.rows_after(file, self.rows)
                repeated = np.ascontiguousarray(block[:stored], track.dtype).tobytes()
                if file.read(len(repeated)) != repeated:
                    return False
                # Silence is a record too.
                if key == "t" and stored > len(block) and np.frombuffer(file.read(8), "<f8")[0] < step * self._dt:
                    return False
                if key == "t" and stored < len(block) and block[stored] < known_until * self._dt:
                    return False
                if stored < len(block):
                    new[key] = file, np.ascontiguousarray(block[stored:], track.dtype)
            for key, (file, rows) in new.items():
                file.write(rows.reshape(-1).view(np.uint8).data)
                self._tracks[key].write_header(file, self.rows + len(blocks[key]))
                file.flush()
            counter.seek(0)
            counter.write(_counter(max(step, known_until)))
        return True

    def _branch(self) -> None:
        names = (self.folder.with_name(f"{self.folder.name}-{count}") for count in itertools.count(2))
        branch = Stream(self._name, self._tracks, self._dt)
        branch.begin(next(each for each in names if not each.exists()), self.reached)
        for key, track in self._tracks.items():
            with shutil.copyfile(self.folder / self._files[key], branch.folder / self._files[key]).open("r+b") as file:
                track.rows_after(file, self.rows)
                file.truncate(file.tell())
                track.write_header(file, self.rows)
        warnings.warn(f"{self.folder} belongs to another run, so this one records to {branch.folder}", stacklevel=2)
        self.rejoin(branch.folder, branch.identity, self.rows, self.reached)

    def _identity_on_disk(self) -> str:
        about = json.loads((self.folder / _ABOUT).read_bytes())
        if about["format"] > _FORMAT:
            raise ValueError(f"it has format {about['format']}, and this neurosim reads up to {_FORMAT}; upgrade it")
        return about["identity"]

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._failing_clearly():
            if self._identity_on_disk() != self.identity:
                raise ValueError("the folder now holds another recording")
            yield

    @contextlib.contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"cannot use the recording in {self.folder}: {getattr(error, 'strerror', error)}. "
                f"To go on without it: del net[{self._name!r}]"
            ) from None


def _counter(step: int) -> bytes:
    """Always as long, so that it can be written in place."""
    return f"{step:16}\n".encode()
