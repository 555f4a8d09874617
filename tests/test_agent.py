"""Codes against closed forms, and spiking agents in Gymnasium's environments and ours."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

import neurosim as ns
from neurosim.units import Hz, ms

rl = ns.rl


class Scripted(gymnasium.Env):
    """Random observations, and a reward of 1. `spoil` may change what a step returns."""

    def __init__(self, observations, actions, length=3):
        self.observation_space, self.action_space, self.length = observations, actions, length
        self.spoil = lambda answer: answer

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.elapsed = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.elapsed += 1
        return self.spoil((self.observation_space.sample(), np.float32(1), self.elapsed == self.length, False, {}))


def weights(agent):
    return [agent.net[name].w.tolist() for name in ("values", "preferences")]


def test_place_cells_are_gaussians_on_a_grid(seed):
    code = rl.PlaceCode(Box(np.float32([0, -2]), np.float32([1, 2])), 5, overlap=0.8, rate=30 * Hz, copies=2)
    x, y = np.random.default_rng(seed).uniform([0, -2], [1, 2])
    expected = [
        30 * np.exp(-((x - a / 4) ** 2) / (2 * 0.2**2) - (y - b) ** 2 / (2 * 0.8**2))
        for a in range(5)
        for b in range(-2, 3)
        for _ in range(2)
    ]
    assert code([x, y]) == pytest.approx(expected)
    assert code.size == 50


def test_discrete_states_count_from_their_start():
    space = Discrete(3, start=-1)
    assert rl.PlaceCode(space, rate=5 * Hz)(np.int64(-1)).tolist() == [5, 0, 0]
    assert rl.RateCode(space, rate=4 * Hz)(0).tolist() == [2, 2]
    assert rl.PopulationCode(space, 2, overlap=1, rate=1 * Hz)(1) == pytest.approx([np.exp(-0.5), 1])


def test_ranges_are_clipped_and_infinite_ones_squashed():
    most = np.finfo(np.float32).max
    space = Box(np.float32([0, -np.inf, 2, -np.inf, -most, 7]), np.float32([4, np.inf, np.inf, 1, most, 7]))
    assert rl.RateCode(space, rate=1 * Hz)([1, 3, 3, -2, -1, 7])[:6] == pytest.approx([0.25, 0.875, 0.5, 0.25, 0.25, 0])
    narrow = rl.RateCode(Box(-np.inf, np.inf, (3,)), rate=1 * Hz, low=-2, high=2)
    assert narrow([1, 50, -50]).tolist() == [0.75, 1, 0, 0.25, 0, 1]


@pytest.mark.parametrize(
    ("counts", "shares"),
    [([3, 0, 2, 2, 0, 1], [0, 1, 0]), ([1, 1, 0, 1, 2, 0], [0.5, 0, 0.5]), ([0] * 6, [1 / 3] * 3)],
)
def test_chance_decides_among_the_pools_that_fired_most(seed, counts, shares):
    decoder, rng = rl.WinnerDecoder(Discrete(3, start=5), copies=2), np.random.default_rng(seed)
    chosen = np.bincount([decoder(counts, rng) - 5 for _ in range(3000)], minlength=3) / 3000
    assert chosen == pytest.approx(shares, abs=0.05)


def test_box_decoders(seed):
    space, rng = Box(np.float32([0, -1]), np.float32([4, 1])), np.random.default_rng(seed)
    assert rl.PopulationDecoder(space, 3)([1, 0, 3, 0, 0, 0], rng).tolist() == [3, 0]
    assert rl.PopulationDecoder(space, preferred=[[0, 1], [4, 0]])([3, 1], rng).tolist() == [1, 0.75]
    assert rl.RateDecoder(space, 4)([1, 2, 9, 0], rng).tolist() == [2.5, -1]
    whole = rl.PopulationDecoder(Box(0, 1, (1,), np.uint8), 2)
    assert np.mean([whole([3, 1], rng) for _ in range(3000)]) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (Discrete(4, start=-2), Discrete(3, start=7)),
        (Box(-np.inf, np.inf, (3,)), Box(-np.inf, np.inf, (2,))),
        (Box(0, 255, (7, 6, 3), np.uint8), Box(-3, 3, (2, 2), np.int16)),
        (Box(-0.1, 0.1, (), np.float64), Box(-0.1, 0.3, (), np.float32)),
        (Box(-5, 5, (2, 4), np.int64), Discrete(1)),
    ],
    ids=str,
)
def test_any_box_or_discrete_space_will_do(seed, observations, actions):
    history = rl.SpikingActorCritic(Scripted(observations, actions), seed=seed).train(4, record=True)
    assert history.returns.tolist() == history.lengths.tolist() == [3] * 4
    assert history.observations.shape == (12, *observations.shape)
    assert history.actions.shape == (12, *actions.shape)
    assert np.array_equal(history.observations[1:3], history.next_observations[:2])


def own_agent(net, env, **changes):
    """Input k makes cell k fire, in every step."""
    inputs, cells = (
        net.poisson(2, rate=0 * Hz),
        net.neurons(2, ns.NeuronModel("v : 1", threshold="v > 0", reset="v = 0")),
    )
    net.connect(inputs, cells, pattern=ns.OneToOne(), target="v", w=1)
    parts = {"inputs": inputs, "cells": cells, "modulator": net.modulator(), "window": 1 * ms}
    parts |= {"encoder": lambda state: 1e4 * (np.arange(2) == state), "decoder": rl.WinnerDecoder(Discrete(2))}
    return rl.SpikingAgent(env, **parts | changes)


def test_an_own_network_sees_acts_and_is_rewarded(net):
    agent = own_agent(net, Scripted(Discrete(2), Discrete(2), length=20), reward_scale=0.5, closing=3.5 * ms)
    history = agent.train(2, record=True)
    assert history.actions.tolist() == history.observations.tolist()
    assert agent.modulator.level[0] == 10  # of the second episode alone
    assert net.t / ms == pytest.approx(23.5 + 0.5 + 23.5)  # the second waits for a multiple of the window


def test_the_critic_learns_discounted_values(seed):
    chain = rl.FiniteMDP([[[(1.0, (state + 1) % 4, -2.0 * (state == 3), state == 3)]] for state in range(4)])
    agent = rl.SpikingActorCritic(chain, gamma=0.7, alpha=0.1, reward_scale=0.4, seed=seed)
    agent.train(80)
    # The critic is eligible late in a round, 0.3 of a round before the reward, on average.
    assert [agent.value(state) for state in range(4)] == pytest.approx(-0.8 * 0.7 ** np.arange(3.3, 0, -1), abs=0.08)


@pytest.mark.parametrize(("terminates", "expected"), [(True, 0.4), (False, 0.4 / (1 - 0.5**0.8))])
def test_only_a_truncated_episode_bootstraps(seed, terminates, expected):
    """From the critic's spikes, it is 0.3 of a round to the reward, and 0.8 to the end of the closing round."""
    env = rl.FiniteMDP([[[(1.0, 0, 0.4 / 0.5**0.3, terminates)]]], time_limit=1)
    agent = rl.SpikingActorCritic(env, gamma=0.5, seed=seed)
    agent.train(50)
    assert agent.value(0) == pytest.approx(expected, abs=0.1)


