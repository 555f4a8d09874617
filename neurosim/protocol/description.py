"""What is known of a run before it starts. It is enough to run it again."""

import functools
import hashlib
import importlib.metadata
import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from neurosim.errors import InputError
from neurosim.network.hardware import Hardware
from neurosim.protocol.loading import Protocol
from neurosim.protocol.parameters import parameter_text

_PACKAGES = ("neurosim", "numba", "llvmlite", "numpy", "scipy", "scikit-learn", "gymnasium", "matplotlib")


class Input(NamedTuple):
    """A file or folder that a parameter names."""

    parameter: str
    given: str
    path: str  # absolute
    sha256: str

    def found_for(self, value: Any) -> Any:
        """The parameter's value, with the place where this input is now."""
        if isinstance(value, list | tuple):
            return type(value)(map(self.found_for, value))
        is_this = isinstance(value, str | os.PathLike) and os.fspath(value) == self.given
        return type(value)(self._found()) if is_this else value

    def _found(self) -> str:
        """Under the name that was given, or else where that led at the time."""
        present = [each for each in (self.given, self.path) if os.path.exists(os.path.expanduser(each))]
        for each in present:
            if _digest(Path(each).expanduser()) == self.sha256:
                return each if each == self.given else path_from(os.curdir, each)
        raise InputError(
            f"its input {self.path} {'has changed since the run' if present else 'is missing'}. "
            f"Restore it, or name the file to use with --set {self.parameter}=FILE"
        )


@dataclass
class Description:
    protocol: str
    origin: str | None  # the user's file; None for a protocol of the library
    text: str  # its docstring
    seed: int
    hardware: Hardware
    parameters: str  # as TOML
    unsaved: dict[str, str]  # parameters whose values TOML cannot hold, in words
    inputs: list[Input]
    sources: dict[str, bytes]  # see `Sources`; these two grow as the run reads model files
    model_files: dict[str, str]
    versions: dict[str, str]
    machine: dict[str, str]
    started: str
    finished: str | None = None

    @classmethod
    def of(cls, protocol: Protocol, values: Mapping[str, Any], seed: int, hardware: Hardware) -> Self:
        text, unsaved = parameter_text(values, protocol.defaults, protocol.value)
        return cls(
            protocol=protocol.name,
            origin=None if protocol.in_library else _absolute(protocol.path),
            text=protocol.description,
            seed=seed,
            hardware=hardware,
            parameters=f"# For neurosim's --parameters\n{text}",
            unsaved=unsaved,
            inputs=[each for key, value in values.items() for each in _inputs(key, value)],
            sources=protocol.sources.files,
            model_files=protocol.sources.models,
            versions=versions(),
            machine={"system": f"{platform.system()} {platform.machine()}", "cores": str(os.cpu_count())},
            started=now(),
        )

    def continues(self, other: Self, seed: int | None, precision: str | None) -> bool:
        """Whether this is the same run as another. The seed and the precision count only where they were asked for."""
        same = (self.protocol, self.origin, self.parameters) == (other.protocol, other.origin, other.parameters)
        return same and seed in (None, other.seed) and precision in (None, other.hardware.precision)

    def has_copy(self, source: Input) -> bool:
        return str(Path(source.given)) in self.model_files


@functools.cache
def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}


def now() -> str:
    return datetime.now().astimezone().isoformat(" ", "seconds")


def path_from(folder: str | Path, path: str) -> str:
    """Relative, so that it does not tell the user's name, and holds when a project is moved as a whole."""
    start = Path(folder).resolve()
    return Path(os.path.relpath(path, start)).as_posix() if start.drive == Path(path).drive else path


def _absolute(path: Path) -> str:
    return os.path.normpath(path.parent.resolve() / path.name)


def _inputs(key: str, value: Any) -> Iterator[Input]:
    if isinstance(value, list | tuple):
        yield from (found for each in value for found in _inputs(key, each))
    elif isinstance(value, str | os.PathLike) and value != "":
        path = os.path.expanduser(value)
        if os.path.exists(path) and (digest := _digest(Path(path))):
            yield Input(key, os.fspath(value), _absolute(Path(path)), digest)


def _digest(path: Path) -> str | None:
    """Of a file, or of the visible files in a folder. Reading a pipe would use it up."""
    try:
        if path.is_dir():
            files = sorted(each for each in path.iterdir() if each.is_file() and not each.name.startswith("."))
            return hashlib.sha256(ascii([(each.name, _digest(each)) for each in files]).encode()).hexdigest()
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # the protocol will say so, if it does read it
        pass
    return None
