"""A kernel together with its arguments."""

from __future__ import annotations

import ast
import ctypes
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum, IntEnum, auto
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.cache import Readers, kernel_address

if TYPE_CHECKING:
    from neurosim.engine.schedule import Domain, Task

NEVER = np.iinfo(np.int64).max
ALWAYS, _NEVER = np.ones(1, np.int64), np.array([NEVER])
_callable = functools.cache(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64))
_POINTERS = {np.dtype(each): f"{each}_pointer" for each in ("float64", "float32", "int64", "int32", "uint16", "uint8")}

Arguments = dict[str, Any]
Fetch = Callable[[np.ndarray], None]  # brings part of an array from a GPU


class Phase(IntEnum):
    """The parts of a step, in Brian2's order."""

    RENEW = auto()  # the stored form of event-driven variables
    HOLD = auto()  # subexpressions that are delayed, or constant over dt
    NEURON_STATEMENTS = auto()
    SAMPLE = auto()
    SYNAPSE_STATEMENTS = auto()
    SUM = auto()
    INTEGRATE_NEURONS = auto()
    INTEGRATE_SYNAPSES = auto()
    SPIKE = auto()
    LOG_SPIKES = auto()
    ON_PRE = auto()
    DELAYED_INPUT = auto()
    DRIVE = auto()
    ON_POST = auto()
    RESET = auto()
    REMEMBER_SPIKES = auto()
    ACCRUE = auto()  # event-driven variables that integrate the modulator


class Change(Enum):
    """What a kernel does to an array."""

    State = auto()  # carries it from step to step
    Output = auto()  # only fills it, so it need not be copied to another thread or to a GPU


class Operation:
    """A kernel, and a function that gives its arguments by name: integers, floats and arrays.

    A kernel that knows the next step in which it has work keeps that in an array, given as "wake".

    Args:
        reads: The columns whose values `arguments` uses. When one is set, the operation binds again.
        only_if: A count. The kernel is not called in steps in which it is zero.
        period: The kernel is called at multiples of this many steps.
        make_room: Grows the kernel's buffers if they are nearly full.
        harvest: Fetches what the kernel has recorded on a GPU.
        changes: The arrays that the kernel writes. A fixed kernel's annotations tell them.
        owned: Lets every thread run a fixed kernel: on its own part of these arrays, from `begin` to `end`,
            and with its own copy of all others that change. Without it, one thread does.
        breadth: The number of a GPU's threads that a fixed kernel can keep busy.
        divided, on_gpu: What takes this operation's place on a number of threads, and on a GPU.
    """

    part = ""  # tells an object's pieces of work in one phase apart

    def __init__(
        self,
        source: str,
        arguments: Callable[[], Arguments],
        *,
        reads: Collection[object] = (),
        only_if: np.ndarray = ALWAYS,
        period: int = 1,
        make_room: Callable[[], None] | None = None,
        harvest: Callable[[Fetch], None] | None = None,
        changes: Mapping[str, Change] | None = None,
        owned: Mapping[str, Domain] | None = None,
        breadth: int = 1,
        divided: Callable[[int], Iterable[Task]] | None = None,
        on_gpu: Callable[[], Iterable[Task]] | None = None,
    ) -> None:
        self.source, self.reads, self.only_if, self.period = source, reads, only_if, period
        self.make_room, self.harvest = make_room, harvest
        self.owned, self.breadth, self.divided, self.on_gpu = owned, breadth, divided, on_gpu
        self.names, annotated = _signature(source)
        self.changes = annotated if changes is None else changes
        self.given: Arguments = {}
        self._arguments = arguments
        self._values: list[Any] = [None] * len(self.names)  # the block holds bare addresses
        self._readers: list[tuple[str, str]] = [("", "")] * len(self.names)
        self.block = np.zeros(len(self.names), np.int64)
        self._floats = self.block.view(np.float64)
        self.block_address = self.block.ctypes.data

    def refresh(self) -> None:
        """Fetch the arguments."""
        self.given = self._arguments()

    def pack(self, address_of: Callable[[np.ndarray], int] = lambda array: array.ctypes.data) -> Readers:
        """Fill the argument block, and tell how each word is to be read."""
        for position, each in enumerate(self.names):
            if (value := self.given[each]) is self._values[position]:
                continue
            if isinstance(value, np.ndarray):
                self.block[position], reader = address_of(value), _POINTERS[value.dtype]
            elif isinstance(value, float):
                self._floats[position], reader = value, "float_argument"
            else:
                self.block[position], reader = value, "int_argument"
            self._readers[position], self._values[position] = (each, reader), value
        return tuple(self._readers)

    def bind(self) -> None:
        """Get ready for a call on the CPU, with the machine code for arguments of these types."""
        self.refresh()
        self.address = kernel_address(self.source, self.pack())
        self.wake = self.given.get("wake", None if self.only_if is ALWAYS else _NEVER)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that the kernel is given, by name; and as "", what decides whether it is called."""
        arrays = {each: self.given[each] for each in self.names if isinstance(self.given[each], np.ndarray)}
        return arrays if self.only_if is ALWAYS else arrays | {"": self.only_if}

    def __call__(self, step: int) -> int:
        """Call the bound kernel once, without the GIL."""
        return _callable(self.address)(self.block_address, step)


def fixed_kernel(name: str) -> str:
    """The source of a function in `fixed`, `control` or `drawing` of `neurosim.compiler`."""
    return _fixed_kernels()[name]


@functools.cache
def _fixed_kernels() -> dict[str, str]:
    kernels: dict[str, str] = {}
    for file in ("fixed.py", "chance.py", "control.py", "drawing.py"):
        text = (resources.files("neurosim.compiler") / file).read_text(encoding="utf-8")
        lines = text.splitlines()
        functions = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
        kernels |= {node.name: "\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in functions}
    return kernels


@functools.cache
def _signature(source: str) -> tuple[list[str], dict[str, Change]]:
    function: Any = ast.parse(source).body[0]
    kinds = {each.arg: getattr(each.annotation, "id", "") for each in function.args.args[1:]}
    return list(kinds), {key: Change[kind] for key, kind in kinds.items() if kind in Change.__members__}