def test_the_policy_is_a_softmax_of_the_preferences(seed):
    agent = rl.SpikingActorCritic(rl.FiniteMDP([[[(1.0, 0, 0.0, False)]] * 3]), seed=seed)
    agent.net["preferences"].w = "j"
    assert agent.preferences(0) == pytest.approx([0, 1, 2])
    shares = np.bincount(agent.evaluate(longest=3000, record=True).actions) / 3000
    assert shares == pytest.approx(np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum(), abs=0.06)


@pytest.mark.parametrize(
    ("make", "episodes", "longest"),
    [
        (rl.Arena, 80, 60),
        (lambda: rl.Arena(headings=None), 80, 60),
        (lambda: rl.GridWorld("S... .##. .#.. ...G"), 60, 12),
    ],
    ids=["arena", "arena with velocities", "grid"],
)
def test_the_defaults_learn(seed, make, episodes, longest):
    """The shortest paths take 18, 18 and 6 steps; a random walk takes hundreds, and about 60."""
    agent = rl.SpikingActorCritic(make(), seed=seed)
    agent.train(episodes)
    assert np.median(agent.evaluate(15).lengths) <= longest


def test_a_seed_decides_everything_however_training_is_split(seed):
    whole, parts, other = (rl.SpikingActorCritic(gymnasium.make("CartPole-v1"), seed=seed + k) for k in (0, 0, 1))
    lengths = [length for _ in range(20) for length in parts.train(steps=7).lengths]
    assert whole.train(steps=140).lengths.tolist() == lengths
    other.train(steps=140)
    assert weights(whole) == weights(parts) != weights(other)
    assert (parts.steps, parts.episodes) == (140, len(lengths))


