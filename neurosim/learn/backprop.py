"""Read-outs with hidden layers."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.linking import Part, link
from neurosim.errors import InputError, SimulationError
from neurosim.learn.adam import STEEPEST, Adam
from neurosim.learn.checks import positive
from neurosim.learn.layered import GROUP, LayeredNetwork
from neurosim.learn.layers import Convolution, Recurrent
from neurosim.learn.passes import probabilities
from neurosim.learn.supervised import Moments, SoftmaxClassifier, Step, Supervised, SupervisedRegressor
from neurosim.network.arguments import whole_number

if TYPE_CHECKING:
    from neurosim.primitives.control import flush_subnormals, restore_float_mode
    from neurosim.primitives.maths import log
    from neurosim.primitives.memory import advanced

LONGEST_GRADIENT = 5.0  # one burst, as recurrent layers have them, must not fill Adam's memory


class _Trainer(Part):
    """One call's learning."""

    def __init__(self, network: LayeredNetwork, adam: Adam, X: np.ndarray, targets: np.ndarray) -> None:
        self.network, self.adam, self._samples, self._targets = network, adam, X, targets
        self.order, self.rate, self.batch, self.classifying = np.zeros(0, np.int64), 0.0, 1, False
        self.losses = np.zeros(0)  # of each sample in the order

    def learn(self, samples: int) -> int:
        mode, diverged = flush_subnormals(), 0
        for start in range(0, samples, self.batch):
            end = min(start + self.batch, samples)
            self.network._clear_gradient()
            for first in range(start, end, GROUP):
                count = min(GROUP, end - first)
                for sample in range(count):
                    self.network._show(sample, self._samples, self.order[first + sample])
                self.network._forward(count)
                for sample in range(count):
                    self.losses[first + sample] = self._judge(sample, self.order[first + sample], 1 / (end - start))
                self.network._backward(count)
            norm = self.network._gradient_norm()
            if not norm <= STEEPEST:
                diverged = 1
                break
            scale = LONGEST_GRADIENT / max(norm, LONGEST_GRADIENT)
            self.adam.climb(self.network._parameters, self.network._gradient, self.rate, scale)
        restore_float_mode(mode)
        return diverged

    def _judge(self, sample: int, row: int, weight: float) -> float:
        """Set a sample's slopes, and give its loss."""
        count, at = self.network._outputs, self.network._output(sample)
        answers, slopes = advanced(self.network._activity, at), advanced(self.network._slope, at)
        if self.classifying:
            probabilities(answers, count, slopes)
            answers = slopes
        squares, missed = 0.0, 0.0
        for unit in range(count):
            error = self._targets[row * count + unit] - answers[unit]
            slopes[unit] = weight * error
            squares, missed = squares + error * error, max(missed, abs(error))
        # No error is larger than that of the true class, which is the probability given to all others.
        return -log(max(1 - missed, 1e-16)) if self.classifying else squares / 2


