"""Pointers, loads and stores. An index is an integer, a `span`, or lanes of integers.

Nothing here checks bounds: the engine validates every index, and pads every array.
"""

from typing import Any

from llvmlite import ir
from numba import types

from neurosim.primitives import LANES
from neurosim.primitives.lanes import (
    BOOL,
    FLOAT,
    INT,
    SINGLE,
    Lanes,
    Span,
    Value,
    call,
    is_vector,
    on_gpu,
    primitive,
    splat,
    typed,
)

_BYTE, _WORD, _MASK = ir.IntType(8), ir.IntType(32), ir.IntType(LANES)


def _always(result: Any) -> Any:
    return primitive(lambda *_: result)


def _block_reader(result: Any, element: ir.Type) -> Any:
    @_always(result)
    def read(builder: ir.IRBuilder, _: Any, block: Any, position: Any) -> Any:
        return builder.load(builder.bitcast(builder.gep(block, [position]), element.as_pointer()))

    return read


# Each reads one word of a kernel's argument block.
int_argument = _block_reader(types.int64, INT)
float_argument = _block_reader(types.float64, FLOAT)
float64_pointer = _block_reader(types.CPointer(types.float64), FLOAT.as_pointer())
float32_pointer = _block_reader(types.CPointer(types.float32), SINGLE.as_pointer())
int64_pointer = _block_reader(types.CPointer(types.int64), INT.as_pointer())
int32_pointer = _block_reader(types.CPointer(types.int32), _WORD.as_pointer())
uint16_pointer = _block_reader(types.CPointer(types.uint16), ir.IntType(16).as_pointer())
uint8_pointer = _block_reader(types.CPointer(types.uint8), _BYTE.as_pointer())


@_always(Span())
def span(builder: ir.IRBuilder, _: Any, first: Any) -> Any:
    """The `LANES` indices from `first` on."""
    return first


@_always(Lanes(FLOAT))
def spread(builder: ir.IRBuilder, kinds: Any, value: Any) -> Any:
    """A float in every lane."""
    return Value.of(builder, value, kinds[0], True).to(FLOAT).ir