def test_evaluation_learns_nothing(seed):
    agent = rl.SpikingActorCritic(Scripted(Discrete(3), Discrete(2), length=9), seed=seed)
    agent.train(1)
    before = np.concatenate(weights(agent))
    assert agent.evaluate(2, longest=4).lengths.tolist() == [4, 4]
    assert np.concatenate(weights(agent)) == pytest.approx(before, abs=1e-12)
    assert (agent.net.learning, agent.steps) == (True, 9)


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        (1, float("nan"), "reward must be finite"),
        (1, np.float32("inf"), "reward must be finite"),
        (1, np.ones(2), r"reward must have the shape \(\)"),
        (1, None, "reward must be"),
        (0, [0.5, np.nan], "observation must be finite"),
        (0, np.zeros((2, 1)), r"observation must have the shape \(2,\)"),
        (0, "left", "observation must be an array"),
        (slice(3, None), [{}], "must return 5 values"),
    ],
)
def test_a_bad_answer_leaves_the_weights(seed, part, value, message):
    def spoil(answer):
        answer = list(answer)
        answer[part] = value
        return answer

    agent = rl.SpikingActorCritic(env := Scripted(Box(0, 1, (2,)), Discrete(2), length=9), seed=seed)
    agent.train(steps=4)
    before, env.spoil = weights(agent), spoil
    with pytest.raises(ns.InputError, match=message):
        agent.train(1)
    assert weights(agent) == before
    env.spoil = lambda answer: answer
    assert agent.train(1).lengths.tolist() == [9]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net, env: rl.SpikingActorCritic("CartPole-v1"), "must be a Gymnasium environment"),
        (lambda net, env: rl.SpikingActorCritic(gymnasium.make("Blackjack-v1")), "Box or Discrete space, not Tuple"),
        (lambda net, env: rl.SpikingActorCritic(Scripted(Discrete(2), MultiBinary(2))), "action space must be a Box"),
        (lambda net, env: rl.SpikingActorCritic(env, gamma=1.5), "gamma must be from"),
        (lambda net, env: rl.SpikingActorCritic(env, reward_scale=np.nan), "reward_scale must be a finite"),
        (lambda net, env: rl.SpikingActorCritic(env, encoder=lambda _: [600.0]), "between 0 and 500 Hz"),
        (lambda net, env: rl.SpikingActorCritic(env).train(), "episodes or of steps"),
        (lambda net, env: rl.SpikingActorCritic(env).respond(0, 1.0), "call begin"),
        (lambda net, env: own_agent(net, env, encoder=rl.PlaceCode(Discrete(3))), "encoder is for Discrete"),
        (lambda net, env: own_agent(net, env, decoder=rl.WinnerDecoder(Discrete(2), copies=2)), "is for 4 cells"),
        (lambda net, env: own_agent(net, env, encoder=lambda _: [np.nan, 0]).train(1), "must be finite"),
        (lambda net, env: own_agent(net, env, modulator=ns.Network().modulator()), "another network"),
        (lambda net, env: own_agent(net, env, window=10), "window"),
        (lambda net, env: rl.PlaceCode(Discrete(2))(2), "observation must be in Discrete"),
        (lambda net, env: rl.PlaceCode(Discrete(2))(0.5), "observation must be in Discrete"),
        (lambda net, env: rl.PlaceCode(Box(0, 1, (9,))), "more than 1,000,000 cells"),
        (lambda net, env: rl.RateCode(Box(0, 1), rate=40), "bare number"),
        (lambda net, env: rl.RateCode(Box(0, 1), low=2), "low must not exceed high"),
        (lambda net, env: rl.PopulationDecoder(Discrete(2)), "needs a Box"),
        (lambda net, env: rl.WinnerDecoder(Discrete(2))([1, 2, 3], None), "counts must have the shape"),
    ],
)
def test_mistakes_are_named(net, mistake, message):
    with pytest.raises(ns.InputError, match=message):
        mistake(net, Scripted(Discrete(2), Discrete(2)))


@pytest.mark.parametrize("kind", [ns.rl.QLearning, ns.rl.SpikingActorCritic])
def test_an_agent_starts_afresh_after_another_has_used_its_environment(seed, kind):
    env = gymnasium.make("CliffWalking-v1")
    first, second = kind(env, seed=seed), ns.rl.Sarsa(env, seed=seed)
    for _ in range(5):
        first.train(steps=7)
        second.train(steps=30)
        assert first.train(steps=1, record=True).observations[0] == 36  # the start
    with pytest.raises(ns.InputError, match="unknown setting"):
        first.epsilon = 0
