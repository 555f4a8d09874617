"""A run's data as an NPZ file: arrays in SI units, and a JSON member with their units and structure. No pickle."""

import collections
import dataclasses
import json
import math
import sys
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import quantities as pq

from neurosim.errors import InputError
from neurosim.io.models import unit_from, unit_record
from neurosim.network.recorders import SpikeRecorder, StateRecorder
from neurosim.units.quantity import join, split

MAX_DEPTH = 50  # of containers within containers
_STRUCTURE = "structure.json"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def write_archive(file: IO[bytes], data: Any, others: Mapping[str, Any]) -> list[str]:
    """Arrays of `data` go by their keys, as "rate" or "trials/0". Returns, and notes, what is kept only as text."""
    # Not compressed, so that reading can never take more memory than the file's size suggests.
    with zipfile.ZipFile(file, "w") as archive:
        writer = _Writer(archive)
        structure = {"data": writer.node(data, "")} | {key: writer.node(each, key) for key, each in others.items()}
        archive.writestr(_STRUCTURE, json.dumps(structure | {"as_text": writer.as_text}, allow_nan=False))
    return writer.as_text


def read_archive(path: Path) -> dict[str, Any]:
    """Each member is checked against its CRC."""
    with zipfile.ZipFile(path) as archive:
        if any(each.compress_type != zipfile.ZIP_STORED for each in archive.infolist()):
            raise ValueError("it is compressed, so neurosim did not write it")
        reader = _Reader(archive)
        return {key: reader.value(node) for key, node in json.loads(archive.read(_STRUCTURE)).items()}


