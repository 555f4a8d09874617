"""Finding a protocol's file, and setting its parameters."""

import functools
import inspect
import os
import runpy
import sys
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.errors import InputError, concerning, unknown
from neurosim.language.checking import constant_value
from neurosim.language.library import constant_or_expression
from neurosim.units.quantity import in_si, join, split


@functools.cache
def protocol_files() -> dict[str, Path]:
    folder = Path(str(resources.files("neurosim.protocols")))
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


class Protocol:
    """A file that defines `Parameters`, `run(p, seed)`, and if it likes `figure(data)` and `network(p, seed)`."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        if isinstance(name, os.PathLike) or name.endswith(".py"):
            self.path = Path(name)
            if not self.path.is_file():
                raise InputError(f"there is no file {self.path}")
        elif name in protocol_files():
            self.path = protocol_files()[name]
        else:
            raise unknown("protocol", name, protocol_files())
        self.name = self.path.stem
        if self.path not in protocol_files().values() and (folder := str(self.path.resolve().parent)) not in sys.path:
            sys.path.append(folder)  # like a script, it can import the modules beside it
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

    def parameters(self, changes: Mapping[str, Any]) -> Any:
        """The defaults with some changed. A new value, which may be text, must be of its default's kind."""
        values = {}
        for key, value in changes.items():
            with concerning(self.name):
                if key not in self.defaults:
                    raise unknown("parameter", key, self.defaults)
            with concerning(f"{self.name}, {key}"):
                values[key] = _like(self.defaults[key], value, self._parameters.__annotations__.get(key))
        return self._parameters(**values)


def _like(default: Any, value: Any, annotation: Any) -> Any:
    if isinstance(default, str):
        return value
    if default is None:
        return constant_or_expression(value)
    if isinstance(default, tuple | list) and default:
        parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        if not np.iterable(parts):
            raise InputError("expected several values")
        return type(default)(_like(default[0], part, None) for part in parts)
    if isinstance(default, bool):
        truth = {"true": True, "false": False}.get(str(value).lower())
        if truth is None:
            raise InputError(f"expected true or false, got {value!r}")
        return truth
    shape, dimension = split(default)[0].shape, split(default)[1]
    if isinstance(value, str):
        value = [constant_value(part) for part in value.split(",")] if shape else constant_value(value)
    magnitude = in_si(value, dimension)
    if magnitude.ndim != len(shape):
        raise InputError(f"expected {'several values' if shape else 'one value'}")
    if isinstance(default, int) and annotation not in (float, "float"):
        if not float(magnitude).is_integer():
            raise InputError(f"expected a whole number, got {value}")
        return int(magnitude)
    return join(magnitude if shape else float(magnitude), dimension)
