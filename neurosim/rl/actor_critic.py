"""A ready-made spiking agent: an actor and a critic that both learn from the critic's TD error."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError
from neurosim.language.models import NeuronModel, SynapseModel
from neurosim.network.arguments import whole_number
from neurosim.network.network import Network
from neurosim.network.patterns import Where
from neurosim.rl.agent import SpikingAgent
from neurosim.rl.checks import LARGEST, finite_array, number
from neurosim.rl.codes import Decoder, PlaceCode, PopulationCode, PopulationDecoder, RateCode, WinnerDecoder
from neurosim.rl.learner import spaces_of
from neurosim.units import Hz, second

# In seconds and hertz
DT, WINDOW, TAU_INPUT, LAG, TAU_ERROR = 0.002, 0.1, 0.008, 0.006, 0.006
BURST = 5  # the critic's spikes in a round
REPORTERS, RESTING_RATE, RATE_OF_ONE = 32, 100.0, 50.0  # a value of 1 adds the last to each reporter's rate
MOST_VALUE, MOST_PREFERENCE = 3.0, 20.0  # the bounds of the weights
_STEPS = round(WINDOW / DT)
_LATE = f"timestep(t, dt) % {_STEPS} >= {_STEPS // 2}"

# The critic's potential is the value. It fires, and so makes its synapses eligible, in the second half of each
# round: by then the error of the transition into the state has passed, for which the state is not to blame.
_CRITIC = NeuronModel(
    "du/dt = -u / tau : 1",
    threshold=f"{_LATE} and timestep(t, dt) % {_STEPS // 2 // BURST} == 0",
    parameters={"tau": TAU_INPUT * second},
    name="critic",
)

# Perfect integrators with staggered phases fire evenly, so a few of them report the value with little noise.
_REPORTER = NeuronModel(
    """dphase/dt = resting_rate + rate_of_one * clip(value, -2, 2) : 1
       value : 1""",
    threshold="phase >= 1", reset="phase -= 1", name="reporter",
    parameters={"resting_rate": RESTING_RATE * Hz, "rate_of_one": RATE_OF_ONE * Hz},
)  # fmt: skip
_GRADED = SynapseModel("value_post = u_pre : 1 (summed)", name="graded")

# Rivals race in the second half of each round, and the first spike silences them all. Each fires in proportion to
# its share of exp(u), so the policy is a softmax, and only the chosen action's synapses become eligible.
_ACTOR = NeuronModel(
    """du/dt = -u / tau : 1
       odds = exp(clip(u, -50, 50)) : 1 (constant over dt)
       total : 1
       inhibition : 1""",
    threshold=f"{_LATE} and inhibition == 0 and rand() < 0.2 * odds / total",
    parameters={"tau": TAU_INPUT * second},
    name="actor",
)
_RIVALRY = SynapseModel("total_post = odds_pre : 1 (summed)", on_pre="inhibition_post += 1", name="rivalry")


class SpikingActorCritic(SpikingAgent):
    """Inputs reach a critic and action cells by `td_ltp`. Cells that report the critic's value feed `td_error`.

    `agent.net` has the cells "inputs", "critic", "reporters" and "actor", the modulator "error", and the plastic
    projections "values" and "preferences". A round lasts 100 ms.

    Args:
        env: A Gymnasium environment whose spaces are each a Box or Discrete.
        encoder: By default, a `PlaceCode`; for a Box of more than four numbers, a `PopulationCode`; beyond 100, a
            `RateCode`. Its rates must not exceed 500 Hz.
        levels: For actions in a Box, the number of values among which each of their numbers is chosen.
        alpha: The critic's learning rate: the part of a state's error that one visit removes.
        beta: The actor's: the change in the logarithm of an action's odds for an error of 1.
        gamma: The discount for one step.
        lam: λ. Eligibility decays by `gamma * lam` in each step.
        reward_scale: Multiplies the rewards. It should bring the discounted returns between -1 and 1.
        seed: Decides the network's spikes, and seeds the environment.
    """

    def __init__(
        self,
        env: Any,
        *,
        encoder: Callable[[Any], Any] | None = None,
        levels: int = 5,
        alpha: float = 0.2,
        beta: float = 1.0,
        gamma: float = 0.95,
        lam: float = 0.8,
        reward_scale: float = 1.0,
        seed: int | None = None,
    ) -> None:
        observations, actions = spaces_of(env)
        encoder = _default_encoder(observations) if encoder is None else encoder
        decoder, rivals = _decoder(actions, levels)
        alpha, beta = number(alpha, "alpha", 0, LARGEST), number(beta, "beta", 0, LARGEST)
        gamma, lam = number(gamma, "gamma", 0.1, 1), number(lam, "lam", 0.1, 1)
        tau_discount, tau_z = (WINDOW / max(-math.log(decay), 1e-9) for decay in (gamma, gamma * lam))
        rates = _typical_rates(encoder, observations)
        self._total_rate, overlap = rates.sum(axis=1).mean(), (rates**2).sum(axis=1).mean()

        net = Network(dt=DT * second, seed=seed)
        inputs = net.poisson(rates.shape[1], 0 * Hz, name="inputs")
        error = net.modulator(TAU_ERROR * second, name="error")
        critic = net.neurons(1, _CRITIC, name="critic")
        reporters = net.neurons(REPORTERS, _REPORTER, name="reporters", phase="(i + 0.5) / N")
        net.connect(critic, reporters, _GRADED)
        actor = net.neurons(decoder.size, _ACTOR, name="actor")
        actor.every(WINDOW * second, "inhibition = 0")
        net.connect(actor, actor, _RIVALRY, Where(f"i // {rivals} == j // {rivals}"))

        # The reporters' resting rate stands for a value of zero, so a source that fires in every step cancels it.
        per_spike = 1 / (REPORTERS * RATE_OF_ONE * TAU_ERROR)
        paths: dict[str, Any] = {"target": "level", "lag": LAG * second, "tau_discount": tau_discount * second}
        net.connect(reporters, error, "td_error", w=per_spike, **paths)
        net.connect(net.poisson(1, Hz / DT), error, "td_error", w=-per_spike * REPORTERS * RESTING_RATE * DT, **paths)

        # `u` averages the weights over the input spikes. A TD error of 1 has the area LAG, and each spike of a
        # cell then changes its u by eta * LAG / tau_z * area * overlap / total rate.
        area = DT / -math.expm1(-DT / TAU_INPUT)  # of a trace that is sampled in each step
        rule: dict[str, Any] = {"target": "u", "scale": 1 / (area * self._total_rate), "modulator": error}
        rule |= {"tau_plus": TAU_INPUT * second, "tau_z": tau_z * second}
        for cells, name, for_a_spike, bound in (
            (critic, "values", alpha / BURST, MOST_VALUE),
            (actor, "preferences", beta, MOST_PREFERENCE),
        ):
            eta = for_a_spike * tau_z * self._total_rate / (LAG * area * overlap)
            net.connect(inputs, cells, "td_ltp", name=name, eta=eta, w=0, w_min=-bound, w_max=bound, **rule)

        parts: dict[str, Any] = {"inputs": inputs, "cells": actor, "modulator": error, "window": WINDOW * second}
        parts["closing"] = WINDOW / 2 * second  # before anything fires, for nothing follows from which it could learn
        super().__init__(env, encoder=encoder, decoder=decoder, reward_scale=reward_scale, **parts)
        self._reward_gain = LAG / TAU_ERROR

    def value(self, observation: Any) -> float:
        """The discounted return that the critic's weights predict, with rewards times `reward_scale`."""
        return float(self._drive("values", observation)[0])

    def preferences(self, observation: Any) -> np.ndarray:
        """The mean drive of each action cell. Rivals win about in proportion to its exponential."""
        return self._drive("preferences", observation)

    def _drive(self, projection: str, observation: Any) -> np.ndarray:
        return self.encoder(observation) @ self.net[projection].w.reshape(len(self.inputs), -1) / self._total_rate