class _Writer:
    """What JSON has stays as it is. All else becomes {"kind": content}."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {_STRUCTURE}
        self._open: list[int] = []
        self.as_text: list[str] = []

    def node(self, value: Any, name: str) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if id(value) in self._open or len(self._open) > MAX_DEPTH:
            return self._text(value, name)
        self._open.append(id(value))
        try:
            return self._numbers(value, name) or self._table(value, name) or self._container(value, name)
        except InputError:  # such as a unit that we do not have
            return self._text(value, name)
        finally:
            self._open.pop()

    def _numbers(self, value: Any, name: str) -> Any:
        if isinstance(value, pq.Quantity):
            magnitude, dimension = split(value)
            content = self.node(magnitude if magnitude.ndim else magnitude.item(), name)
            return {"quantity": [content, unit_record(dimension)]}
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": [self.node(value.data, name), self.node(np.ma.getmaskarray(value), f"{name}/mask")]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU" and value.dtype != np.longdouble:
            return {"scalar": [self.node(value.item(), name), value.dtype.name if value.dtype.kind != "U" else "U"]}
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.hasobject:
                return {"objects": [self._each(value.ravel().tolist(), name), value.shape]}
            return {"array" if isinstance(value, np.ndarray) else "element": self._member(np.asarray(value), name)}
        if isinstance(value, float):
            return {"float": repr(float(value))}
        return {"complex": repr(value)} if isinstance(value, complex) else None

    def _table(self, value: Any, name: str) -> Any:
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
            rows = value.tocsr()
            return {"sparse": [*self._each([rows.data, rows.indices, rows.indptr], name), value.shape, value.format]}
        if (pd := sys.modules.get("pandas")) is None:
            return None
        if isinstance(value, pd.DataFrame):
            columns = [self.node(each.array, _within(name, key)) for key, each in value.items()]
            return {"frame": [columns, *self._each([value.index, value.columns], f"{name}/labels")]}
        if isinstance(value, pd.Series):
            return {"series": [self.node(value.array, name), *self._each([value.index, value.name], f"{name}/labels")]}
        if isinstance(value, pd.MultiIndex):
            return {"levels": self._each([value.get_level_values(each) for each in range(value.nlevels)], name)}
        if isinstance(value, pd.Index):
            return {"index": self._each([value.array, value.name], name)}
        if isinstance(value, pd.Categorical):
            return {"categorical": self._each([value.codes, value.categories, bool(value.ordered)], name)}
        if isinstance(value, pd.arrays.IntervalArray):
            return {"intervals": self._each([value.left, value.right, value.closed], name)}
        if isinstance(value, pd.api.extensions.ExtensionArray):
            dtype = value.dtype
            if isinstance(dtype, np.dtype) or type(value) is pd.arrays.NumpyExtensionArray:
                return self.node(np.asarray(value), name)
            cells = value.to_numpy(object, na_value=None)
            if dtype.kind == "M":  # with a time zone
                cells = [each and each.isoformat() for each in cells]
            return {"column": [self._each(cells, name), str(dtype)]}
        return None

    def _container(self, value: Any, name: str) -> Any:
        if isinstance(value, Mapping):
            return {"dict": self._items(value, name)}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return {"named": self._items(value._asdict(), name)}
        if isinstance(value, SpikeRecorder):  # as tuples that ns.plot and ns.analysis take
            return {"named": self._items({"i": value.i, "t": value.t, "size": len(value.source)}, name)}
        if isinstance(value, StateRecorder):
            return {"named": self._items({"t": value.t} | {key: value[key] for key in value.variables}, name)}
        if isinstance(value, SimpleNamespace):
            return {"object": self._items(vars(value), name)}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {"object": self._items({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, name)}
        if isinstance(value, list | collections.deque):
            return self._each(value, name)
        for kind, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {kind: self._each(value, name)}
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, PurePath):
            return {"path": str(value)}
        return self._text(value, name)

    def _each(self, values: Iterable[Any], name: str) -> list[Any]:
        return [self.node(each, _within(name, place)) for place, each in enumerate(values)]

    def _items(self, values: Mapping[Any, Any], name: str) -> list[Any]:
        return [[self.node(key, name), self.node(each, _within(name, key))] for key, each in values.items()]

    def _member(self, array: np.ndarray, name: str) -> str:
        name = "".join(each if each.isprintable() and each != "\\" else "_" for each in name[:200]) or "data"
        while name in self._names:
            name += f"~{len(self._names)}"
        self._names.add(name)
        with self._archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return name

    def _text(self, value: Any, name: str) -> str:
        self.as_text.append(f"{name} ({type(value).__name__})")
        return str(value)


def _within(name: str, key: Any) -> str:
    return f"{name}/{key}" if name else str(key)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._read: set[str] = set()

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(each) for each in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind == "quantity":
            return join(self.value(content[0]), unit_from(content[1]))
        match kind, self.value(content):
            case "array", name:
                return self._member(name)
            case "element", name:
                return self._member(name)[()]
            case "scalar", [number, dtype]:
                return np.dtype(dtype).type(number)
            case "masked", [values, mask]:
                return np.ma.MaskedArray(values, mask)
            case "objects", [cells, shape]:
                return np.fromiter(cells, object, len(cells)).reshape(shape)
            case "dict", items:
                return dict(items)
            case "named", items:
                return collections.namedtuple("Fields", dict(items), rename=True)(*dict(items).values())
            case "object", items:
                return SimpleNamespace(**dict(items))
            case "range", bounds:
                return range(*bounds)
            case "sparse", [values, indices, pointers, shape, layout]:
                from scipy import sparse

                rows = sparse.csr_array((values, indices, pointers), tuple(shape))
                rows.check_format(full_check=True)  # compiled code trusts the indices
                return rows.asformat(layout)
            case _, content:
                simple = _COLLECTIONS | {"float": float, "complex": complex, "bytes": bytes.fromhex, "path": Path}
                return simple[kind](content) if kind in simple else _of_pandas(kind, content)

    def _member(self, name: str) -> np.ndarray:
        if name in self._read:
            raise ValueError(f"it names the array {name} twice")
        self._read.add(name)
        with self._archive.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # the CRC is checked only at the end
                raise ValueError(f"the array {name} is longer than its header says")
        return array


def _of_pandas(kind: str, content: Any) -> Any:
    import pandas as pd

    match kind, content:
        case "frame", [columns, index, labels]:
            series = {place: pd.Series(each, dtype=each.dtype) for place, each in enumerate(columns)}
            frame = pd.DataFrame(series, range(len(index)))
            frame.index, frame.columns = index, labels
            return frame
        case "series", [values, index, name]:
            return pd.Series(values, index, values.dtype, name)
        case "levels", levels:
            return pd.MultiIndex.from_arrays(levels)
        case "index", [values, name]:
            return pd.Index(values, values.dtype, name=name, tupleize_cols=False)
        case "categorical", [codes, categories, ordered]:
            return pd.Categorical.from_codes(codes, categories, ordered)
        case "intervals", [left, right, closed]:
            return pd.arrays.IntervalArray.from_arrays(left, right, closed)
        case "column", [cells, dtype]:
            return pd.array(cells, dtype)
    raise ValueError(f"it holds something unknown, {kind!r:.40}")
