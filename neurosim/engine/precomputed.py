"""What a kernel gets ready-made, because it holds still through a run."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neurosim.compiler.writer import Kernel
from neurosim.engine.arrays import padded
from neurosim.engine.column import Column
from neurosim.language.evaluate import evaluate_all, specialised


class Precomputed:
    """A kernel's constants and derived arrays.

    A closed loop sets the same few parameters again and again, so only what depends on those is redone.
    """

    def __init__(self, kernel: Kernel, columns: Mapping[str, Column], lookup: Callable[[str], Any]) -> None:
        self._constants, self._formulas = kernel.constants, kernel.constants | kernel.derived
        self._columns, self._lookup = columns, lookup
        self._versions: dict[str, int] = {}
        self._varying: set[str] = set()
        self._values: dict[str, Any] = {}

    def __call__(self) -> dict[str, Any]:
        """The arguments, by name."""
        versions = {key: column.version for key, column in self._columns.items()}
        if not self._values:
            self._keep(list(self._formulas), evaluate_all(list(self._formulas.values()), self._lookup))
        elif changed := {key for key, version in versions.items() if version != self._versions[key]}:
            if not changed <= self._varying:
                varying = self._varying | changed
                self._affected = [key for key, each in self._formulas.items() if each.names & varying]
                self._redo = specialised([self._formulas[key] for key in self._affected], varying, self._lookup)
                self._varying = varying
            self._keep(self._affected, self._redo())
        self._versions = versions
        return self._values

    def _keep(self, keys: list[str], values: list[np.ndarray]) -> None:
        self._values = self._values | {
            key: float(value) if key in self._constants else padded(len(value), values=value)
            for key, value in zip(keys, values, strict=True)
        }
