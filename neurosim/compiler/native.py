"""From a kernel's source to machine code, through Numba. Imported only on a cache miss."""

import ast
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, types

from neurosim import primitives
from neurosim.compiler import status
from neurosim.primitives import arithmetic, control, device, maths, memory, random

_NAMESPACE = {
    name: value
    for module in (primitives, arithmetic, control, maths, memory, random, status)
    for name, value in vars(module).items()
    if not name.startswith("_")
}

# Kernels never raise. So this takes the place of Numba's wrapper, whose error handling calls Python.
_ENTRY_POINT = """
declare i32 @"{body}"(ptr, ptr, ptr, {integers})

define i64 @{symbol}(ptr %block, {integers}) {{
  %status = alloca i64
  %exception = alloca ptr
  call i32 @"{body}"(ptr %status, ptr %exception, ptr %block, {integers})
  %result = load i64, ptr %status
  ret i64 %result
}}
"""


class _StridesAsWhile(ast.NodeTransformer):
    """Numba's `range` divides by its stride to count the turns. That can outweigh a GPU thread's one turn."""

    def visit_For(self, loop: Any) -> Any:
        self.generic_visit(loop)
        if "THREADS" not in ast.unparse(loop.iter):
            return loop
        index, (first, stop, stride) = loop.target.id, map(ast.unparse, loop.iter.args)
        plain: Any = ast.parse(
            f"{index}, stop_{index} = {first}, {stop}\nwhile {index} < stop_{index}: {index} += {stride}"
        )
        plain.body[1].body[:0] = loop.body
        return plain.body


def as_function(source: str, readers: Mapping[str, str], gpu: bool) -> Any:
    """`def kernel(step, a, b, ...)` as a Python function of `(block, step)`.

    `readers` names, for each argument in turn, the primitive that takes it from the block. On a GPU,
    the function also takes which of how many threads it is.
    """
    tree = _StridesAsWhile().visit(ast.parse(source)) if gpu else ast.parse(source)
    function: Any = tree.body[0]
    unpacking = "\n".join(f"{name} = {reader}(block, {at})" for at, (name, reader) in enumerate(readers.items()))
    function.body = ast.parse(unpacking).body + function.body
    function.args.args = [ast.arg(each) for each in ("block", "step", "THREAD", "THREADS")[: 4 if gpu else 2]]
    function.returns, function.decorator_list = None, []
    # The source is ours alone: it holds primitives, numbers and made-up names, and no user's text.
    namespace = {**_NAMESPACE, **(device.REPLACEMENTS if gpu else {}), "__name__": __name__}
    exec(ast.unparse(ast.fix_missing_locations(tree)), namespace)
    return namespace[function.name]


def compile_to_object(source: str, readers: Mapping[str, str], gpu: bool, machine: Any, symbol: str) -> bytes:
    """Compile a kernel to an object file that exports `symbol`. With `gpu`, that is for Numba's CUDA simulator."""
    integers = 3 if gpu else 1
    signature = types.int64(types.CPointer(types.int64), *[types.int64] * integers)
    compiled = cfunc(signature, error_model="numpy", _nrt=False)(as_function(source, readers, gpu))

    module = llvm.parse_assembly(compiled.inspect_llvm())
    body = compiled.native_name.removeprefix("cfunc.")
    module.get_function(body).add_function_attribute("alwaysinline")
    listed = ", ".join(f"i64 %n{each}" for each in range(integers))
    module.link_in(llvm.parse_assembly(_ENTRY_POINT.format(symbol=symbol, body=body, integers=listed)))
    for value in [*module.functions, *module.global_variables]:
        if value.name != symbol and not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    if any(each.name.startswith(("Py", "numba_", "NRT_")) for each in module.functions):
        raise RuntimeError(f"this kernel needs Numba's runtime, so it cannot be cached:\n{source}")
    return machine.emit_object(module)
