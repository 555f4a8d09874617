"""A run's folder. Each file in it is either whole or absent."""

import contextlib
import itertools
import json
import os
import shutil
import typing
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import IO, Any, Self

from filelock import FileLock, Timeout

from neurosim.drafts import replacing
from neurosim.errors import InputError
from neurosim.network.arguments import drawn_seed
from neurosim.network.hardware import Hardware, chosen_hardware, running_on
from neurosim.protocol.description import Description, Input, path_from
from neurosim.protocol.loading import Protocol, protocol_files
from neurosim.protocol.sources import ELSEWHERE

FORMAT = 1
DESCRIPTION, PARAMETERS, SOURCE = "run.json", "parameters.toml", "source"
DATA, RESULTS, MODELS, FIGURE, REPORT = "data.npz", "results.json", "models", "figure", "report.html"
CHECKPOINTS, _LOCK = "checkpoints", ".running"
_LARGEST_TEXT = 20_000_000  # bytes


class RunFolder:
    """The description is written before the simulation, and says at the very end that the run has finished."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._made: list[Path] = []

    @classmethod
    def claim(cls, out: str | os.PathLike[str], description: Description) -> Self:
        """A new folder in `out`, with the description in it."""
        out = Path(out).expanduser()
        parents = [each for each in (out, *out.parents) if not os.path.exists(each)]
        folder = cls(claim_name(out, description.protocol, _new_folder))
        folder._made = [folder.path, *parents]
        try:
            folder.describe(description)
        except BaseException:
            folder.abandon()
            raise
        return folder

    @classmethod
    def within(cls, out: str | os.PathLike[str]) -> list[Self]:
        """The runs in a folder: NAME, NAME-2, ..., NAME-10."""
        paths = [each.parent for each in Path(out).expanduser().glob(f"*/{DESCRIPTION}")]
        return [cls(each) for each in sorted(paths, key=lambda path: (_stem(path.name), len(path.name), path.name))]

    @property
    def is_run(self) -> bool:
        return (self.path / DESCRIPTION).is_file()

    @property
    def has_data(self) -> bool:
        return (self.path / DATA).exists()

    @property
    def finished(self) -> bool:
        return self.description().finished is not None

    def description(self) -> Description:
        if not self.is_run:
            runs = [str(each.path) for each in self.within(self.path)[-3:]]
            hint = f"; name one of the runs in it, such as {', '.join(runs)}" if runs else ""
            raise InputError(f"{self.path} is no run's folder: it has no {DESCRIPTION}{hint}")
        with self.reading(DESCRIPTION):
            record = json.loads(self._bytes(DESCRIPTION))
            version = int(record["format"])
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}, and this neurosim reads up to {FORMAT}; upgrade it")
        with self.reading(PARAMETERS):
            record["parameters"] = self._bytes(PARAMETERS).decode("utf-8-sig")
        with self.reading(DESCRIPTION):
            names = [_plain_path(each) for each in record["sources"]]
        with self.reading(SOURCE):
            record["sources"] = {name: self._bytes(f"{SOURCE}/{name}") for name in names}
        with self.reading(DESCRIPTION):
            return _located(_checked(record), lambda path: os.path.normpath(self.path.resolve() / path))

    def describe(self, description: Description) -> None:
        for name, content in description.sources.items():
            if not (self.path / SOURCE / name).exists():
                self.write(f"{SOURCE}/{name}", content)
        if not (self.path / PARAMETERS).exists():
            self.write(PARAMETERS, description.parameters.encode())
        description = _located(description, lambda path: path_from(self.path, path))
        record = {"format": FORMAT, **vars(description), "sources": list(description.sources)}
        record |= {"hardware": description.hardware._asdict(), "inputs": [x._asdict() for x in description.inputs]}
        del record["parameters"]
        self.write(DESCRIPTION, f"{json.dumps(record, indent=2)}\n".encode())

    def protocol_file(self, description: Description) -> Path:
        """The library's file; or the user's, if it and all beside it are as they were; or else the copy here."""
        if description.origin is None:
            if description.protocol not in protocol_files():
                raise InputError(
                    f"{self.path}: this neurosim has no protocol {description.protocol!r}. "
                    f"The run's copy of it is in {self.path / SOURCE}"
                )
            return protocol_files()[description.protocol]
        origin = Path(description.origin)
        kept = description.sources.items()
        if all(name.startswith(ELSEWHERE) or _holds(origin.parent / name, content) for name, content in kept):
            return origin
        return self.path / SOURCE / origin.name

    def protocol(self, description: Description, file: Path | None = None) -> Protocol:
        """Runs the protocol's file, or `file`. The copies here serve as its model files."""
        copies = {asked: self.path / SOURCE / name for asked, name in description.model_files.items()}
        return Protocol(file or self.protocol_file(description), copies)

    def abandon(self) -> None:
        """Remove a folder that was claimed just now, unless more than its description has come into it."""
        if self._made and set(os.listdir(self.path)) <= {DESCRIPTION, PARAMETERS, SOURCE}:
            shutil.rmtree(self.path, ignore_errors=True)
            with contextlib.suppress(OSError):  # another run has come into the parent
                for parent in self._made[1:]:
                    parent.rmdir()

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        with replacing(self.path / name) as draft, draft.open("xb") as file:
            yield file

    @contextlib.contextmanager
    def occupied(self) -> Iterator[None]:
        """The system gives up the lock of a process that is killed."""
        lock = FileLock(self.path / _LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"the run in {self.path} is still going on") from None
        except OSError as error:
            raise InputError(f"cannot write in {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()
            (self.path / _LOCK).unlink(missing_ok=True)

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except FileNotFoundError as error:
            raise InputError(f"{self.path} is damaged: {error.filename} is missing") from None
        except Exception as error:  # JSON, ZIP, NumPy and pandas have a dozen kinds for a file that is not as written
            reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
            raise InputError(f"{self.path / name} is damaged: {reason:.300}") from None

    def _bytes(self, name: str) -> bytes:
        if (path := self.path / name).stat().st_size > _LARGEST_TEXT or not path.is_file():
            raise ValueError(f"{name} is no file of at most {_LARGEST_TEXT:,} bytes")
        return path.read_bytes()


def claim_name(folder: Path, name: str, create: Callable[[Path], Path]) -> Path:
    """Create the first of NAME, NAME-2, ... for which `create` does not raise FileExistsError."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for count in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                claimed = create(folder / (f"{name}-{count}" if count > 1 else name))
                break
    except OSError as error:
        raise InputError(f"cannot save results in {folder}: {error.strerror}") from None
    return claimed


def _new_folder(path: Path) -> Path:
    path.mkdir(parents=True)
    return path


def _stem(name: str) -> str:
    stem, _, count = name.rpartition("-")
    return stem if count.isdigit() else name


def _holds(path: Path, content: bytes) -> bool:
    return os.path.isfile(path) and path.stat().st_size == len(content) and path.read_bytes() == content


def _plain_path(name: str) -> str:
    """A folder from somebody else must not lead outside itself."""
    if Path(name).anchor or ".." in Path(name).parts or not Path(name).parts:
        raise ValueError(f"{name!r} is no path within the folder")
    return name


def _located(description: Description, place: Callable[[str], str]) -> Description:
    """Its paths are absolute in memory, and count from the folder on disk."""
    inputs = [each._replace(path=place(each.path)) for each in description.inputs]
    return replace(description, origin=description.origin and place(description.origin), inputs=inputs)


def _checked(record: dict[str, Any]) -> Description:
    with running_on(Hardware()):
        record["hardware"] = chosen_hardware(**record["hardware"])
    record["inputs"] = [Input(*(str(each[key]) for key in Input._fields)) for each in record["inputs"]]
    for each in fields(Description):
        kind: Any = each.type
        if not isinstance(record[each.name], outer if (outer := typing.get_origin(kind)) in (dict, list) else kind):
            raise ValueError(f"its {each.name} is {record[each.name]!r:.80}")
    description = Description(**{each.name: record[each.name] for each in fields(Description)})
    drawn_seed(description.seed)
    main = Path(description.origin or f"{description.protocol}.py")
    if main.stem != description.protocol or not {main.name, *description.model_files.values()} <= {*record["sources"]}:
        raise ValueError("it names a file that is not among its sources")
    return description