def _default_encoder(space: Any) -> Callable[[Any], np.ndarray]:
    if not isinstance(space, spaces.Box):
        return PlaceCode(space, copies=4)
    if space.low.size > 4:
        return PopulationCode(space) if space.low.size <= 100 else RateCode(space)
    count, copies = {1: (12, 4), 2: (10, 2), 3: (7, 1)}.get(space.low.size, (5, 1))
    return PlaceCode(space, count, copies=copies)


def _decoder(space: Any, levels: int) -> tuple[Decoder, int]:
    """The decoder, and how many neighbouring cells compete."""
    if isinstance(space, spaces.Discrete):
        return WinnerDecoder(space), int(space.n)
    if isinstance(space, spaces.Box):
        return PopulationDecoder(space, whole_number(levels, "levels", least=2)), levels
    raise InputError(f"the action space must be a Box or Discrete, not {space!r:.80}")


def _typical_rates(encoder: Any, space: Any) -> np.ndarray:
    """Rates for a fixed sample of observations, from which the learning rates are scaled to suit the code."""
    if not callable(encoder) or not isinstance(space, spaces.Space):
        raise InputError(f"the encoder must be a code or a function for the observation space, not {encoder!r:.80}")
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        low, high = (
            np.where(np.abs(end, dtype=float) <= LARGEST, end, np.copysign(np.inf, end))
            for end in (space.low, space.high)
        )
        space = spaces.Box(low, high, dtype=space.dtype.type)
    space = copy.deepcopy(space)
    space.seed(0)
    rates = finite_array([encoder(space.sample()) for _ in range(100)], "the encoder's rates", (100, "inputs"))
    if rates.min() < 0 or not 0 < rates.max() <= 1 / DT:
        raise InputError(f"the encoder's rates must lie between 0 and {1 / DT:g} Hz, and not all be zero")
    return rates
