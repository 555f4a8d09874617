"""Executes the instructions, and watches every access to memory.

Races are found by vector clocks. A block's time is the number of its barriers so far. A release leaves what the
block knows of all blocks' times at an address, and after its next barrier, a block that acquired there knows that
too. Two threads may touch one place only if the second knows of a time after the first's access, or both read,
both add atomically, or both store the same value.
"""

import enum
import math

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy import float64, int64, uint64

Op = enum.IntEnum(
    "Op",
    """MOV ADD SUB MUL DIV REM NEG MIN MAX AND OR XOR NOT SHL SHR BFI SELP SETP
    F_ADD F_SUB F_MUL F_DIV F_RCP F_FMA F_NEG F_ABS F_SQRT F_COPYSIGN F_MIN F_MAX F_SETP
    FLOOR CEIL TRUNC NEAREST FROM_INTEGER TO_INTEGER FROM_SINGLE TO_SINGLE SINGLE_NEG
    LOAD STORE ATOMIC F_ATOMIC ACQUIRE RELEASE BRA SHFL BAR RET""",
)
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8

# An instruction acts if its guard differs from `unless`. `result`, `a`, `b` and `c` are registers; each constant has
# one too. `bits` and `signed` are the operands' type. `detail` is an offset, a jump's goal, a bit field's length,
# or a comparison's outcomes.
INSTRUCTION = np.dtype([(each, np.int32) for each in "op guard unless result a b c bits signed detail".split()])  # noqa: SIM905

Fault = enum.IntEnum("Fault", "RACE OUTSIDE_AN_ALLOCATION MISALIGNED DIVISION_BY_ZERO SPLIT_BARRIER DEADLOCK")

_WARP = 32
_READ, _WRITE, _ADD = range(3)
_WATCHED = 2**18 - 5  # places whose latest accesses are remembered; a prime, since addresses share it by remainder
_PATIENCE = 10_000  # turns in which all blocks only wait


@njit(cache=True)
def run(code, registers, memory, allocated, blocks, seed):
    """Returns a fault or 0, and its thread, instruction and address."""
    np.random.seed(seed)  # noqa: NPY002
    threads = len(registers) // blocks
    positions, is_stopped = np.zeros(len(registers), np.int64), np.zeros(len(registers), np.bool_)
    known, acquired = np.eye(blocks, dtype=np.int64), np.zeros((blocks, blocks), np.int64)
    released = {0: known[0].copy()}
    accesses = np.zeros((_WATCHED, 8), np.int64)
    running, waited = list(range(blocks)), 0
    while running:
        block = running[np.random.randint(len(running))]  # noqa: NPY002
        members = slice(block * threads, (block + 1) * threads)
        for thread in members.start + np.random.permutation(threads):  # noqa: NPY002
            while not is_stopped[thread]:
                state = registers[thread], memory, allocated, accesses, known[block]
                fault, at, address = _turn(code, positions[thread], thread, block, *state)
                if fault:
                    return fault, thread, at, address
                op = code[at].op
                is_stopped[thread] = op in (Op.SHFL, Op.BAR, Op.RET)
                positions[thread] = at + 1
                if op == Op.RELEASE:
                    released[address] = np.maximum(released.get(address, known[block]), known[block])
                elif op == Op.ACQUIRE:  # the thread is polling, so others must get their turn
                    acquired[block] = np.maximum(released.get(address, acquired[block]), acquired[block])
                    break
        at = positions[members.start] - 1
        if _shuffled(code, registers[members], positions[members], is_stopped[members]):
            waited = 0
        elif not is_stopped[members].all():
            if (waited := waited + 1) > _PATIENCE:
                return int64(Fault.DEADLOCK.value), members.start, at, 0
        elif (positions[members] != at + 1).any() or code[at].op == Op.SHFL:
            return int64(Fault.SPLIT_BARRIER.value), members.start, at, 0
        elif code[at].op == Op.RET:
            running.remove(block)
        else:
            registers[members, code[at].result] = (registers[members, code[at].a] & 1).any()
            is_stopped[members], waited = False, 0
            known[block] = np.maximum(known[block], acquired[block])
            known[block, block] += 1
    return 0, 0, 0, 0


@njit
def _shuffled(code, registers, positions, is_stopped):
    """Let each warp whose threads all wait for that exchange its values. Tells whether there was one."""
    found = False
    for first in range(0, len(positions), _WARP):
        warp, each = slice(first, first + _WARP), code[positions[first] - 1]
        if each.op == Op.SHFL and is_stopped[warp].all() and (positions[warp] == positions[first]).all():
            registers[warp, each.result] = registers[warp, each.a][np.arange(_WARP) ^ registers[first, each.b]]
            is_stopped[warp], found = False, True
    return found


@njit(cache=True, error_model="numpy", _nrt=False)
def _turn(code, at, thread, block, registers, memory, allocated, accesses, known):
    """Run one thread up to and including an instruction that concerns others."""
    while True:
        each = code[at]
        op, at = each.op, at + 1
        if registers[each.guard] & 1 == each.unless:
            continue
        if op == Op.BRA:
            at = each.detail
        elif op in (Op.SHFL, Op.BAR, Op.RET):
            return 0, at - 1, 0
        elif op < Op.LOAD:
            a, b, c = _cut(registers[each.a], each), _cut(registers[each.b], each), registers[each.c]
            if op in (Op.DIV, Op.REM) and b == 0:
                return int64(Fault.DIVISION_BY_ZERO.value), at - 1, 0
            registers[each.result] = _on_integers(each, a, b, c) if op < Op.F_ADD else _on_floats(each, a, b, c)
        else:
            address, width, operand = registers[each.a] + each.detail, each.bits >> 3, _cut(registers[each.b], each)
            if not (0 <= address < len(memory) - width and allocated[address] and allocated[address + width - 1]):
                return int64(Fault.OUTSIDE_AN_ALLOCATION.value), at - 1, address
            if address & (width - 1):
                return int64(Fault.MISALIGNED.value), at - 1, address
            old = 0
            for n in range(width):
                old |= int64(memory[address + n]) << 8 * n
            old = registers[each.result] = _cut(old, each)
            way = _READ if op == Op.LOAD else _WRITE if op == Op.STORE else _ADD
            if _races(accesses, address, way, old == operand, thread, block, known):
                return int64(Fault.RACE.value), at - 1, address
            if op not in (Op.LOAD, Op.ACQUIRE):
                new = operand if op == Op.STORE else old + operand
                if op == Op.F_ATOMIC:
                    new = _float_sum(old, operand, width)
                for n in range(width):
                    memory[address + n] = new >> 8 * n
            if op in (Op.ACQUIRE, Op.RELEASE):
                return 0, at - 1, address


