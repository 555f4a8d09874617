"""How large a model can be. Each limit is checked before the work that it bounds is done."""

from collections.abc import Iterable
from typing import NamedTuple

from neurosim.errors import InputError
from neurosim.language.expression import Expr, walk


class Limit(NamedTuple):
    most: int
    what: str
    cure: str = ""

    def error(self) -> InputError:
        return InputError(f"too many {self.what}: the limit is {self.most:,}" + (self.cure and f". {self.cure}"))

    def check(self, count: float) -> None:
        if count > self.most:
            raise self.error()


FILE_SIZE = Limit(1_000_000, "bytes in a TOML file")
FILE_NESTING = Limit(32, "levels of tables and arrays in a TOML file")
TEXT = Limit(200_000, "characters in a text")
NAME = Limit(100, "characters in a name")
BRACKETS = Limit(100, "levels of nested brackets", "Give parts their own names")
DEPTH = Limit(500, "nested operations in an expression", "Each term of a sum counts, so give parts their own names")
NAMES = Limit(2000, "variables, subexpressions and parameters")
STATEMENTS = Limit(1000, "statements in a block")
TIMED_BLOCKS = Limit(100, "waits and intervals")
RULES = Limit(32, "rules on one projection")
EXPANDED = Limit(200_000, "operations with the subexpressions written out")
COUPLED = Limit(100, "coupled variables for an exact solution", "Name another method, such as 'rk4'")
KERNEL = Limit(
    20_000,
    "operations in one step or event",
    "'rk4' repeats the equations four times, and 'exact' is costly if coefficients change during the run, "
    "so another method may fit",
)
FUNCTIONS = Limit(
    3000, "calls of exp and its kin in one step or event", "A power that is not small and whole counts as 4"
)
PRINTED = Limit(1_000_000, "characters in an expression that is written out as text")
BRIAN2_SIZE = Limit(5000, "operations in an expression written out for Brian2")
BRIAN2_DEPTH = Limit(120, "nested operations in an expression written out for Brian2")
BRIAN2_POWER = Limit(1000, "factors in a power written out for Brian2", "It might multiply them out in whole numbers")


def operations(expressions: Iterable[Expr]) -> int:
    """What occurs twice counts once, because it is one node of the graph."""
    return sum(bool(node.args) for node in walk(expressions))


def check_expanded(expressions: Iterable[Expr]) -> None:
    """Each expression counts in full, because much of the work is done for each."""
    count = 0
    for expression in expressions:
        EXPANDED.check(count := count + operations([expression]))
