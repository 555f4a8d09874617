"""A SIMD type for Numba, and the means to write functions for it.

Kernels use explicit vectors, so that vectorising never depends on LLVM's alias analysis or cost
model: a model with thirty variables and a call to `sin` is vectorised like any other.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from neurosim.primitives import LANES

FLOAT, INT, BOOL = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
SINGLE = ir.FloatType()  # for storage only
_NUMBA_TYPES = {FLOAT: types.float64, INT: types.int64, BOOL: types.boolean}


class Lanes(types.Type):
    """`LANES` floats, integers or booleans."""

    def __init__(self, element: ir.Type) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


class Span(types.Type):
    """`LANES` consecutive indices, held as the first."""

    def __init__(self) -> None:
        super().__init__("Span")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(lanes.element, LANES))


@register_model(Span)
class _SpanModel(models.PrimitiveModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, INT)


def is_vector(numba_type: Any) -> bool:
    return isinstance(numba_type, Lanes | Span)


def typed(element: ir.Type, vector: bool) -> Any:
    return Lanes(element) if vector else _NUMBA_TYPES[element]


def on_gpu(builder: ir.IRBuilder) -> bool:
    """There, maths comes from NVIDIA's library, whose names begin with `__nv_`."""
    return builder.module.triple.startswith("nvptx")


def _binary(on_floats: str | None, on_integers: str | None = None, swap: bool = False) -> Any:
    def operate(self: Value, other: Value | float) -> Value:
        instruction: Any = on_floats if self.element == FLOAT else on_integers
        operands = [self.ir, self.like(other).ir][:: -1 if swap else 1]
        if instruction == "fmul" and on_gpu(self.builder):  # a plain product would be fused, and round otherwise
            return Value(self.builder, call(self.builder, "__nv_dmul_rn", FLOAT, *operands))
        return Value(self.builder, getattr(self.builder, instruction)(*operands))

    return operate


def _comparison(sign: str) -> Any:
    def compare(self: Value, other: Value | float) -> Value:
        builder = self.builder
        floats = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        instruction = floats if self.element == FLOAT else builder.icmp_signed
        return Value(builder, instruction(sign, self.ir, self.like(other).ir))

    return compare


class Value:
    """A scalar or vector in LLVM's builder. Its operators emit instructions, so maths reads as maths."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.ir = value
        self.vector = isinstance(value.type, ir.VectorType)
        self.element = value.type.element if self.vector else value.type

    @classmethod
    def of(cls, builder: ir.IRBuilder, value: ir.Value, numba_type: Any, vector: bool) -> Value:
        """A kernel's value, spread over all lanes if `vector`."""
        wrapped = cls(builder, value)
        if isinstance(wrapped.element, ir.IntType) and 1 < wrapped.element.width < 64:
            wrapped = wrapped.cast("sext" if numba_type.signed else "zext", INT)
        if wrapped.element == SINGLE:
            wrapped = wrapped.cast("fpext", FLOAT)
        if not vector or wrapped.vector:
            return wrapped
        spread = cls(builder, splat(builder, wrapped.ir))
        if isinstance(numba_type, Span):
            return spread + cls(builder, spread.ir.type([INT(lane) for lane in range(LANES)]))
        return spread

    def shaped(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, LANES) if self.vector else element

    def like(self, other: Value | float) -> Value:
        """A Python number as a constant of this type."""
        if isinstance(other, Value):
            return other
        constant = self.element(other)
        return Value(self.builder, self.ir.type([constant] * LANES) if self.vector else constant)

    def cast(self, instruction: str, element: ir.Type) -> Value:
        return Value(self.builder, getattr(self.builder, instruction)(self.ir, self.shaped(element)))

    def to(self, element: ir.Type) -> Value:
        """Convert as Python would."""
        if element == self.element:
            return self
        if element == BOOL:
            return self != 0
        if element == INT:
            return self.cast("zext" if self.element == BOOL else "fptosi", INT)
        return self.cast("uitofp" if self.element == BOOL else "sitofp", FLOAT)

    def bits(self) -> Value:
        """Reinterpret a float as an integer, or back."""
        return self.cast("bitcast", INT if self.element == FLOAT else FLOAT)

    def call(self, name: str, *others: Value | float) -> Value:
        """Call one of LLVM's floating-point intrinsics."""
        function = f"llvm.{name}.v{LANES}f64" if self.vector else f"llvm.{name}.f64"
        if on_gpu(self.builder):
            function = "__nv_fma" if name == "fmuladd" else f"__nv_{name}"
        operands = [self.ir, *(self.like(other).ir for other in others)]
        return Value(self.builder, call(self.builder, function, self.ir.type, *operands))

    def fma(self, factor: Value | float, addend: Value | float) -> Value:
        return self.call("fmuladd", factor, addend)

    def __abs__(self) -> Value:
        return self.call("fabs")

    def __neg__(self) -> Value:
        return -0.0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    __add__ = __radd__ = _binary("fadd", "add")
    __mul__ = __rmul__ = _binary("fmul", "mul")
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", swap=True)
    __and__, __or__, __xor__ = _binary(None, "and_"), _binary(None, "or_"), _binary(None, "xor")
    __lshift__, __rshift__ = _binary(None, "shl"), _binary(None, "lshr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")


def where(condition: Value, if_true: Value | float, if_false: Value | float) -> Value:
    """At least one of the two choices must be a `Value`."""
    model: Any = if_true if isinstance(if_true, Value) else if_false
    return Value(model.builder, model.builder.select(condition.ir, model.like(if_true).ir, model.like(if_false).ir))


def splat(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    blank = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    first = builder.insert_element(blank, scalar, INT(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, numba_types, *values)` callable from kernels. `result` maps types to its type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            value = emit(builder, signature.args, *values)
            return context.get_dummy_value() if value is None else value

        def typer(context: Any, *argument_types: Any) -> Any:
            return result(*argument_types)(*argument_types), generate

        # Numba reads the number of arguments from the signature; the first is its typing context.
        names = ["context", *list(inspect.signature(emit).parameters)[2:]]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        typer.__signature__ = inspect.Signature([inspect.Parameter(each, kind) for each in names])  # type: ignore[attr-defined]
        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


def elementwise(*inputs: ir.Type, result: ir.Type = FLOAT) -> Callable[[Callable[..., Value]], Any]:
    """Make a function of `Value`s callable from kernels, on any mix of scalars and lanes.

    Arguments are converted to `inputs`. Other primitives reach the plain function as `.emit`.
    """

    def decorate(function: Callable[..., Value]) -> Any:
        def emit(builder: ir.IRBuilder, argument_types: Any, *values: ir.Value) -> ir.Value:
            vector = any(map(is_vector, argument_types))
            parts = zip(values, argument_types, inputs, strict=True)
            return function(*(Value.of(builder, value, kind, vector).to(to) for value, kind, to in parts)).ir

        names = ["builder", "argument_types", *(f"x{position}" for position in range(len(inputs)))]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        emit.__signature__ = inspect.Signature([inspect.Parameter(each, kind) for each in names])  # type: ignore[attr-defined]
        compiled = primitive(lambda *given: typed(result, any(map(is_vector, given))))(emit)
        compiled.emit = function
        return compiled

    return decorate
