"""What is different on a GPU: a vector is one value, and threads add to the same places at once.

All but the barrier also compile for a CPU, where Numba's CUDA simulator calls them.
"""

from typing import Any

from llvmlite import ir
from numba import types

from neurosim.primitives import WARP
from neurosim.primitives.lanes import BOOL, FLOAT, INT, SINGLE, Value, elementwise, on_gpu, primitive, where

# Thread 0 of each block announces it, and waits for all. The counter's high bits collect the alarms.
_MEETING = """{
.reg .pred early;
.reg .b64 seen, arrived;
red.release.gpu.global.add.u64 [$1], $2;
again:
ld.acquire.gpu.global.u64 seen, [$1];
and.b64 arrived, seen, 0xffffffff;
setp.lt.u64 early, arrived, $3;
@early bra again;
mov.b64 $0, seen;
}"""


@primitive(lambda *_: types.none)
def _accumulate(builder: ir.IRBuilder, kinds: Any, pointer: Any, index: Any, amount: Any) -> None:
    address, value = builder.gep(pointer, [index]), Value.of(builder, amount, kinds[2], False).to(FLOAT)
    single = pointer.type.pointee == SINGLE
    part = (value.cast("fptrunc", SINGLE) if single else value).ir
    if not on_gpu(builder):
        builder.atomic_rmw("fadd", address, part, "monotonic")
        return
    text, constraints = ("red.global.add.f32 [$0], $1;", "l,f") if single else ("red.global.add.f64 [$0], $1;", "l,d")
    builder.asm(
        ir.FunctionType(ir.VoidType(), [INT, part.type]),
        text,
        constraints,
        [builder.ptrtoint(address, INT), part],
        True,
    )


@primitive(lambda *_: types.int64)
def _claim(builder: ir.IRBuilder, _: Any, counter: Any, index: Any, count: Any) -> Any:
    address = builder.gep(counter, [index])
    if not on_gpu(builder):
        return builder.atomic_rmw("add", address, count, "monotonic")
    # Naming the kind of memory spares code for the other kinds.
    operands = [builder.ptrtoint(address, INT), count]
    return builder.asm(ir.FunctionType(INT, [INT] * 2), "atom.global.add.u64 $0, [$1], $2;", "=l,l,l", operands, True)


@elementwise(FLOAT, INT)
def _warp_sum(part: Value, thread: Value) -> Value:
    """The first thread of a warp gets the sum of all its parts, in a fixed order, and the others get zero.

    All must call it. The simulator's threads come one after the other, so there each keeps its part.
    """
    if not on_gpu(part.builder):
        return part
    for distance in (16, 8, 4, 2, 1):
        low, high = (_exchanged(each, distance) for each in (part.bits(), part.bits() >> 32))
        part += (high << 32 | low).bits()
    return where(thread & (WARP - 1) == 0, part, 0.0)


def _exchanged(bits: Value, distance: int) -> Value:
    """The low 32 bits that the thread has whose place in the warp differs by this power of two."""
    word, text = ir.IntType(32), f"shfl.sync.bfly.b32 $0, $1, {distance}, 31, -1;"
    found = bits.builder.asm(ir.FunctionType(word, [word]), text, "=r,r", [bits.cast("trunc", word).ir], True)
    return Value(bits.builder, found).cast("zext", INT)


@primitive(lambda *_: types.int64)
def meet(builder: ir.IRBuilder, _: Any, counter: Any, amount: Any, goal: Any) -> Any:
    """Add to the counter at an address, wait until its low half reaches `goal`, and return all of it."""
    return builder.asm(ir.FunctionType(INT, [INT] * 3), _MEETING, "=l,l,l,l,~{memory}", [counter, amount, goal], True)


@primitive(lambda *_: types.CPointer(types.int64))
def within(builder: ir.IRBuilder, _: Any, array: Any, index: Any) -> Any:
    """A pointer into one of Numba's arrays, whose fifth field is its data."""
    return builder.gep(builder.extract_value(array, 4), [index])


REPLACEMENTS = {
    "LANES": 1,
    "PARITY": 1,
    "span": elementwise(INT, result=INT)(lambda first: first),
    "packed": elementwise(BOOL, result=INT)(lambda condition: condition.to(INT)),
    "accumulate": _accumulate,
    "claim": _claim,
    "warp_sum": _warp_sum,
}
