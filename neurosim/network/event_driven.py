"""The stored form of a projection's event-driven variables, and the work that keeps it valid."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from neurosim.compiler.traces import EPOCH, STAMP, Encoding, integral_names
from neurosim.compiler.work import Work
from neurosim.engine.column import Column
from neurosim.engine.operation import Operation, Phase
from neurosim.errors import InputError
from neurosim.language.definition import MODULATOR, within
from neurosim.language.expression import STEP, name, names_in
from neurosim.network.component import Scheduled

if TYPE_CHECKING:
    from neurosim.network.projection import Projection


class EventDriven:
    """Columns hold true values until a run encodes them, and again once something settles them.

    Reading never settles them, because that would change the rounding, and so the rest of the run.
    """

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self.encoding = Encoding()
        shared = [EPOCH, *(each for key in projection._definition.restless for each in integral_names(key))]
        self.columns = {STAMP: Column(len(projection)), **{key: Column(1, shared=True) for key in shared}}
        for column in self.columns.values():
            column.changes = True
        self.mostly_idle = False  # then time stamps cost less than moving the epoch along
        self._encoded = False
        self._basis: tuple[list[str], list[str]] | None = None

    def dependencies(self) -> list[Column]:
        """The columns that must hold still between events. Raises if one of them does not."""
        definition = self.projection._definition
        limits = [each for key in definition.event_driven for each in definition.bounds.get(key, ())]
        names = names_in([*definition.event_driven.values(), *limits]).union(definition.event_driven) - {MODULATOR}
        columns = self.projection._scope().columns(names)
        for key, column in columns.items():
            own = key in definition.variables and not column.shared
            if column.timing or (column.changes and not own):
                raise InputError(f"event-driven equations cannot use {key}, which changes; make them (clock-driven)")
        return list(columns.values())

    def settle(self) -> None:
        """Store the true values."""
        if self._encoded:
            self._decode()
            self.projection._network._replan()

    @contextmanager
    def decoded(self) -> Iterator[None]:
        """The columns hold true values meanwhile. Unless something else needs a new plan, the old one stays."""
        encoding, was_encoded = self.encoding, self._encoded
        if was_encoded:
            self._decode()
        try:
            yield
        finally:
            if was_encoded and self.projection._network._runner:
                self._store_as(encoding)

    def _decode(self) -> None:
        self.projection._network._memory.take()
        scope, columns, encoding = self.projection._scope(), self.projection._columns, self.encoding
        current = encoding.current()
        true = {key: np.array(scope.evaluate(current[key])) for key in [*encoding.stamped, *encoding.accrued]}
        for key, (_, rest) in encoding.scaled.items():
            columns[key].data *= scope.evaluate(encoding.decay(key))
            columns[key].data += scope.evaluate(rest)
        for key, values in true.items():
            columns[key].write(values)
        self.encoding, self._encoded = Encoding(), False

    def encode(self) -> None:
        projection = self.projection
        moving = projection._moving(projection._definition.event_driven)
        uniform = frozenset() if self.mostly_idle else projection._scope().fixed(names_in(moving.values()))
        basis = list(moving), sorted(uniform)
        if (encoding := self._chosen(*basis)) != self.encoding:
            self.settle()
        if not self._encoded:
            self.columns[STAMP].replace(np.zeros(len(projection)) if encoding.stamped else 0.0)
            self._store_as(encoding)
        self._basis = basis

    @property
    def basis(self) -> tuple[list[str], list[str]] | None:
        """What the encoding was chosen for: the variables that move, and the names with one value."""
        return self._basis if self._encoded else None

    def restore(self, basis: tuple[list[str], list[str]] | None) -> None:
        """The columns hold values that were encoded on this basis."""
        self.encoding, self._encoded = self._chosen(*basis) if basis else Encoding(), bool(basis)
        self._basis = basis

    def _chosen(self, moving: list[str], uniform: list[str]) -> Encoding:
        definition, value = self.projection._definition, self.projection._scope().evaluate
        derivatives = {key: definition.event_driven[key] for key in moving}
        return Encoding.choose(derivatives, definition.restless, definition.bounds, uniform, value)

    def _store_as(self, encoding: Encoding) -> None:
        projection, scope = self.projection, self.projection._scope()
        self.encoding, self._encoded = encoding, True
        for key, (_, rest) in encoding.scaled.items():
            projection._columns[key].data -= scope.evaluate(rest)
        for key, bounds in encoding.bounds.items():
            projection._columns[key].write(scope.evaluate(within(name(key), bounds)))
        for key, value in {STAMP: STEP, **encoding.fresh_epoch()}.items():
            self.columns[key].write(float(scope.evaluate(value)))

    def operations(self) -> Scheduled:
        projection, encoding, scope = self.projection, self.encoding, self.projection._scope()
        if not len(projection):
            return
        if encoding.scaled or encoding.accrued:
            yield from ((Phase.RENEW, each) for each in self._renewal())
        if encoding.stepped:
            yield Phase.ACCRUE, scope.operation(encoding.applied_to(Work(writes=encoding.stepped)))
        for key in encoding.accrued:
            yield Phase.ACCRUE, replace(scope, size=1).operation(Work(writes=encoding.advanced_integral(key)))
            if key in encoding.bounds:
                _, previous, turned, _ = integral_names(key)
                clipping = Work(writes={key: encoding.accrued_by(key, previous)})
                yield Phase.ACCRUE, scope.operation(clipping, only_if=self.columns[turned].data)

    def _renewal(self) -> Iterator[Operation]:
        """Begin a new epoch, before the stored values grow too far from the true ones."""
        projection, encoding, scope = self.projection, self.encoding, self.projection._scope()
        period = max(1, int(encoding.epoch_length(scope.evaluate) / scope.clock.dt))
        writes = {key: encoding.current()[key] for key in encoding.accrued}
        writes |= {key: name(key) * encoding.decay(key) for key in encoding.scaled}
        for home in (None, "pre", "post"):
            if here := {key: each for key, each in writes.items() if projection._columns[key].home == home}:
                elements = scope if home is None else scope.on_side(home)
                yield elements.operation(Work(writes=here), period=period)
        yield replace(scope, size=1).operation(Work(writes=encoding.fresh_epoch()), period=period)
