"""A kernel together with its arguments."""

import ast
import ctypes
import functools
from collections.abc import Callable, Collection
from enum import IntEnum, auto
from importlib import resources
from typing import Any

import numpy as np

from neurosim.compiler.cache import kernel_address

_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
_callable = functools.cache(_KERNEL)
_POINTERS = {np.dtype(each): f"{each}_pointer" for each in ("float64", "int64", "int32", "uint16", "uint8")}
NEVER = np.iinfo(np.int64).max
_ALWAYS, _NEVER = np.ones(1, np.int64), np.array([NEVER])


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
    DRIVE = auto()
    ON_POST = auto()
    RESET = auto()
    ACCRUE = auto()  # event-driven variables that integrate the modulator


class Operation:
    """A kernel, and a function that gives its arguments by name: integers, floats and arrays.

    A kernel that knows the next step in which it has work keeps that in an array, given as "wake".

    Args:
        reads: The columns whose values `arguments` uses. When one is set, the operation binds again.
        only_if: A count. The kernel is not called in steps in which it is zero.
        period: The kernel is called at multiples of this many steps.
        make_room: Grows the kernel's buffers if they are nearly full.
    """

    def __init__(
        self,
        source: str,
        arguments: Callable[[], dict[str, Any]],
        *,
        reads: Collection[object] = (),
        only_if: np.ndarray = _ALWAYS,
        period: int = 1,
        make_room: Callable[[], None] | None = None,
    ) -> None:
        self.source = source
        self.reads = reads
        self.only_if = only_if
        self.period = period
        self.make_room = make_room
        self._arguments = arguments
        self._values: list[Any] = [None] * len(_argument_names(source))  # the block holds bare addresses
        self._readers: list[tuple[str, str]] = [("", "")] * len(self._values)
        self._block = np.zeros(len(self._values), np.int64)
        self._floats = self._block.view(np.float64)
        self.block_address = self._block.ctypes.data

    def bind(self) -> None:
        """Fill the argument block, and fetch the machine code for arguments of these types."""
        given = self._arguments()
        for position, each in enumerate(_argument_names(self.source)):
            if (value := given[each]) is self._values[position]:
                continue
            if isinstance(value, np.ndarray):
                self._block[position], reader = value.ctypes.data, _POINTERS[value.dtype]
            elif isinstance(value, float):
                self._floats[position], reader = value, "float_argument"
            else:
                self._block[position], reader = value, "int_argument"
            self._readers[position], self._values[position] = (each, reader), value
        self.address = kernel_address(self.source, tuple(self._readers))
        self.wake = given.get("wake", None if self.only_if is _ALWAYS else _NEVER)

    def __call__(self, step: int) -> int:
        """Call the bound kernel once, without the GIL."""
        return _callable(self.address)(self.block_address, step)


@functools.cache
def fixed_kernel(name: str) -> str:
    """The source of a function in `neurosim.compiler.fixed`."""
    return _fixed_kernels()[name]


@functools.cache
def _fixed_kernels() -> dict[str, str]:
    text = (resources.files("neurosim.compiler") / "fixed.py").read_text(encoding="utf-8")
    lines = text.splitlines()
    functions = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return {node.name: "\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in functions}


@functools.cache
def _argument_names(source: str) -> list[str]:
    function: Any = ast.parse(source).body[0]
    return [argument.arg for argument in function.args.args[1:]]
