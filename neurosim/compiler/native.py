"""From a kernel's source to machine code, through Numba. Imported only on a cache miss."""

import ast
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, types

from neurosim import primitives
from neurosim.compiler import status
from neurosim.primitives import arithmetic, control, maths, memory, random

_NAMESPACE = {
    name: value
    for module in (primitives, arithmetic, control, maths, memory, random, status)
    for name, value in vars(module).items()
    if not name.startswith("_")
}
_SIGNATURE = types.int64(types.CPointer(types.int64), types.int64)

# Kernels never raise. So this takes the place of Numba's wrapper, whose error handling calls Python.
_ENTRY_POINT = """
declare i32 @"{body}"(ptr, ptr, ptr, i64)

define i64 @{symbol}(ptr %block, i64 %step) {{
  %status = alloca i64
  %exception = alloca ptr
  call i32 @"{body}"(ptr %status, ptr %exception, ptr %block, i64 %step)
  %result = load i64, ptr %status
  ret i64 %result
}}
"""


def compile_to_object(source: str, readers: Mapping[str, str], machine: Any, symbol: str) -> bytes:
    """Compile `def kernel(step, a, b, ...)` to an object file that exports `symbol(block, step)`.

    `readers` names, for each argument in turn, the primitive that takes it from the block.
    """
    tree = ast.parse(source)
    function: Any = tree.body[0]
    unpacking = "\n".join(f"{name} = {reader}(block, {at})" for at, (name, reader) in enumerate(readers.items()))
    function.body = ast.parse(unpacking).body + function.body
    function.args.args = [ast.arg("block"), ast.arg("step")]
    function.returns, function.decorator_list = None, []
    # The source is ours alone: it holds primitives, numbers and made-up names, and no user's text.
    namespace = {**_NAMESPACE, "__name__": __name__}
    exec(ast.unparse(ast.fix_missing_locations(tree)), namespace)
    compiled = cfunc(_SIGNATURE, error_model="numpy", _nrt=False)(namespace[function.name])

    module = llvm.parse_assembly(compiled.inspect_llvm())
    body = compiled.native_name.removeprefix("cfunc.")
    module.get_function(body).add_function_attribute("alwaysinline")
    module.link_in(llvm.parse_assembly(_ENTRY_POINT.format(symbol=symbol, body=body)))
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
