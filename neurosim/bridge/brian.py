"""Brian2 itself, which is an optional dependency."""

import sys
from typing import Any

from neurosim.errors import NeurosimError

_excepthook = sys.excepthook
try:
    import brian2 as b2
except ImportError as error:
    raise NeurosimError("this needs Brian2: in the clone of neurosim, run pip install -e '.[brian2]'") from error
sys.excepthook = _excepthook  # Brian2's own hook would ask users to report our errors to its authors


class _LoopGenerator(b2.codegen.generators.NumpyCodeGenerator):
    _use_ufunc_at_vectorisation = False

    def has_repeated_indices(self, statements: object) -> bool:
        return True

    def vectorise_code(self, *arguments: Any) -> list[str]:
        on_all, self.iterate_all = self.template_name == "stateupdate", set[str]()
        return ["_idx = range(N)"] * on_all + super().vectorise_code(*arguments)


class _VectorGenerator(b2.codegen.generators.NumpyCodeGenerator):
    def has_repeated_indices(self, statements: object) -> bool:
        return False


class OneByOne(b2.NumpyCodeObject):
    """Brian2's NumPy code, but for one synapse after another, as in its C++ code."""

    generator_class = _LoopGenerator


class AllAtOnce(b2.NumpyCodeObject):
    """Brian2's NumPy code for synapses of which no two have a neuron in common."""

    generator_class = _VectorGenerator


__all__ = ["AllAtOnce", "OneByOne", "b2"]
