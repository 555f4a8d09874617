"""What the time loop needs from the processor."""

import os
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types

from neurosim.primitives.lanes import INT, call, primitive

_FLUSH_SUBNORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of MXCSR
_WORD = ir.IntType(32)


@primitive(lambda *_: types.int64)
def call_kernel(builder: ir.IRBuilder, _: Any, address: Any, block: Any, step: Any) -> Any:
    kernel = builder.inttoptr(address, ir.FunctionType(INT, [INT.as_pointer(), INT]).as_pointer())
    return builder.call(kernel, [builder.inttoptr(block, INT.as_pointer()), step])


@primitive(lambda *_: types.int64)
def word_at(builder: ir.IRBuilder, _: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, INT.as_pointer()))


@primitive(lambda: types.int64)
def ticks(builder: ir.IRBuilder, _: Any) -> Any:
    """The processor's cycle counter."""
    return call(builder, "llvm.readcyclecounter", INT)


def _swap_float_mode(builder: ir.IRBuilder, change: Any) -> Any:
    """Only x86 processors are slow on subnormals; elsewhere this does nothing."""
    if not llvm.get_process_triple().startswith("x86_64"):
        return INT(0)
    with builder.goto_entry_block():
        slot = builder.alloca(_WORD)
    address = builder.bitcast(slot, ir.IntType(8).as_pointer())
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
    before = builder.load(slot)
    builder.store(change(before), slot)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
    return builder.zext(before, INT)


@primitive(lambda: types.int64)
def flush_subnormals(builder: ir.IRBuilder, _: Any) -> Any:
    """Treat subnormals as zero, and return the mode to restore. Silent traces would stick at 1e-322."""
    return _swap_float_mode(builder, lambda mode: builder.or_(mode, _WORD(_FLUSH_SUBNORMALS)))


@primitive(lambda _: types.none)
def restore_float_mode(builder: ir.IRBuilder, _: Any, mode: Any) -> None:
    _swap_float_mode(builder, lambda _: builder.trunc(mode, _WORD))


@primitive(lambda *_: types.none)
def publish(builder: ir.IRBuilder, _: Any, pointer: Any, index: Any, word: Any) -> None:
    """Store a word. A thread that observes it also sees all that this one stored before."""
    builder.store_atomic(word, builder.gep(pointer, [index]), "release", 8)


@primitive(lambda *_: types.int64)
def observe(builder: ir.IRBuilder, _: Any, pointer: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(pointer, [index]), "acquire", 8)


@primitive(lambda: types.none)
def yield_core(builder: ir.IRBuilder, _: Any) -> None:
    call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", _WORD)