@njit(inline="always")
def _races(accesses, address, way, same_value, thread, block, known):
    """A row has the address, and for each way the latest accesses of two threads: time, block and thread."""
    row = address % _WATCHED
    if accesses[row, 0] != address:
        accesses[row, 0] = address
        for n in range(1, 7):
            accesses[row, n] = 0
    for n in range(1, 7):
        earlier, other_way = accesses[row, n], (n - 1) >> 1
        unordered = earlier and earlier & 0xFFFFF != thread and earlier >> 28 >= known[(earlier >> 20) & 0xFF]
        if unordered and (way != other_way or (way == _WRITE and not same_value)):
            return True
    latest = 1 + 2 * way
    if accesses[row, latest] & 0xFFFFF != thread:
        accesses[row, latest + 1] = accesses[row, latest]
    accesses[row, latest] = known[block] << 28 | block << 20 | thread
    return False


@njit(inline="always")
def _cut(value, each):
    spare = 64 - each.bits
    return value << spare >> spare if each.signed else int64(uint64(value << spare) >> uint64(spare))


@njit(error_model="numpy")
def _on_integers(each, a, b, c):
    less = a < b if each.signed else uint64(a) < uint64(b)
    match each.op:
        case Op.MOV:
            return a
        case Op.ADD:
            return a + b
        case Op.SUB:
            return a - b
        case Op.MUL:
            return a * b
        case Op.DIV | Op.REM:
            quotient = int64(uint64(abs(a) if each.signed else a) // uint64(abs(b) if each.signed else b))
            quotient = -quotient if each.signed and a ^ b < 0 else quotient
            return quotient if each.op == Op.DIV else a - quotient * b
        case Op.NEG:
            return -a
        case Op.MIN:
            return a if less else b
        case Op.MAX:
            return b if less else a
        case Op.AND:
            return a & b
        case Op.OR:
            return a | b
        case Op.XOR:
            return a ^ b
        case Op.NOT:
            return ~a
        case Op.SHL:
            return a << (b & 0xFFFFFFFF) if b & 0xFFFFFFFF < 64 else 0
        case Op.SHR if each.signed:
            return a >> min(b & 0xFFFFFFFF, 63)
        case Op.SHR:
            return int64(uint64(a) >> uint64(b & 0xFFFFFFFF)) if b & 0xFFFFFFFF < 64 else 0
        case Op.BFI:
            field = (1 << each.detail) - 1 << c
            return a << c & field | b & ~field
        case Op.SELP:
            return a if c & 1 else b
    return int64(each.detail & (LESS if less else EQUAL if a == b else GREATER) != 0)


@njit(error_model="numpy")
def _on_floats(each, a, b, c):
    x, y = _float(a), _float(b)
    match each.op:
        case Op.F_SETP:
            return int64(each.detail & (LESS if x < y else EQUAL if x == y else GREATER if x > y else UNORDERED) != 0)
        case Op.TO_INTEGER:
            return -(2**63) if not x > -(2.0**63) else 2**63 - 1 if x >= 2.0**63 else int64(x)
        case Op.TO_SINGLE:
            return _single_bits(x)
        case Op.SINGLE_NEG:
            return _single_bits(-_single(a))
        case Op.FROM_SINGLE:
            result = _single(a)
        case Op.FROM_INTEGER:
            result = float64(a)
        case Op.F_ADD:
            result = x + y
        case Op.F_SUB:
            result = x - y
        case Op.F_MUL:
            result = x * y
        case Op.F_DIV:
            result = x / y
        case Op.F_RCP:
            result = 1 / x
        case Op.F_FMA:
            result = _fma(x, y, _float(c))
        case Op.F_NEG:
            result = -x
        case Op.F_ABS:
            result = abs(x)
        case Op.F_SQRT:
            result = np.sqrt(x)
        case Op.F_COPYSIGN:
            result = math.copysign(y, x)
        case Op.F_MIN:
            result = np.fmin(x, y)
        case Op.F_MAX:
            result = np.fmax(x, y)
        case Op.FLOOR:
            result = np.floor(x)
        case Op.CEIL:
            result = np.ceil(x)
        case Op.TRUNC:
            result = np.trunc(x)
        case _:
            result = np.rint(x)
    return float64(result).view(int64)


@njit
def _float_sum(a, b, width):
    return float64(_float(a) + _float(b)).view(int64) if width == 8 else _single_bits(_single(a) + _single(b))


@njit
def _float(bits):
    return int64(bits).view(float64)


@njit
def _single(bits):
    return float64(np.int32(bits).view(np.float32))


@njit
def _single_bits(value):
    return int64(np.float32(value).view(np.int32))


@intrinsic
def _fma(_, x, y, z):
    return x(x, y, z), lambda context, builder, signature, values: builder.fma(*values)
