"""The one backpropagation network, for read-outs and for `ns.rl`. It must not import scikit-learn, which is slow."""

import functools
import math
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.arrays import padded
from neurosim.engine.linking import Part, link
from neurosim.engine.operation import Operation
from neurosim.errors import InputError
from neurosim.learn.layers import INPUT, MAXIMUM, ONE, RELU, ZERO, Plan, Stage, rounded_up
from neurosim.learn.passes import TILE, activation, credit_largest, largest, product, softmax, through_activation
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.primitives.arithmetic import (
        fma,
        sqrt,
    )
    from neurosim.primitives.control import call_kernel
    from neurosim.primitives.memory import advanced, lane_sum, load, span, spread, store

GROUP = 32  # samples that go through the network together


class LayeredNetwork(Part):
    """Hidden layers, and a linear output that starts at zero. Call it with inputs shaped (..., features).

    A kernel puts up to `GROUP` samples in place with `_show`, calls `_forward`, and finds the outputs of each in
    `_activity`, from `_output(sample)` on. It sets the same cells of `_slope`, and calls `_backward`.
    """

    def __init__(self, shape: tuple[int, ...], hidden: Any, outputs: int, rng: np.random.Generator) -> None:
        plan = Plan(shape, hidden, outputs)
        stages, self._inputs, self._outputs = plan.stages, math.prod(shape), outputs
        self._depth, self._last = len(stages), stages[-1].first
        self._length = plan.length | LANES  # an odd number of vectors keeps the samples in different cache sets
        self._starts = self._length * np.arange(GROUP)
        self._first, self._units, self._width, self._kind = (
            np.array([getattr(stage, key) for stage in stages]) for key in ("first", "units", "width", "kind")
        )
        self._sites, self._reads = np.array([stage.sources.shape for stage in stages]).T.copy()
        tables = [_with_bias(stage) for stage in stages]
        self._sources = np.concatenate([table.ravel() for table in tables])
        self._sources_at = np.cumsum([0, *(table.size for table in tables)])

        # A stage's weights have a row for each cell that a site reads, padded with zeros to whole vectors.
        self._rows = np.array([table.shape[1] for table in tables])
        self._offsets = np.cumsum([0, *self._rows * self._width * (self._kind != MAXIMUM)])
        self._row_starts = np.outer(self._width, np.arange(self._rows.max() + TILE)).ravel()
        self._tallest, self._counting = int(self._rows.max()) + TILE, np.arange(self._units.max())
        self._count = int(self._offsets[-1])
        self._parameters, self._gradient = padded(self._count), padded(self._count)
        # Nothing needs the slopes of the network's inputs.
        self._unneeded = np.array([self._reads[0] - stages[0].units * stages[0].recurrent, *[0] * len(stages)])
        self._make_room()
        weighted = [stage for stage in stages if stage.kind != MAXIMUM]
        for stage, (weights, biases) in zip(weighted[:-1], self.layers, strict=False):
            weights[:], biases[:] = _first_weights(stage, rng)

    def _make_room(self) -> None:
        self._activity, self._slope = padded(GROUP * self._length), padded(GROUP * self._length)
        self._activity[self._starts + ONE] = 1
        self._turned, self._returned = padded(GROUP * len(self._counting)), padded(GROUP * self._tallest)
        self._busy = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        remade = "_activity", "_slope", "_turned", "_returned", "_busy", "_forward_kernel", "_backward_kernel"
        return {key: value for key, value in vars(self).items() if key not in remade}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # What was unpickled can be read-only, which kernels cannot tell.
        self._parameters = padded(self._count, values=self._parameters[: self._count])
        self._gradient = padded(self._count, values=self._gradient[: self._count])
        self._make_room()

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights, shaped (inputs, outputs), and biases. They are views: writing to them takes effect.

        A filter's inputs run over rows, columns and channels. A recurrent layer's end with its own state.
        """
        return self._views(self._parameters)

    @property
    def gradient(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A copy of the direction that the last update climbed, before it was scaled; shaped like `layers`."""
        return self._views(self._gradient.copy())

    def __call__(self, inputs: Any) -> np.ndarray:
        inputs = np.asarray(inputs)
        if inputs.shape[-1:] != (self._inputs,) or inputs.dtype.kind not in "biuf" or not np.isfinite(inputs).all():
            raise InputError(f"the inputs must be finite numbers in rows of {self._inputs}, not {inputs!r:.80}")
        samples, cells = inputs.reshape(-1, self._inputs), self._activity[: GROUP * self._length].reshape(GROUP, -1)
        shown, answers = cells[:, INPUT : INPUT + self._inputs], cells[:, self._last : self._last + self._outputs]
        outputs = np.empty((len(samples), self._outputs))
        with self._busy:  # the kernel frees the GIL, and all threads share the cells
            for first in range(0, len(samples), GROUP):
                count = min(GROUP, len(samples) - first)
                shown[:count] = samples[first : first + count]
                self._forward_kernel(count)
                outputs[first : first + count] = answers[:count]
        return outputs.reshape(*inputs.shape[:-1], self._outputs)

    def _views(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        views = []
        for stage in np.flatnonzero(self._kind != MAXIMUM):
            block = flat[self._offsets[stage] : self._offsets[stage + 1]].reshape(-1, self._width[stage])
            reads, units = self._reads[stage], self._units[stage]
            views.append((block[:reads, :units], block[reads, :units]))
        return views

    # The two passes are kernels of their own, which compile once for all networks and all their users.

    @functools.cached_property
    def _forward_kernel(self) -> Operation:
        return link(self._propagate)

    @functools.cached_property
    def _backward_kernel(self) -> Operation:
        return link(self._backpropagate)

    def _forward(self, samples: int) -> None:
        call_kernel(self._forward_kernel.address, self._forward_kernel.block_address, samples)

    def _backward(self, samples: int) -> None:
        """Add to the gradient that of the last outputs, weighted by their slopes; and clear those."""
        call_kernel(self._backward_kernel.address, self._backward_kernel.block_address, samples)

    def _input(self, sample: int) -> int:
        return sample * self._length + INPUT

    def _output(self, sample: int) -> int:
        return sample * self._length + self._last

    def _show(self, sample: int, source: np.ndarray, row: int) -> None:
        for cell in range(self._inputs):
            self._activity[self._input(sample) + cell] = source[row * self._inputs + cell]

    def _clear_gradient(self) -> None:
        for block in range(0, self._count, LANES):
            store(self._gradient, span(block), spread(0.0))

    def _gradient_norm(self) -> float:
        total = spread(0.0)
        for block in range(0, self._count, LANES):
            total = fma(load(self._gradient, span(block)), load(self._gradient, span(block)), total)
        return sqrt(lane_sum(total))

    def _favour(self, sample: int, choice: int, weight: float) -> None:
        """Set a sample's slopes to those of `weight` × the log of the softmax probability of one output."""
        at = self._output(sample)
        softmax(advanced(self._activity, at), self._outputs, advanced(self._slope, at))
        for unit in range(self._outputs):
            self._slope[at + unit] = weight * ((unit == choice) - self._slope[at + unit])

    def _propagate(self, samples: int) -> int:
        cells, starts, length = self._activity, self._starts, self._length
        for stage in range(self._depth):
            reads, width, kind = self._reads[stage], self._width[stage], self._kind[stage]
            weights = advanced(self._parameters, self._offsets[stage])
            for site in range(self._sites[stage]):
                sources = advanced(self._sources, self._sources_at[stage] + site * self._rows[stage])
                own = advanced(cells, self._first[stage] + site * width)
                if kind != MAXIMUM:
                    product(own, length, False, cells, starts, samples, sources, reads + 1, weights, width, width)
                for block in range(0, width, LANES):
                    for sample in range(samples):
                        at = sample * length + block
                        if kind == MAXIMUM:
                            store(own, span(at), largest(advanced(cells, at), sources, reads))
                        else:
                            store(own, span(at), activation(kind, load(own, span(at))))
        return 0

    def _backpropagate(self, samples: int) -> int:
        cells, starts, length = self._activity, self._starts, self._length
        for stage in range(self._depth - 1, -1, -1):
            reads, width, kind = self._reads[stage], self._width[stage], self._kind[stage]
            gradient = advanced(self._gradient, self._offsets[stage])
            for site in range(self._sites[stage] - 1, -1, -1):
                sources = advanced(self._sources, self._sources_at[stage] + site * self._rows[stage])
                first = self._first[stage] + site * width
                own, slopes = advanced(cells, first), advanced(self._slope, first)
                for block in range(0, width, LANES):
                    for sample in range(samples):
                        at = sample * length + block
                        slope, value = load(slopes, span(at)), load(own, span(at))
                        if kind == MAXIMUM:
                            credit_largest(advanced(cells, at), advanced(self._slope, at), sources, reads, value, slope)
                        else:
                            store(slopes, span(at), through_activation(kind, value, slope))
                if kind != MAXIMUM:
                    product(gradient, width, True, cells, sources, reads + 1, starts, samples, slopes, length, width)
                    if self._unneeded[stage] < reads:
                        self._pass_down(stage, sources, slopes, samples)
                for block in range(0, width, LANES):
                    for sample in range(samples):
                        store(slopes, span(sample * length + block), spread(0.0))
        return 0

    def _pass_down(self, stage: int, sources: Any, slopes: Any, samples: int) -> None:
        """Add a site's slopes, through its weights, to those of the cells that it reads. Lanes run over the samples."""
        units, skipped = self._units[stage], self._unneeded[stage]
        for sample in range(samples):
            for unit in range(units):
                self._turned[unit * GROUP + sample] = slopes[sample * self._length + unit]
        weights, reads = advanced(self._parameters, self._offsets[stage]), self._reads[stage] - skipped
        rows = advanced(self._row_starts, stage * self._tallest + skipped)
        product(self._returned, GROUP, False, weights, rows, reads, self._counting, units, self._turned, GROUP, samples)
        for sample in range(samples):
            for read in range(reads):
                self._slope[sample * self._length + sources[skipped + read]] += self._returned[read * GROUP + sample]


def _with_bias(stage: Stage) -> np.ndarray:
    """Each site also reads the cell that is one, and then the one that is zero, up to a whole tile."""
    reads = stage.sources.shape[1]
    table = np.full((len(stage.sources), rounded_up(reads + 1, TILE)), ZERO)
    table[:, :reads], table[:, reads] = stage.sources, ONE
    return table


def _first_weights(stage: Stage, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of a size at which activity neither grows nor fades, from layer to layer and from step to step."""
    reads = stage.sources.shape[1]
    weights = rng.normal(0, ((1 + (stage.kind == RELU)) / reads) ** 0.5, (reads, stage.units))
    if stage.recurrent:
        weights[-stage.units :] = np.linalg.qr(weights[-stage.units :])[0]
    return weights, rng.uniform(-1, 1, stage.units) / reads**0.5
