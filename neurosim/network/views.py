"""What `cells.v` gives: a snapshot that later runs leave alone, and whose items write through."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.units.dimension import Dimension
from neurosim.units.quantity import Quantity, RebindsWhenFrozen, join

Setter = Callable[[Any, Any], None]  # takes a key and a value


class _WritesThrough:
    """Everything else that could edit the snapshot raises, because the array is read-only."""

    _setter: Setter | None = None  # arrays that NumPy derives from a snapshot have none

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._setter is None:
            super().__setitem__(key, value)  # type: ignore[misc]
        else:
            self._setter(key, value)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)  # type: ignore[misc]
        if self._setter is not None and isinstance(part, np.ndarray):
            part.flags.writeable = False
        return part


class _QuantitySnapshot(_WritesThrough, Quantity):
    pass


class _Snapshot(_WritesThrough, RebindsWhenFrozen, np.ndarray):
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def snapshot(values: np.ndarray, dimension: Dimension, setter: Setter) -> Any:
    """Wrap an array that nothing but `setter` will change."""
    frozen = values.view()
    frozen.flags.writeable = False
    view = join(frozen, dimension).view(_QuantitySnapshot if dimension else _Snapshot)
    view._setter = setter
    return view
