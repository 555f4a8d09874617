"""Learners that take samples one by one, and read-outs of what they learn, in scikit-learn's conventions."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurosim.learn.backprop import BackpropClassifier, BackpropRegressor
    from neurosim.learn.bayes import Bayes
    from neurosim.learn.competitive import KMeans, Kohonen, WinnerTakeAll
    from neurosim.learn.decoders import PoissonDecoder, PopulationVector
    from neurosim.learn.delta import DeltaRule, LogisticRegression, Perceptron, SigmoidPerceptron
    from neurosim.learn.elastic import ElasticNet
    from neurosim.learn.hebbian import Hebbian
    from neurosim.learn.independent import ICA, FastICA, TemporalICA
    from neurosim.learn.layers import Convolution, Dense, Recurrent
    from neurosim.learn.principal import PCA
    from neurosim.learn.whitening import Whitening

__all__ = [
    "ICA",
    "PCA",
    "BackpropClassifier",
    "BackpropRegressor",
    "Bayes",
    "Convolution",
    "DeltaRule",
    "Dense",
    "ElasticNet",
    "FastICA",
    "Hebbian",
    "KMeans",
    "Kohonen",
    "LogisticRegression",
    "Perceptron",
    "PoissonDecoder",
    "PopulationVector",
    "Recurrent",
    "SigmoidPerceptron",
    "TemporalICA",
    "Whitening",
    "WinnerTakeAll",
]

# These wait for their first use, so that `ns.rl` gets its network without waiting for scikit-learn.
_LAZY = {
    "backprop": ["BackpropClassifier", "BackpropRegressor"],
    "bayes": ["Bayes"],
    "competitive": ["KMeans", "Kohonen", "WinnerTakeAll"],
    "decoders": ["PoissonDecoder", "PopulationVector"],
    "delta": ["DeltaRule", "LogisticRegression", "Perceptron", "SigmoidPerceptron"],
    "elastic": ["ElasticNet"],
    "hebbian": ["Hebbian"],
    "independent": ["ICA", "FastICA", "TemporalICA"],
    "layers": ["Convolution", "Dense", "Recurrent"],
    "principal": ["PCA"],
    "whitening": ["Whitening"],
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
