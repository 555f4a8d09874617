"""What all sample-by-sample learners share: the order of samples, annealing, and the weights' path."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from neurosim.engine.arrays import CHUNK
from neurosim.errors import InputError, SimulationError, concerning
from neurosim.learn.checks import generator, samples_for
from neurosim.learn.circuit import Circuit, State
from neurosim.network.arguments import MAX_STEP, whole_number
from neurosim.progress import Progress

STAGES = 40  # in which a schedule moves from its first value to its last
_LARGEST_WEIGHT = 1e50


class Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer with one output for each row of `components_`."""

    components_: np.ndarray

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


class OnlineLearner(Learner, ABC):
    """The fitted attributes hold all that was learned. The circuit is only kept so as not to build it again."""

    presentations: int | None
    shuffle: bool
    record_every: int | None
    random_state: Any
    record: tuple[str, ...] = ()
    _circuit: Circuit | None
    _state: State
    _paths: dict[str, list[np.ndarray]]  # for each variable, a part from each call; under "", the samples seen

    @abstractmethod
    def _begin(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Check the settings, and give the first weights."""

    @abstractmethod
    def _build(self, shape: tuple[int, int], seed: int) -> Circuit: ...

    @abstractmethod
    def _schedule(self, circuit: Circuit, progress: float) -> None:
        """Set the rates for this share of a `fit`."""

    def _usual_presentations(self, units: int) -> int:
        return 50_000

    def _prepared(self, X: np.ndarray) -> np.ndarray:
        """What the inputs show."""
        return X

    def _publish(self, weights: np.ndarray, X: np.ndarray) -> None:
        self.components_ = weights

    def _weights(self) -> np.ndarray:
        return self.components_

    @property
    def _stages(self) -> int:
        return STAGES

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, and show `presentations` samples, going through the rows of X as often as that takes."""
        with concerning(type(self).__name__):
            X, rng = samples_for(self, X, reset=True), generator(self.random_state)
            weights = self._start(X, rng)
            total = (
                max(len(X), self._usual_presentations(len(weights)))
                if self.presentations is None
                else self.presentations
            )
            total = whole_number(total, "presentations", most=MAX_STEP)
            self._learn(X, weights, orders(len(X), rng if self.shuffle else None), total, self._stages)
            self._annealed = True
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on from the present weights, and show each row once, in order.

        The rates stay as `fit` left them, unless `eta` or `width` has been set since.
        """
        with concerning(type(self).__name__):
            fresh = not hasattr(self, "components_")
            X = samples_for(self, X, reset=fresh)
            if not fresh and self._layout != self._present_layout():
                raise InputError("the number of units has changed since the first samples, so call fit")
            weights = self._start(X, generator(self.random_state)) if fresh else self._weights()
            self._learn(X, weights, iter([np.arange(len(X))]), len(X), None)
        return self

    def _start(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        self._layout, self._annealed = self._present_layout(), False
        self._circuit, self._state, self._paths = None, {}, {}
        self._seed, self.n_samples_seen_ = int(rng.integers(2**62)), 0
        return self._begin(X, rng)

    def _present_layout(self) -> str:
        return repr([getattr(self, key, None) for key in ("n_components", "n_clusters", "shape")])

    def _learn(
        self, X: np.ndarray, weights: np.ndarray, orders: Iterator[np.ndarray], total: int, stages: int | None
    ) -> None:
        every = whole_number(self.record_every or 0, "record_every", most=MAX_STEP)
        samples, seen = self._prepared(X), self.n_samples_seen_
        # An error or Ctrl-C leaves the circuit half-way, so it is only kept once all has gone well.
        circuit, self._circuit = self._circuit or self._rebuilt(np.shape(weights)), None
        circuit.synapses.w = np.ravel(weights)
        ends = [total] if stages is None else [total * (stage + 1) // stages for stage in range(stages)]
        further = [self.record] if isinstance(self.record, str) else self.record or ()
        names = list(dict.fromkeys(["w", *further])) if every else []
        if names:
            recorder = circuit.record(names, every)
        done, waiting = 0, np.zeros(0, np.int64)
        with Progress("learning", total) as progress:
            for stage, end in enumerate(ends):
                self._schedule(circuit, float(self._annealed) if stages is None else stage / max(stages - 1, 1))
                while done < end:
                    waiting = waiting if len(waiting) else next(orders)
                    order, waiting = np.split(waiting, [min(end - done, CHUNK)])
                    self._present(circuit, samples, order)
                    progress(done := done + len(order))
        weights = circuit.read("w")
        if not np.abs(weights).max() < _LARGEST_WEIGHT:
            raise self._divergence(circuit)

        if names:
            del circuit.net[recorder.name]
            for key in names:
                self._paths.setdefault(key, []).append(np.asarray(recorder[key]).reshape(-1, *weights.shape))
            self._paths.setdefault("", []).append(np.arange(seen + -seen % every, seen + total, every))
        self._circuit, self._state, self.n_samples_seen_ = circuit, circuit.state(), seen + total
        self._publish(weights, X)

    def _rebuilt(self, shape: Any) -> Circuit:
        circuit = self._build(shape, self._seed)
        circuit.restore(self._state)
        circuit.net._clock.counter[0] = self.n_samples_seen_
        return circuit

    def _present(self, circuit: Circuit, samples: np.ndarray, order: np.ndarray) -> None:
        try:
            circuit.present(samples, order)
        except SimulationError:
            raise self._divergence(circuit) from None

    def _divergence(self, circuit: Circuit) -> SimulationError:
        rate = f"eta = {circuit.read('eta').max():.3g}" if "eta" in circuit.synapses.model.variables else "its rate"
        return SimulationError(
            f"{type(self).__name__}: learning diverged within {circuit.net._clock.step} samples. Either {rate} is "
            "too large for inputs of this size, or the rule has nothing that bounds the weights"
        )

    def path(self, variable: str = "w") -> np.ndarray:
        """What `record_every` kept of the weights or of a variable in `record`, shaped (records, units, features)."""
        if variable not in getattr(self, "_paths", {}):
            raise InputError(f"{variable} was not recorded; set record_every, and name other variables in record")
        return np.concatenate(self._paths[variable])

    @property
    def path_(self) -> np.ndarray:
        """The weights before every `record_every`-th sample, shaped (records, units, features)."""
        if "w" not in getattr(self, "_paths", {}):
            raise AttributeError("path_ needs a learner that was fitted with record_every")
        return self.path()

    @property
    def path_samples_(self) -> np.ndarray:
        """The number of samples seen at each record."""
        if not getattr(self, "_paths", None):
            raise AttributeError("path_samples_ needs a learner that was fitted with record_every")
        return np.concatenate(self._paths[""])

    def __setattr__(self, key: str, value: Any) -> None:
        if not key.startswith("_") and not key.endswith("_") and "_circuit" in vars(self):
            self._circuit = None  # it was built for the settings before
            self._annealed &= key not in ("eta", "width")
        super().__setattr__(key, value)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_circuit": None} if "_circuit" in state else state


def orders(count: int, rng: np.random.Generator | None) -> Iterator[np.ndarray]:
    """Whole passes through the rows, without end. Short ones come many at a time."""
    passes = np.tile(np.arange(count), (max(CHUNK // 4 // count, 1), 1))
    while True:
        yield (rng.permuted(passes, axis=1) if rng else passes).ravel()
