"""A tree of plain values and arrays, as an HDF5 file.

The dataset "contents" holds the tree as JSON. In it, an array is the path of its dataset and a CRC-32.
"""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.drafts import replacing
from neurosim.errors import InputError
from neurosim.network.capacity import check_room
from neurosim.version import __version__

FORMAT = 1
MAX_CONTENTS = 2**26  # bytes; ten thousand projections take a quarter of it
_KIND = "neurosim network"
_HARD_LINK = 0


def write_tree(path: Path, tree: dict[str, Any]) -> None:
    import h5py

    # Through Python's own file, because HDF5 cannot close one of its own on a full disk.
    with replacing(path) as draft, draft.open("x+b") as raw, h5py.File(raw, "w", libver=("v110", "v110")) as file:

        def stored(node: Any, place: str) -> Any:
            if isinstance(node, np.ndarray | np.generic) and not node.ndim:
                return node.item()
            if isinstance(node, np.ndarray):
                file[place] = array = np.ascontiguousarray(node)
                return {"dataset": place, "crc32": checksum(array)}
            if isinstance(node, dict):
                parts = ((key, key if key.isidentifier() else f"#{count}") for count, key in enumerate(node))
                return {key: stored(node[key], f"{place}/{part}") for key, part in parts}
            if isinstance(node, list | tuple):
                return [stored(each, f"{place}/{count}") for count, each in enumerate(node)]
            return node

        contents = np.frombuffer(json.dumps(stored(tree, "")).encode(), np.uint8)
        if len(contents) > MAX_CONTENTS:
            raise InputError(f"the network's description is longer than the limit of {MAX_CONTENTS >> 20} MB")
        file["contents"] = contents
        # Text of variable length would lie in a heap that has no checksum.
        file.attrs.update(kind=np.bytes_(_KIND), written_by=np.bytes_(f"neurosim {__version__}"))
        file.attrs.update(format=FORMAT, crc32=checksum(contents))


def read_tree(path: Path, arrays: bool = True) -> dict[str, Any]:
    """Without `arrays`, None stands in for each."""
    import h5py

    if not path.is_file():
        raise InputError(f"cannot read {path}: {'it is no file' if path.exists() else 'there is no such file'}")
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: permission denied")
    try:
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not a saved network: it is no HDF5 file, or its beginning is damaged")
        with h5py.File(path, "r", locking=False) as file:
            return _Reader(file, path, arrays).tree()
    except InputError:
        raise
    except Exception as error:  # HDF5 and JSON have a dozen kinds
        raise damaged(path, error) from None


def damaged(path: Path, cause: Exception) -> InputError:
    reason = f"it lacks {cause}" if isinstance(cause, KeyError) else str(cause) or type(cause).__name__
    return InputError(f"{path} is damaged: {reason:.300}")


class _Reader:
    def __init__(self, file: Any, path: Path, arrays: bool) -> None:
        self._file, self._path, self._arrays = file, path, arrays
        self._unread = path.stat().st_size  # no file makes us allocate more than its own size

    def tree(self) -> dict[str, Any]:
        attributes = self._file.attrs
        if attributes.get("kind") != _KIND.encode():
            raise InputError(f"{self._path} is not a saved network: it is an HDF5 file of another kind")
        if (version := int(attributes["format"])) > FORMAT:
            raise InputError(
                f"{self._path} has format {version}, from {attributes['written_by'].decode():.40}, "
                f"and this neurosim reads formats up to {FORMAT}; upgrade neurosim"
            )
        contents = self._array("contents", int(attributes["crc32"]), MAX_CONTENTS)
        return json.loads(contents.tobytes(), object_hook=self._node)

    def _node(self, node: dict[str, Any]) -> Any:
        if node.keys() != {"dataset", "crc32"} or not isinstance(node["crc32"], int):
            return node
        return self._array(node["dataset"], node["crc32"], self._unread) if self._arrays else None

    def _array(self, place: str, expected: int, most: int) -> np.ndarray:
        """Links, filters and outside storage could reach other files or code, and we write none."""
        node = self._file
        for part in filter(None, place.split("/")):
            if node.id.links.get_info(part.encode()).type != _HARD_LINK:
                raise ValueError(f"{place} is a link")
            node = node[part]
        if node.chunks or node.external or node.is_virtual or node.dtype.kind not in "biuf":
            raise ValueError(f"{place} is no plain array of numbers; was the file repacked?")
        if node.nbytes > min(most, self._unread):
            raise ValueError(f"{place} is larger than it can be")
        check_room(node.nbytes, 0)
        self._unread -= node.nbytes
        if checksum(array := node[...]) != expected:
            raise ValueError(f"{place} does not match its checksum")
        return array


def checksum(array: Any, before: int = 0) -> int:
    return zlib.crc32(np.ravel(array).view(np.uint8).data, before)
