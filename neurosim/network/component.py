"""A group that owns its values and takes part in the run: a population, a projection or a drive."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from neurosim.compiler.algebra import streamline
from neurosim.compiler.work import Work, work_of
from neurosim.engine.column import Column, Index, Timing
from neurosim.engine.history import History
from neurosim.engine.operation import Operation, Phase
from neurosim.engine.schedule import Domain
from neurosim.engine.scope import Scope
from neurosim.errors import InputError, SimulationError, concerning
from neurosim.language.definition import Block, Definition, within
from neurosim.language.equations import Variable
from neurosim.language.expression import (
    DT,
    TIME,
    Expr,
    Updates,
    contains,
    name,
    names_in,
    number,
    substitute,
    substitute_all,
)
from neurosim.language.functions import RANDOM
from neurosim.language.integrators import integrate, steadiest_method
from neurosim.language.parser import parse_statements, text_of
from neurosim.network.arguments import period_in_steps, whole_steps
from neurosim.network.group import Group
from neurosim.network.order import as_part
from neurosim.network.routines import Routine
from neurosim.network.values import Signal
from neurosim.units import dimension
from neurosim.units.quantity import join

if TYPE_CHECKING:
    from neurosim.network.network import Network

Scheduled = Iterator[tuple[Phase, Operation]]
MAX_SUBSTEPS = 1000
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Component(Group):
    """Columns of values, a definition that says how they change, and the operations that follow."""

    _KIND: ClassVar[str]
    _ROUTINE_PHASE: ClassVar[Phase] = Phase.NEURON_STATEMENTS

    def __init__(self, network: Network, name: str) -> None:
        self._owner = self
        self._network = network
        self._name = name
        self._stream = network._next_stream()
        self._learning = True
        self._routines: list[Routine] = []
        self._assignments: Counter[str] = Counter()
        self._first_values: dict[str, Any] = {}

    def _allocate(self, definition: Definition, size: int) -> None:
        self._definition = definition
        self._size = size
        self._domain = Domain(size, len(self._network._components))
        self._columns: dict[str, Column] = {}
        for key, variable in definition.variables.items():
            if hasattr(type(self), key):
                raise InputError(f"{self}: the model's name {key!r} is taken by an attribute of the {self._KIND}")
            column = self._columns[key] = Column(size, shared="shared" in variable.flags)
            column.changes = variable.kind != "plain" or "automatic" in variable.flags
            if self._network.precision == "float32" and self._can_be_narrow(variable, column.changes):
                column.dtype = np.float32
        self._routines += [Routine(self, each) for each in definition.periodic]
        self._histories: dict[str, History] = {}
        self._substeps = 1
        if definition.max_step and definition.method != "exact":
            if (substeps := self._network._clock.dt / definition.max_step * (1 - 1e-9)) > MAX_SUBSTEPS:
                raise InputError(f"{self}: dt is more than {MAX_SUBSTEPS} times the model's max_step")
            self._substeps = math.ceil(substeps)

    def _can_be_narrow(self, variable: Variable, changes: bool) -> bool:
        """Times and counts must stay exact, and what learns must keep the smallest changes."""
        exact = variable.type is not float or variable.dimension == dimension.TIME
        return not exact and not (changes and "learned" in variable.flags)

    @property
    def name(self) -> str:
        return self._name

    @property
    def learning(self) -> bool:
        """Whether variables flagged `(learned)` change. It takes the network's switch as well."""
        return self._learning and self._network.learning

    @learning.setter
    def learning(self, value: bool) -> None:
        self._learning = self._network._switched(value, self._learning)

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"{self._KIND} {self._name!r}"

    # Values

    def _scope(self) -> Scope:
        network = self._network
        return Scope(
            self._size, self._resolve, self._index, network._clock, self._stream, network._memory, self._domains
        )

    @property
    def _domains(self) -> dict[str, Domain]:
        return {"own": self._domain}

    def _resolve(self, key: str) -> tuple[Column, str | None]:
        """The column of a name, and its side."""
        if key not in self._columns and key in ("i", "N"):
            self._columns[key] = Column(self._size, np.arange(self._size) if key == "i" else self._size)
        return self._columns[key], "own"

    def _index(self, side: str) -> Index:
        return None

    def _up_to_date(self, expression: Expr) -> Expr:
        """What is held over a step is stale once the step is over, unless it was drawn at random."""
        for statement in reversed(self._definition.each_step):
            if not contains(statement.operand, RANDOM):
                expression = substitute(expression, {statement.target: statement.operand})
        return expression

    def _common_value(self, expression: Expr) -> float:
        values = np.unique(self._scope().evaluate(expression))
        if len(values) > 1:
            raise InputError(f"{text_of(expression)} must be the same for all elements")
        return float(values[0]) if len(values) else self._network._clock.dt

    def _lag(self, key: str) -> int:
        """In steps, for a delayed variable."""
        with concerning(f"the lag of {key}"):
            return int(whole_steps(self._common_value(self._definition.delayed[key].lag), self._network._clock.dt))

    def _check_schedule(self) -> None:
        """Refuse a bad lag or interval before the first run does."""
        with concerning(self):
            for key in self._definition.delayed:
                self._lag(key)
            for routine in self._routines:
                _ = routine.period

    def _flattened(self, values: np.ndarray, scope: Scope) -> np.ndarray:
        return values

    def _check_values(self, key: str, values: Any) -> None:
        """Refuse values that are finite but make no sense for this variable."""

    def _store(self, key: str, values: Any, index: Index) -> None:
        column = self._columns[key]
        self._check_values(key, values)
        if column.dtype == np.float32 and max(np.max(values, initial=0), -np.min(values, initial=0)) > _LARGEST_FLOAT32:
            raise InputError(f"float32 holds values up to {_LARGEST_FLOAT32:.1e}")
        if column.timing and index is not None and len(index) < self._size:
            raise InputError("it follows a Signal, so it can only be set as a whole")
        for reader in column.lazy_readers:
            reader.settle()
        if column.write(values, index) or key in self._definition.scheduling:
            self._network._replan()
        else:
            self._network._rebind(column)

    def _follow(self, key: str, signal: Signal) -> None:
        column, values = self._columns[key], signal.magnitudes
        if column.changes or column.lazy_readers or "constant" in self._definition.variables[key].flags:
            raise InputError("a Signal is for a parameter that nothing changes and no event-driven equation uses")
        if values.ndim == 2 and (column.shared or values.shape[1] != self._size):
            raise InputError(
                f"the Signal has {values.shape[1]} columns, for {1 if column.shared else self._size} elements"
            )
        self._check_values(key, values)
        column.follow(values, Timing.of(values, signal.interval, self._network._clock.dt))
        self._network._replan()

    def _claim(self, targets: Collection[str]) -> None:
        """Note that kernels will write these names; or refuse, and change nothing."""
        known = [key for key in targets if self._definition.variable(key)]
        columns = {key: self._resolve(key)[0] for key in known}
        for key, column in columns.items():
            if column.timing:
                raise InputError(f"{key} follows a Signal, so nothing else can change it")
            # Only a synapse's own events can bring its event-driven variables up to date first.
            own = key in self._definition.variables and not column.shared
            if any(not own or reader.projection is not self for reader in column.lazy_readers):
                raise InputError(f"{key} cannot change during a run, because event-driven equations depend on it")
        self._network._memory.take()
        for key, column in columns.items():
            column.changes = True
            owner, variable = self._holder(key)
            if not owner._can_be_narrow(variable, True):
                column.widen()

    def _holder(self, key: str) -> tuple[Component, Variable]:
        """Whose variable a name stands for."""
        return self, self._definition.variable(key)  # type: ignore[return-value]

    # Work

    def _add_routine(self, group: Group, interval: Any, statements: str) -> None:
        dt = self._network._clock.dt
        seconds = number(period_in_steps(interval, dt) * dt)
        periodic = self._definition.at_interval(seconds, parse_statements(statements, f"every {len(self._routines)}"))
        self._check_block(periodic.block)
        self._claim([statement.target for statement in periodic.block])
        self._routines.append(Routine(group, periodic, statements))
        self._network._replan()

    def _check_block(self, block: Block) -> None:
        """Refuse statements whose outcome is not defined for these elements."""

    def _frozen(self) -> set[str]:
        return set() if self.learning else set(self._definition.flagged("learned"))

    def _active(self, block: Block, frozen: Collection[str] | None = None) -> Block:
        """The statements that `learning` lets run."""
        frozen = self._frozen() if frozen is None else frozen
        return tuple(statement for statement in block if statement.target not in frozen)

    def _moving(self, derivatives: Updates) -> Updates:
        frozen = self._frozen()
        return {key: value for key, value in derivatives.items() if key not in frozen}

    def _work(self, block: Block, frozen: Collection[str] | None = None, **options: Any) -> Work:
        definition = self._definition
        options.setdefault("foreign", definition.foreign)
        return work_of(self._active(block, frozen), definition.variables | definition.foreign, **options)

    def _encoded(self, work: Work) -> Work:
        """The work on values as they are stored."""
        return work

    def _integration(self) -> Updates:
        """One step, or one substep, of the clock-driven equations."""
        definition, scope = self._definition, self._scope()
        derivatives = self._moving(definition.derivatives)
        names = {key for key in names_in(derivatives.values()) if key in definition.dimensions or key[0] == "_"}
        # Like all else of its neurons, their signals hold still through a synapse's step.
        signals = [key for key, place in scope.places(names).items() if place.signal and key in definition.variables]
        span = DT if self._substeps == 1 else name("_substep")
        updates = integrate(derivatives, definition.method, span, definition.flagged("unless refractory"), signals)
        if self._substeps > 1:
            now = TIME + name("_elapsed")
            updates = substitute_all(updates, {"t": now, **{key: Expr("sample", (now,), key) for key in signals}})
        return streamline(updates, scope.fixed(names, [None, "own"]) | {"_substep", "_elapsed"})

    def _substep_operations(self, updates: Updates) -> Iterator[Operation]:
        span, bounds = self._network._clock.dt / self._substeps, self._definition.bounds
        for count in range(self._substeps if updates else 0):
            times = {"_substep": Column(1, span), "_elapsed": Column(1, count * span)}
            if count == self._substeps - 1:
                updates = {key: within(value, bounds.get(key)) for key, value in updates.items()}
            yield from self._sweep(self._scope().extended(times), Work(writes=updates))

    def _sweep(self, scope: Scope, work: Work) -> Iterator[Operation]:
        """Do work that every element has in every step."""
        yield scope.operation(work)

    def _prepare(self) -> None:
        """Give each column the storage that the run needs."""
        for column in self._columns.values():
            if column.changes:
                column.expand()

    def _operations(self) -> Scheduled:
        for key, delayed in self._definition.delayed.items():
            column, lag = self._columns[key], self._lag(key)
            history = self._histories.setdefault(key, History(column.size, self._network._clock.step))
            history.reach(lag, self._network._clock.step)
            for operation in self._sweep(self._scope(), Work(writes={key: delayed.source})):
                yield Phase.HOLD, operation
            if lag:
                yield Phase.HOLD, history.exchanging(column)
        if self._definition.each_step:
            for operation in self._sweep(self._scope(), self._encoded(self._work(self._definition.each_step))):
                yield Phase.HOLD, operation
        for count, routine in enumerate(self._routines):
            for operation in as_part(str(count), routine.operations(self._frozen())):
                yield self._ROUTINE_PHASE, operation

    # Trials

    def _remember_first_values(self) -> None:
        for key, variable in self._definition.variables.items():
            kept = variable.flags & {"learned", "parameter"} or variable.lag or variable.total
            if self._columns[key].changes and not kept and key not in self._first_values:
                self._first_values[key] = self._first_value(key)

    def _first_value(self, key: str) -> Any:
        """One number if all elements have it, else a copy."""
        values = self._read(key)
        return np.ravel(values)[0] if np.size(values) and np.all(values == np.ravel(values)[0]) else np.array(values)

    def _reset(self) -> None:
        for history in self._histories.values():
            history.clear(self._network._clock.step)
        for key, values in self._first_values.items():
            if np.ndim(values) or self._columns[key].uniform:
                self._store(key, values, self._members if np.ndim(values) else None)
            else:  # in place, wherever it is kept, so that the plan holds
                self._columns[key].write(values)

    def _diagnose(self) -> None:
        """Raise if a variable is not finite, and say what may help."""
        definition, clock = self._definition, self._network._clock
        for key in definition.variables:
            values = np.ravel(self._read(key))
            for element in np.flatnonzero(~np.isfinite(values))[:1]:
                cure = "Check the statements and inputs that change it for a division by zero, a root or "
                cure += "logarithm of a negative number, or growth without bound"
                if key in definition.derivatives:
                    cure = "Check its equation and inputs for a division by zero or growth without bound"
                    if definition.method != "exact":
                        cure += f". If they are sound, {definition.method!r} is unstable here: try a smaller dt"
                        if definition.method != (steadier := steadiest_method(definition.derivatives)):
                            cure += f", or method={steadier!r}"
                raise SimulationError(
                    f"{self}: {key}[{element}] became {values[element]} by the end of the step at "
                    f"t = {join(clock.t - clock.dt, dimension.TIME)}. {cure}."
                )
