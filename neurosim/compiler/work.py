"""What one kernel must do, and where the values that it touches live."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from neurosim.language.definition import Block
from neurosim.language.equations import Variable
from neurosim.language.expression import ZERO, Expr, Updates, apply, name, names_in, select, substitute


@dataclass(frozen=True)
class Place:
    """Where a name's values live."""

    side: str | None  # whose index picks the value: "own", "pre", "post", ...; None for a single value
    constant: bool = True  # no kernel writes it
    signal: bool = False  # one row of values for each interval of time


@dataclass(frozen=True)
class Work:
    """The effects on one element, all in terms of the values before any of them."""

    writes: Updates = field(default_factory=dict)
    increments: Updates = field(default_factory=dict)  # added to values that elements may have in common
    postponed: Updates = field(default_factory=dict)  # increments that go to a ring, for `wait` steps
    wait: Expr = ZERO
    spike: Expr | None = None
    samples: tuple[Expr, ...] = ()
    checks: tuple[Expr, ...] = ()  # further values that must be finite

    def __hash__(self) -> int:
        return hash((*self.targets, *self.expressions))

    @property
    def targets(self) -> list[str]:
        return [*self.writes, *self.increments, *self.postponed]

    @property
    def expressions(self) -> list[Expr]:
        changes = [*self.writes.values(), *self.increments.values(), *self.postponed.values()]
        return [*changes, *self.samples, *self.checks, self.wait, *filter(None, [self.spike])]

    @property
    def names(self) -> frozenset[str]:
        return names_in(self.expressions).union(self.targets, ["dt"])


def stem(identifier: str) -> str:
    """`v` for `v_pre` and `v_post`, which are one array when a population connects to itself."""
    return identifier.removesuffix("_pre") if identifier.endswith("_pre") else identifier.removesuffix("_post")


def side_of(identifier: str) -> str:
    """The side, "pre" or "post", of a name with that suffix."""
    return identifier.rpartition("_")[2]


def refractory_flag(identifier: str) -> str:
    """The name of the flag that guards writes to a clamped variable."""
    return "not_refractory" + identifier.removeprefix(stem(identifier))


def work_of(
    block: Block,
    variables: Mapping[str, Variable],
    *,
    foreign: Collection[str] = (),
    postponed: Collection[str] = (),
    wait: Expr = ZERO,
    clamping: bool = True,
) -> Work:
    """Run statements symbolically. Targets that are not in `variables` are temporaries."""
    read = {stem(each) for each in names_in(statement.operand for statement in block)}
    read |= {stem(statement.target) for statement in block if statement.op not in ("add", "subtract")}
    values: Updates = {}
    work = Work(wait=wait if postponed else ZERO)
    for statement in block:
        target, variable = statement.target, variables.get(statement.target)
        clamped = clamping and variable is not None and "unless refractory" in variable.flags
        free = name(refractory_flag(target))
        whole = variable is not None and variable.type is not float
        if target in postponed or (target in foreign and stem(target) not in read and not whole):
            amount = substitute(statement.operand if statement.op == "add" else -statement.operand, values)
            if target in postponed:
                work.postponed[target] = work.postponed.get(target, ZERO) + amount
            else:
                work.increments[target] = work.increments.get(target, ZERO) + (amount * free if clamped else amount)
            continue
        value = substitute(statement.value, values)
        if variable is not None and whole:
            value = apply("truth" if variable.type is bool else "int", value)
        values[target] = select(free, value, values.get(target, name(target))) if clamped else value
    work.writes.update({key: value for key, value in values.items() if key in variables})
    return work
