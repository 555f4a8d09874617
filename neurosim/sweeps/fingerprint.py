"""A digest of a function and all that it can reach, which is the same in every process.

A pickle will not do. It holds line numbers, the names of notebook cells and the order of sets, and
of a function in a module it holds only the name.
"""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping, MappingView
from enum import Enum
from functools import cached_property, reduce
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.sweeps.files import is_installed
from neurosim.sweeps.parcel import global_generator_index
from neurosim.units.quantity import Quantity, split

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_HEAP_TYPE = 1 << 9  # the flag of each class that is not built into Python
_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__slotnames__", "__weakref__", "_abc_impl"}


class Fingerprints:
    """Call it for an object's digest. On the way it gathers what a worker needs to do the same as this process."""

    def __init__(self) -> None:
        self.module_values: dict[tuple[str, str], Any] = {}  # what is read from the user's modules
        self.imported_code: set[tuple[str, str]] = set()  # names and versions of what a worker imports for itself
        self._open: dict[int, int] = {}
        self._done: dict[int, tuple[Any, str]] = {}  # with the object, or its id could pass to another

    def __call__(self, value: Any) -> str:
        self._done.clear()  # with cycles, a part's digest depends on where the walk began
        try:
            return self._digest(value)
        except RecursionError:
            raise InputError("it uses an object that is nested too deeply; create that inside the function") from None

    def _digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return _hashed(repr(value))
        if id(value) in self._open:
            return f"{len(self._open) - self._open[id(value)]} levels up"
        if id(value) not in self._done:
            self._open[id(value)] = len(self._open)
            parts = [type(value).__name__, *map(self._digest, self._parts(value))]
            del self._open[id(value)]
            self._done[id(value)] = value, _hashed(" ".join(parts))
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return value
        if type(value) in (dict, MappingProxyType):
            return [part for pair in value.items() for part in pair]
        if isinstance(value, MappingView):
            return list(value)  # type: ignore[call-overload]
        if type(value) in (set, frozenset):
            return sorted(map(self._digest, value))
        if type(value) is Quantity:
            return split(value)[0], [float(power) for power in split(value)[1].powers]
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
        if global_generator_index(value) is not None:
            return []
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            signature = value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_exceptiontable, names, signature
        if isinstance(value, ModuleType):
            return value.__name__, self._version(value.__name__) or getattr(value, "__file__", None)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if "__wrapped__" in getattr(value, "__dict__", ()) and self._version(type(value).__module__):
            return type(value), value.__wrapped__  # such as functools.cache and numba.njit
        return _pickled_parts(value)

    def _class_parts(self, kind: type) -> Any:
        module = kind.__module__
        is_importable = module != "__main__" and resolved(sys.modules.get(module), kind.__qualname__) is kind
        if (is_importable or not kind.__flags__ & _HEAP_TYPE) and (version := self._version(module)):
            return module, kind.__qualname__, version
        members = {key: each for key, each in sorted(vars(kind).items()) if key not in _BOOKKEEPING}
        if is_importable and not issubclass(kind, Enum):
            for key, each in members.items():
                if not key.startswith("_") and (isinstance(each, FunctionType) or not hasattr(each, "__get__")):
                    self.module_values[module, f"{kind.__qualname__}.{key}"] = each
        return kind.__qualname__, kind.__bases__, members

    def _function_parts(self, function: FunctionType) -> Any:
        code, module = function.__code__, function.__globals__.get("__name__", "")
        closure = [cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)()]
        if version := self._version(module):
            return module, code.co_qualname, version, closure if "<locals>" in code.co_qualname else None
        home = sys.modules.get(module)
        is_imported = module != "__main__" and getattr(home, "__dict__", None) is function.__globals__
        # Another loader, such as pytest's, rewrites the code in a way that a worker's does not.
        is_as_written = is_imported and type(getattr(home, "__loader__", None)) is SourceFileLoader
        if is_as_written and code.co_filename == getattr(home, "__file__", None):
            self.imported_code.add((f"{module}.{code.co_qualname}", self._digest(code)))
        steps = list(_instructions(code))
        global_names = {each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = self._read(function.__globals__, global_names, is_imported)
        attributes = {each.argval for each in steps if each.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()]
        reached, in_modules = [*used.values(), *closure, *defaults], {}
        reached += [sys.modules.get(each.argval) for each in steps if each.opname == "IMPORT_NAME"]
        for each in reached:  # grows, to follow package.module.name
            if isinstance(each, ModuleType) and each.__name__ not in in_modules and not self._version(each.__name__):
                # A module can be passed on, or read by getattr, so all its data count.
                data = {key for key, value in vars(each).items() if not key.startswith("__") and _is_data(value)}
                in_modules[each.__name__] = self._read(vars(each), attributes | data, each.__name__ != "__main__")
                reached += in_modules[each.__name__].values()
        return code, defaults, closure, used, in_modules, vars(function)

    def _read(self, namespace: Mapping[str, Any], names: set[str], is_imported: bool) -> dict[str, Any]:
        values = {name: namespace[name] for name in sorted(names) if name in namespace}
        if is_imported:
            self.module_values |= {(namespace["__name__"], name): value for name, value in values.items()}
        return values

    def _version(self, module_name: str) -> str | None:
        """Of an installed module; None for the user's own."""
        name = str(module_name).partition(".")[0]
        package = sys.modules.get(name)
        if name in sys.stdlib_module_names and not getattr(package, "__file__", None):
            return "installed"
        if name == "__main__" or package is None:
            return None
        place = getattr(package, "__file__", None) or next(iter(getattr(package, "__path__", ())), "")
        if not is_installed(place):
            return None
        if not isinstance(version := vars(package).get("__version__"), str):
            return "installed"
        self.imported_code.add((name, version))
        return version


def resolved(owner: Any, dotted_name: str) -> Any:
    """The attribute, or None if there is none; the owner itself for an empty name."""
    return reduce(lambda each, name: getattr(each, name, None), filter(None, dotted_name.split(".")), owner)


def _is_data(value: Any) -> bool:
    if type(value) in (tuple, list, set, frozenset, dict):
        return all(map(_is_data, value.values() if type(value) is dict else value))
    return isinstance(value, (*_PLAIN, np.generic, np.ndarray))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _pickled_parts(value: Any) -> Any:
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock or an open file: no state of it can reach a worker
        return [type(value)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