@primitive(lambda pointer, _: pointer)
def advanced(builder: ir.IRBuilder, _: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


def _held(pointer: Any) -> ir.Type:
    return FLOAT if isinstance(pointer.dtype, types.Float) else INT


def _alignment(pointer: Any) -> int:
    return pointer.dtype.bitwidth // 8


def _narrowed(value: Value, pointer: Any) -> Any:
    wanted = pointer.type.pointee
    return value.ir if value.element == wanted else value.cast("fptrunc" if wanted == SINGLE else "trunc", wanted).ir


def _address(builder: ir.IRBuilder, pointer: Any, index: Any, kind: Any) -> Any:
    address = builder.gep(pointer, [index], inbounds=True)
    if isinstance(kind, Span):
        return builder.bitcast(address, ir.VectorType(pointer.type.pointee, LANES).as_pointer())
    return address


def _lanes_of(builder: ir.IRBuilder, value: Any) -> list[Any]:
    """Scattered places are reached one lane at a time, which is no slower than the gather instruction."""
    if not isinstance(value.type, ir.VectorType):
        return [value]
    return [builder.extract_element(value, INT(lane)) for lane in range(LANES)]


def _vector_of(builder: ir.IRBuilder, lanes: list[Any]) -> Any:
    vector = ir.VectorType(lanes[0].type, LANES)(ir.Undefined)
    for lane, value in enumerate(lanes):
        vector = builder.insert_element(vector, value, INT(lane))
    return vector


@primitive(lambda pointer, index: typed(_held(pointer), is_vector(index)))
def load(builder: ir.IRBuilder, kinds: Any, pointer: Any, index: Any) -> Any:
    if isinstance(kinds[1], Lanes):
        value = _vector_of(builder, [builder.load(builder.gep(pointer, [each])) for each in _lanes_of(builder, index)])
    else:
        value = builder.load(_address(builder, pointer, index, kinds[1]), align=_alignment(kinds[0]))
    return Value.of(builder, value, kinds[0].dtype, False).ir


@_always(types.none)
def store(builder: ir.IRBuilder, kinds: Any, pointer: Any, index: Any, value: Any) -> None:
    stored = _narrowed(Value.of(builder, value, kinds[2], is_vector(kinds[1])).to(_held(kinds[0])), pointer)
    if isinstance(kinds[1], Lanes):
        for each, lane in zip(_lanes_of(builder, index), _lanes_of(builder, stored), strict=True):
            builder.store(lane, builder.gep(pointer, [each]))
    else:
        if isinstance(kinds[1], Span) and isinstance(kinds[0].dtype, types.Float):
            # LLVM would mask the store of a value that is kept in some lanes; see `store_inside`.
            fence = f"llvm.arithmetic.fence.v{LANES}{pointer.type.pointee.intrinsic_name}"
            stored = call(builder, fence, stored.type, stored)
        builder.store(stored, _address(builder, pointer, index, kinds[1]), align=_alignment(kinds[0]))


@_always(types.none)
def store_inside(builder: ir.IRBuilder, kinds: Any, pointer: Any, first: Any, value: Any, inside: Any) -> None:
    """Store some lanes of a span. The other places may be another thread's, so they are not touched."""
    stored = _narrowed(Value.of(builder, value, kinds[2], True).to(_held(kinds[0])), pointer)
    function = f"llvm.masked.store.v{LANES}{pointer.type.pointee.intrinsic_name}.p0"
    address = _address(builder, pointer, first, kinds[1])
    # A load cannot take its value from a masked store, but must wait until that has reached the cache.
    with builder.if_else(builder.icmp_signed("==", builder.bitcast(inside, _MASK), _MASK(-1)), True) as (whole, part):
        with whole:
            builder.store(stored, address, align=_alignment(kinds[0]))
        with part:
            call(builder, function, ir.VoidType(), stored, address, _WORD(1), inside)


@_always(types.none)
def accumulate(builder: ir.IRBuilder, kinds: Any, pointer: Any, index: Any, amount: Any) -> None:
    """Add at each index in turn, so that repeated indices all count."""
    vector = is_vector(kinds[1]) or is_vector(kinds[2])
    indices, amounts = Value.of(builder, index, kinds[1], vector), Value.of(builder, amount, kinds[2], vector).to(FLOAT)
    for where, what in zip(_lanes_of(builder, indices.ir), _lanes_of(builder, amounts.ir), strict=True):
        address, part = builder.gep(pointer, [where]), _narrowed(Value(builder, what), pointer)
        builder.store(builder.fadd(builder.load(address), part), address)


@_always(Lanes(FLOAT))
def summed(builder: ir.IRBuilder, kinds: Any, pointer: Any, first: Any, amount: Any) -> Any:
    """What `accumulate` would leave in a span."""
    before = builder.load(_address(builder, pointer, first, kinds[1]), align=1)
    total = builder.fadd(before, _narrowed(Value.of(builder, amount, kinds[2], True).to(FLOAT), pointer))
    return Value.of(builder, total, kinds[0].dtype, False).ir


@_always(types.int64)
def claim(builder: ir.IRBuilder, _: Any, counter: Any, index: Any, count: Any) -> Any:
    """Take `count` places at the end of a list, whose length is `counter[index]`. Returns the first."""
    address = builder.gep(counter, [index])
    first = builder.load(address)
    builder.store(builder.add(first, count), address)
    return first


@_always(types.int64)
def first_lane(builder: ir.IRBuilder, _: Any, lanes: Any) -> Any:
    return builder.extract_element(lanes, INT(0))


@primitive(lambda table, width, position: typed(INT, is_vector(position)))
def entry(builder: ir.IRBuilder, kinds: Any, table: Any, width: Any, position: Any) -> Any:
    """An entry of a table whose entries are `width` bytes wide, two or four.

    In a table of bytes the width is data, so that a population that outgrows 16 bits needs no new
    kernel. A table of its own type saves a loop that does little else a third of its instructions.
    """
    keep = builder.sub(builder.shl(INT(1), builder.shl(width, INT(3))), INT(1))

    def at(each: Any) -> Any:
        if kinds[0].dtype != types.uint8:
            return builder.zext(builder.load(builder.gep(table, [each], inbounds=True)), INT)
        address = builder.bitcast(builder.gep(table, [builder.mul(each, width)]), _WORD.as_pointer())
        return builder.and_(builder.zext(builder.load(address, align=1), INT), keep)

    if isinstance(kinds[2], Span):
        return _vector_of(builder, [at(builder.add(position, INT(lane))) for lane in range(LANES)])
    return _vector_of(builder, list(map(at, _lanes_of(builder, position)))) if is_vector(kinds[2]) else at(position)


@_always(types.none)
def prefetch(builder: ir.IRBuilder, _: Any, pointer: Any, index: Any) -> None:
    for each in _lanes_of(builder, index):
        address = builder.bitcast(builder.gep(pointer, [each]), _BYTE.as_pointer())
        if on_gpu(builder):
            kind = ir.FunctionType(ir.VoidType(), [INT])
            builder.asm(kind, "prefetch.global.L2 [$0];", "l", [builder.ptrtoint(address, INT)], True)
        else:
            call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(3), _WORD(1))


@_always(types.float64)
def lane_sum(builder: ir.IRBuilder, _: Any, lanes: Any) -> Any:
    """Adds the upper half to the lower until one is left, so every processor rounds alike."""
    while (count := lanes.type.count // 2) >= 1:
        halves = (ir.VectorType(_WORD, count)([_WORD(first + n) for n in range(count)]) for first in (0, count))
        lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, half) for half in halves))
    return builder.extract_element(lanes, INT(0))


def any_lane(condition: Value) -> Any:
    builder = condition.builder
    if not condition.vector:
        return condition.ir
    return builder.icmp_unsigned("!=", builder.bitcast(condition.ir, _MASK), _MASK(0))


@_always(types.int64)
def packed(builder: ir.IRBuilder, kinds: Any, condition: Any) -> Any:
    """One bit for each lane."""
    lanes = Value.of(builder, condition, kinds[0], True).to(BOOL)
    return builder.zext(builder.bitcast(lanes.ir, _MASK), INT)


@_always(types.int64)
def lowest_bit(builder: ir.IRBuilder, _: Any, word: Any) -> Any:
    return builder.cttz(word, BOOL(0))


@_always(types.none)
def store_sequence(builder: ir.IRBuilder, _: Any, pointer: Any, first: Any) -> None:
    """Store `LANES` consecutive 32-bit integers."""
    words = ir.VectorType(_WORD, LANES)
    sequence = builder.add(splat(builder, builder.trunc(first, _WORD)), words([_WORD(n) for n in range(LANES)]))
    builder.store(sequence, builder.bitcast(pointer, words.as_pointer()), align=1)