class _Backprop(Supervised):
    def __init__(
        self,
        hidden: Sequence[Any] = (100,),
        *,
        input_shape: Sequence[int] | None = None,
        eta: float = 0.003,
        batch: int = 32,
        presentations: int | None = None,
        anneal: float = 0.1,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Any = None,
    ) -> None:
        self.hidden, self.input_shape, self.eta, self.batch = hidden, input_shape, eta, batch
        self.presentations, self.anneal, self.standardize = presentations, anneal, standardize
        self.shuffle, self.random_state = shuffle, random_state

    def _flat(self, X: Any, fresh: bool = False) -> tuple[Any, tuple[int, ...] | None]:
        try:
            shape = np.shape(X)[1:] if isinstance(X, np.ndarray | list | tuple) else ()
        except ValueError:
            raise InputError("the samples in X must all have one shape") from None
        if len(shape) < 2:
            return X, None
        wanted = self._given_shape() if fresh else getattr(self, "_shape", ())
        if wanted and shape != wanted:
            raise InputError(f"each sample must be flat or have the shape {wanted}, not {shape}")
        return np.reshape(X, (len(X), math.prod(shape))), shape

    def _given_shape(self) -> tuple[int, ...]:
        if not isinstance(shape := () if self.input_shape is None else self.input_shape, Sequence):
            raise InputError(f"input_shape must list lengths, such as (8, 8), not {shape!r:.80}")
        return tuple(whole_number(length, "a length in input_shape", least=1) for length in shape)

    def _begin(self, shape: tuple[int, ...], rng: np.random.Generator) -> int:
        self._shape: tuple[int, ...] = self._given_shape() or shape
        if math.prod(self._shape) != (features := math.prod(shape)):
            raise InputError(f"input_shape is {self._shape}, but X has {features} features")
        self.network_ = LayeredNetwork(self._shape, self.hidden, self._outputs, rng)
        self._adam, self._hidden = Adam(self.network_._count), tuple(self.hidden)
        self._losses: tuple[tuple[int, float], ...] = ()
        # Inputs that share weights must share a scale.
        first = self._hidden[0] if self._hidden else None
        shared = 2 if isinstance(first, Convolution) else 1 if isinstance(first, Recurrent) else 0
        return math.prod(self._shape[shared:])

    def _teach(self, X: np.ndarray, targets: np.ndarray, total: int, lessons: Callable[[Step, int], None]) -> None:
        if tuple(self.hidden) != self._hidden:
            raise InputError("the hidden layers have changed since the first samples, so call fit")
        eta, batch = positive(self.eta, "eta", 1), whole_number(self.batch, "batch", least=1)
        trainer = _Trainer(copy.copy(self.network_), copy.deepcopy(self._adam), X, targets)
        trainer.batch, trainer.classifying = min(batch, total), isinstance(self, SoftmaxClassifier)
        kernel = link(trainer.learn)
        stages: dict[int, Any] = {}  # the samples of each, and the sum of their losses

        def step(order: np.ndarray, stage: int, share: float) -> None:
            trainer.order, trainer.losses, trainer.rate = order, np.empty(len(order)), eta * share
            kernel.bind()
            if kernel(len(order)):
                raise SimulationError(
                    f"{type(self).__name__}: the gradient overflowed. Lower eta, standardize, or use tanh in recurrent "
                    "layers. The weights are those from before this call"
                )
            stages[stage] = stages.get(stage, 0) + np.array([len(order), trainer.losses.sum()])

        lessons(step, batch)
        self.network_, self._adam = trainer.network, trainer.adam
        self._losses += tuple(stages.values())

    @property
    def loss_curve_(self) -> np.ndarray:
        """The mean loss of the samples as they were shown, in each stage of `fit` and each call of `partial_fit`."""
        counts, sums = np.reshape(self._losses, (-1, 2)).T
        return sums / counts

    def _respond(self, X: np.ndarray) -> np.ndarray:
        return self.network_(self._moments.standardized(X))


class BackpropClassifier(_Backprop, SoftmaxClassifier):
    """A small network that descends the cross-entropy of its softmax, by backpropagation and Adam.

    Args:
        hidden: `Dense`, `Convolution` and `Recurrent` layers. A number is a `Dense` layer of that size.
        input_shape: That of a sample, if X holds images or sequences as flat rows.
        eta: Adam's first learning rate. A gradient longer than 5 is first shortened to that.
        batch: The samples in each update.
        standardize: Whether each feature gets mean 0 and variance 1. Pixels or steps that share weights share a scale.
        presentations, anneal, shuffle: As for `DeltaRule`.

    Attributes:
        network_: Its `layers` hold the weights and biases, for standardized inputs.
    """


class BackpropRegressor(_Backprop, SupervisedRegressor):
    """As `BackpropClassifier`, with linear outputs and half the squared error. `standardize` scales the targets too."""

    def _targets(self, y: Any, samples: int, fresh: bool, classes: Any) -> np.ndarray:
        targets = super()._targets(y, samples, fresh, classes)
        if fresh:
            self._target_moments = Moments(self._outputs)
        if self.standardize and not self._scale_is_final:
            self._target_moments = self._target_moments.including(targets)
        return self._target_moments.standardized(targets)

    def _respond(self, X: np.ndarray) -> np.ndarray:
        return super()._respond(X) * self._target_moments.scale + self._target_moments.centre
