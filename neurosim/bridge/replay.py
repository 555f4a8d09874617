"""Our random input, as functions that Brian2 calls while both simulators run in step."""

from typing import Any

import numpy as np
from scipy import special

from neurosim.bridge.brian import b2
from neurosim.engine.operation import Operation, fixed_kernel
from neurosim.language.functions import RANDOM
from neurosim.network.population import Population


class Replay:
    """`step` is the step that Brian2 is in, and that our network has just finished."""

    def __init__(self) -> None:
        self.step = 0

    def draws(self, function: str, stream: int, site: int) -> Any:
        """What one call of a random function gives to the elements that are passed."""
        arguments: dict[str, Any] = {"stream": stream, "site": site, "function": list(RANDOM).index(function)}
        operation = Operation(fixed_kernel("draw"), lambda: arguments)

        def draw(elements: Any, means: Any = 0.0) -> Any:
            elements, means = np.broadcast_arrays(elements, means)
            out = np.empty(elements.shape)
            arguments.update(size=out.size, elements=elements.astype(np.int64), means=means.astype(float), out=out)
            operation.bind()
            operation(self.step)
            return out[()]

        return _function(draw if RANDOM[function] else lambda elements: draw(elements), 1 + RANDOM[function])

    def spikes(self, sources: Population) -> Any:
        """Whether each of the sources fired."""
        return _function(lambda elements: np.isin(elements, sources._last_spikes()) * 1.0, 1)


def _function(implementation: Any, arity: int) -> Any:
    function = b2.Function(implementation, arg_units=[1] * arity, return_unit=1)
    function.implementations.add_implementation("numpy", implementation)
    return function


# Brian2's own exprel formats its argument into an error message on every call, a hundred times slower.
EXPREL = _function(special.exprel, 1)
