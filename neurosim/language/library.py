"""Model files: the library's and the user's."""

import functools
import inspect
import os
import re
import stat
import tomllib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from neurosim.errors import InputError, concerning, unknown
from neurosim.language import limits
from neurosim.language.checking import constant_value
from neurosim.language.composition import composed
from neurosim.language.diversion import diverted
from neurosim.language.models import Model, NeuronModel, SynapseModel
from neurosim.language.printing import quoted

M = TypeVar("M", bound=Model)
N = TypeVar("N", bound=str | os.PathLike[str])
_KINDS: dict[str, Any] = {"neuron": NeuronModel, "synapse": SynapseModel}
_FOR_READERS = ("summary", "citation", "trial")  # for people and the command line; no part of the model
# The time that tomllib takes for a key such as a.b.c grows with the square of its parts.
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{limits.FILE_NESTING.most + 1}}}")


@functools.cache
def library_files() -> dict[str, Path]:
    folder = Path(str(resources.files("neurosim.models")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def model_file(name: str | os.PathLike[str]) -> Path:
    """The file of a library model, or the path itself if it ends in .toml."""
    if isinstance(name, os.PathLike) or name.lower().endswith(".toml"):
        return Path(name)
    if name not in library_files():
        raise unknown("model", name, library_files())
    return library_files()[name]


def read_table(path: Path) -> dict[str, Any]:
    with concerning(f"cannot read {path} as TOML in UTF-8"):
        try:
            if not stat.S_ISREG(path.stat().st_mode):  # a pipe or a device might never end
                raise InputError("it is a folder, pipe or device, and not a file")
            limits.FILE_SIZE.check(path.stat().st_size)
            text = path.read_text(encoding="utf-8-sig")
            if _DEEP_KEY.search(text):
                raise limits.FILE_NESTING.error()
            table = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:  # the line in quotes shows characters that an editor hides
            lines = [text.split("\n")[int(each) - 1] for each in re.findall(r"\(at line (\d+), [^)]*\)$", str(error))]
            raise InputError(": ".join([str(error), *map(quoted, lines)])) from None
        except (OSError, ValueError) as error:
            raise InputError(error) from None
        except RecursionError:
            raise limits.FILE_NESTING.error() from None
        _check_values(table, 0)
    return table


def _check_values(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        limits.FILE_NESTING.check(depth)
        for each in value.values() if isinstance(value, dict) else value:
            _check_values(each, depth + 1)
    elif isinstance(value, int) and value.bit_length() > 63:
        raise InputError("a whole number has more than TOML's 64 bits; write it as a float, such as 1e20")


def load_model(name: str | os.PathLike[str]) -> Model:
    """A library model by name, or the model in a TOML file. "name:set" picks one of its sets of parameters."""
    name, parameter_set = without_set(name)
    path = model_file(name)
    model = _library_model(path) if path in library_files().values() else _read_model(diverted(path))
    return model if parameter_set is None else model.using(parameter_set)


def without_set(name: N) -> tuple[N, str | None]:
    """The two parts of "name:set"."""
    if not isinstance(name, str) or ":" not in name or name.lower().endswith((".toml", ".py")):
        return name, None
    model, _, parameter_set = name.rpartition(":")
    return model, parameter_set  # type: ignore[return-value]


def _read_model(path: Path) -> Model:
    table = read_table(path)
    with concerning(path.name):
        kind = table.pop("kind", None)
        if not isinstance(kind, str) or kind not in _KINDS:
            found = "" if kind is None else f", not {kind!r:.80}"
            raise InputError(f'the file must say kind = "neuron" or kind = "synapse"{found}')
        keys = {*inspect.signature(_KINDS[kind]).parameters, *_FOR_READERS}
        for key in sorted(table.keys() - keys):
            raise unknown("key", key, keys)
        table = {"name": path.stem} | {k: v for k, v in table.items() if k not in _FOR_READERS}
        if isinstance(initial := table.get("initial"), dict):
            table["initial"] = {key: constant_or_expression(value) for key, value in initial.items()}
    return _KINDS[kind](**table)


_library_model = functools.cache(_read_model)


def constant_or_expression(value: Any) -> Any:
    try:
        return constant_value(value) if isinstance(value, str) else value
    except InputError:
        return value


def _flattened(rules: Sequence[object]) -> list[object]:
    """The rules of a list, in which there may be further lists."""
    flat = list(rules)
    for _ in range(limits.RULES.most):
        limits.RULES.check(len(flat))
        if not any(isinstance(each, list | tuple) for each in flat):
            return flat
        flat = [rule for each in flat for rule in (each if isinstance(each, list | tuple) else [each])]
    raise limits.RULES.error()


def as_model(model: object, kind: type[M]) -> M:
    """What a user passed as a model: the object itself, a library name, a file, or a list of rules."""
    if isinstance(model, list | tuple) and kind is SynapseModel:
        model = composed([as_model(each, SynapseModel) for each in _flattened(model)])
    if isinstance(model, str) and ("=" in model or ": " in model):
        raise InputError(f"wrap equations in ns.{kind.__name__}(...); a plain string names a library model")
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    if not isinstance(model, kind):
        raise InputError(f"expected a {kind.kind} model, its name or its file, got {model!r:.80}")
    return model
