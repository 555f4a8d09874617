"""Finding a protocol's file, and setting its parameters."""

import functools
import inspect
import os
import runpy
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from neurosim.errors import InputError, concerning, unknown
from neurosim.protocol.parameters import like, read_parameters
from neurosim.protocol.sources import Sources


@functools.cache
def protocol_files() -> dict[str, Path]:
    folder = Path(str(resources.files("neurosim.protocols")))
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


class Protocol:
    """A file that defines `Parameters`, `run(p, seed)`, and if it likes `figure(data)` and `network(p, seed)`.

    `stand_ins` are the copies of model files that an earlier run kept.
    """

    def __init__(self, name: str | os.PathLike[str], stand_ins: Mapping[str, Path] | None = None) -> None:
        if isinstance(name, os.PathLike) or name.endswith(".py"):
            self.path = Path(name)
            if not self.path.is_file():
                raise InputError(f"there is no file {self.path}")
        elif name in protocol_files():
            self.path = protocol_files()[name]
        elif os.path.dirname(name):
            raise InputError(f"{name} is neither a .py file nor a run's folder")
        else:
            raise unknown("protocol", name, protocol_files(), [f"{name}.py"] * os.path.isfile(f"{name}.py"))
        self.name = self.path.stem
        self.in_library = self.path in protocol_files().values()
        self.sources = Sources(self.path, stand_ins or {})
        if not self.in_library:
            self.sources.make_importable(first=stand_ins is not None)
        with self.sources.noting():
            members = runpy.run_path(str(self.path))
        if not callable(members.get("run")) or not hasattr(members.get("Parameters"), "_field_defaults"):
            raise InputError(
                f"{self.path} is no protocol: it must define a NamedTuple called Parameters, and run(p, seed). "
                "'neurosim copy lif_firing' gives an example"
            )
        self.description = inspect.cleandoc(members.get("__doc__") or "")
        self.run, self.figure, self.network = (members.get(key) for key in ("run", "figure", "network"))
        self._parameters = members["Parameters"]
        self.defaults: dict[str, Any] = self._parameters._field_defaults
        for key in set(self._parameters._fields) - self.defaults.keys():
            raise InputError(f"{self.path}: the parameter {key} needs a default")

    def value(self, key: str, value: Any) -> Any:
        """A new value for a parameter. It may be text, and must be of its default's kind."""
        with concerning(self.name):
            if key not in self.defaults:
                raise unknown("parameter", key, self.defaults)
        with concerning(f"{self.name}, {key}"):
            return like(self.defaults[key], value, self._parameters.__annotations__.get(key))

    def values(self, changes: Mapping[str, Any], file: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Those of a TOML file, and `changes`, which win."""
        written = {} if file is None else read_parameters(file)
        with concerning(file):
            values = {key: self.value(key, value) for key, value in written.items() if key not in changes}
        return values | {key: self.value(key, value) for key, value in changes.items()}

    def parameters(self, changes: Mapping[str, Any], file: str | os.PathLike[str] | None = None) -> Any:
        """The defaults with some changed."""
        return self._parameters(**self.values(changes, file))
