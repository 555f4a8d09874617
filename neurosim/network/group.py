"""What populations, their subsets and projections have in common: variables that users read and set."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.display import Displayed
from neurosim.engine.arrays import CHUNK
from neurosim.engine.column import Index, as_key
from neurosim.engine.scope import Scope
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.checking import check_dimension
from neurosim.language.equations import Variable, dependency_order
from neurosim.language.evaluate import drawing_from
from neurosim.language.expression import Expr, contains, name, names_in
from neurosim.language.functions import RANDOM
from neurosim.language.parser import parse_expression
from neurosim.network.arguments import selection
from neurosim.network.values import Distribution, Signal
from neurosim.network.views import snapshot
from neurosim.units.dimension import DIMENSIONLESS, Dimension
from neurosim.units.quantity import finite, in_si, join, require, split

if TYPE_CHECKING:
    from neurosim.network.component import Component

_SINGLE = {"t", "dt", "N", "N_pre", "N_post"}
_COUNTS = {"i", "j", "N", "N_pre", "N_post", "N_incoming", "N_outgoing"}


class Group(Displayed, ABC):
    """Elements whose variables and parameters are attributes."""

    _owner: Component  # holds the values: the group itself, or the population of a subset
    _members: Index = None  # where the owner stores each element

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _scope(self) -> Scope:
        """The elements in the order that suits kernels."""

    def _user_scope(self) -> Scope:
        """The elements in the order that users see."""
        return self._scope()

    def every(self, interval: Any, statements: str) -> None:
        """Run statements on all elements at each multiple of `interval`, at the start of the step.

        In the statements, `dt` is the interval.
        """
        with concerning(f"{self}.every"):
            self._owner._add_routine(self, interval, statements)

    def set_si(self, key: str, values: Any) -> None:
        """Set a variable to one number, or one for each element, in SI units. It is quick, for a closed loop."""
        owner = self._owner
        variable = self._settable(key)
        try:
            values, dimension = split(values)
            if dimension:
                require(dimension, variable.dimension)
            if values.ndim and values.shape != (len(self),):
                raise InputError(f"expected one value or {len(self)}, got the shape {values.shape}")
            values = _fitting(variable, finite(values))
            column, index = owner._columns[key], self._members
            if owner is self and column.uniform and not values.ndim:
                index = None  # one value stays one,
            elif index is None and not (column.uniform or column.home):
                index = range(len(self))  # and an array stays an array, so that the kernels stay as they are
            owner._network._recall_loans(column)
            owner._store(key, values, index)
        except InputError:
            with concerning(f"{self}, {key}"):  # only now, because the text costs a microsecond
                raise

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        definition = self._owner._definition
        self._check_known(key)
        values, dimension = self._read(key), definition.dimensions[key]
        variable = definition.variable(key) or definition.variable(f"{key}_post")
        kind = int if key in _COUNTS else variable.type if variable else float
        if key in _SINGLE or (variable and "shared" in variable.flags):
            return join(kind(values), dimension)
        if kind is float:
            values = self._owner._network._loans.snapshot(self._owner._columns.get(key), values, len(self))
        else:
            values = np.full(len(self), values, kind)
        return snapshot(values, dimension, lambda chosen, value: self._set(key, value, chosen, through=values))

    def __setattr__(self, key: str, value: Any) -> None:
        descriptor = getattr(type(self), key, None)
        if key.startswith("_") or getattr(descriptor, "fset", None):
            super().__setattr__(key, value)
        elif descriptor is not None:
            raise InputError(f"{self}: {key} is read-only")
        else:
            self._set(key, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._owner._definition.variables]

    def _check_known(self, key: object) -> None:
        if not isinstance(key, str) or key not in self._owner._definition.dimensions:
            with concerning(self):
                raise unknown("variable", key, self._owner._definition.dimensions)

    def _settable(self, key: str) -> Variable:
        self._check_known(key)
        variable = self._owner._definition.variables.get(key)
        if variable is None or variable.kind == "subexpression" or "automatic" in variable.flags:
            raise InputError(f"{self}, {key}: it is read-only here")
        return variable

    def _stored(self, expression: Expr) -> Expr:
        """An expression of the user's, in terms of what is stored now."""
        return self._owner._up_to_date(self._owner._definition.expression(expression))

    def _read(self, key: str) -> Any:
        """SI values in the user's order; one number if they are stored as one. Perhaps a view."""
        aliases = self._owner._definition.aliases
        return self._user_scope().evaluate(self._owner._up_to_date(aliases.get(key) or name(key)))

    def _set(self, key: str, value: Any, where: Any = ..., through: np.ndarray | None = None) -> None:
        """Check everything, then set. `through` is the snapshot that was written to, which follows suit."""
        owner = self._owner
        variable = self._settable(key)
        with concerning(f"{self}, {key}"):
            chosen = self._chosen(where)
            whole = owner is self and isinstance(chosen, range) and len(chosen) == len(self)
            if isinstance(value, Signal):
                if not whole:
                    raise InputError("a Signal is set on a whole group; give it one column for each element")
                require(value.dimension, variable.dimension)
                owner._follow(key, value)
                return
            scope = self._user_scope().select(None if whole else chosen)
            size = None if "shared" in variable.flags else scope.size
            values = _fitting(variable, self._resolved(key, value, variable.dimension, scope, size))
            owner._network._recall_loans(owner._columns[key], sparing=through)
            owner._store(key, values, None if whole and not np.ndim(values) else scope.index("own"))
            owner._assignments[key] += isinstance(value, str | Distribution)
        if through is not None:
            through[as_key(chosen)] = self._user_scope().select(chosen).evaluate(self._stored(name(key)))

    def _chosen(self, where: Any) -> Any:
        if isinstance(where, str):
            where = self._from_text("", where, DIMENSIONLESS, self._user_scope(), len(self)) != 0
            where = np.broadcast_to(where, len(self))
        return selection(where, len(self))

    def _resolved(self, key: str, value: Any, dimension: Dimension, scope: Scope, size: int | None) -> Any:
        if isinstance(value, Distribution):
            require(value.dimension, dimension)
            values = value.sample(self._rng(key), size)
        elif isinstance(value, str):
            values = self._from_text(key, value, dimension, scope, size)
        else:
            values = self._owner._flattened(in_si(value, dimension), scope)
            if values.ndim and values.shape != (scope.size,):
                raise InputError(f"expected one value or {scope.size}, got the shape {values.shape}")
            return values
        return in_si(values, DIMENSIONLESS)

    def _from_text(self, key: str, text: str, dimension: Dimension, scope: Scope, size: int | None) -> Any:
        expression = parse_expression(text)
        check_dimension(expression, dimension, self._owner._definition.dimensions)
        if "t" in expression.names and key and not self._owner._columns[key].changes:
            raise InputError("an expression is computed once; for a value that changes with time, use ns.Signal")
        expression = self._stored(expression)
        rng: Any = self._rng(key) if contains(expression, RANDOM) else None
        # A part at a time, so that the intermediate arrays stay in the cache.
        values = np.empty(scope.size if size is None else size)
        for first in range(0, max(len(values), 1), CHUNK):
            part = range(first, min(first + CHUNK, len(values)))
            result = scope.select(part).evaluate(expression, drawing_from(rng, () if size is None else len(part)))
            if np.ndim(result) == 0:
                return result
            values[as_key(part)] = result
        return values

    def _rng(self, key: str) -> np.random.Generator:
        """A stream for each assignment to each variable, so that setting one leaves the others' draws alone."""
        owner = self._owner
        return np.random.default_rng([owner._stream, zlib.crc32(key.encode()), owner._assignments[key]])

    def _set_all(self, values: Mapping[str, Any]) -> None:
        """Set several values, each after those that its expression uses."""
        from_text: dict[str, frozenset[str]] = {}
        definition = self._owner._definition
        for key, value in values.items():
            self._check_known(key)
            with concerning(f"{self}, {key}"):
                expressions = [definition.expression(parse_expression(value))] if isinstance(value, str) else []
            from_text[key] = names_in(expressions) - {key}
        with concerning(self):
            order = dependency_order(from_text)
        for key in order:
            self._set(key, values[key])


def _fitting(variable: Variable, values: np.ndarray) -> np.ndarray:
    """The values, if the variable can hold them."""
    if values.ndim and "shared" in variable.flags:
        raise InputError("it is shared, so it takes one value")
    if variable.type is not float and np.any(values != values.astype(variable.type)):
        raise InputError(f"it takes only {'True or False' if variable.type is bool else 'whole numbers'}")
    return values
