"""Code and values on their way to a worker, where each point unpacks a copy that no other has touched."""

import functools
import io
import marshal
import mmap
import pickle
import random
import tempfile
from types import CodeType
from typing import IO, Any

import cloudpickle
import numpy as np

from neurosim.errors import InputError

_LARGE = 1 << 20  # bytes from which an array is cheaper to map than to copy
_GLOBAL_GENERATORS = (random.random.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]


class Parcel:
    def __init__(self, value: Any) -> None:
        self._arrays: list[bytes] = []
        self._files: list[IO[bytes]] = []
        try:
            _Pickler(buffer := io.BytesIO(), protocol=5, buffer_callback=self._stays_inside).dump(value)
        except Exception as error:
            raise InputError(
                f"it uses something that cannot be sent to another process ({error}); create that inside the function"
            ) from None
        self._pickle = buffer.getvalue()

    def _stays_inside(self, array: pickle.PickleBuffer) -> bool:
        if array.raw().nbytes < _LARGE:
            return True
        self._arrays.append(array.raw().tobytes())
        return False

    def unpack(self) -> Any:
        """Large arrays are mapped from a file, so that only the pages that a point changes are copied."""
        while self._arrays:
            self._files.append(file := tempfile.TemporaryFile())  # noqa: SIM115
            file.write(self._arrays.pop(0))
            file.flush()
        maps = [mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) for file in self._files]
        return pickle.loads(self._pickle, buffers=maps)


def global_generator_index(value: Any) -> int | None:
    """SciPy's distributions and `from random import random` hold these, which are seeded anew for each point."""
    return next((index for index, each in enumerate(_GLOBAL_GENERATORS) if each is value), None)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if (index := global_generator_index(value)) is not None:
            return _global_generator, (index,)
        # Pickle sends these by name alone, which means nothing for those in a script or a protocol.
        if isinstance(value, functools._lru_cache_wrapper) and value.__module__ in ("__main__", "<run_path>"):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which a traceback needs
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _global_generator(index: int) -> Any:
    return _GLOBAL_GENERATORS[index]


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)
