"""Training: compiled and from Python, across calls and processes, and with bad input."""

import os
import pickle
import signal
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from neurosim import InputError, rl


def slippery():
    return rl.GridWorld("S..G S#.C", slip=0.3, step_reward=-0.1, cliff_reward=-1, time_limit=12)


def arena():
    return rl.Arena(start=[(0.1, 0.1), (0.7, 0.5)], obstacles=[(0.3, 0, 0.4, 0.6)], speed=0.1, time_limit=30)


BUMPS = rl.RadialBasis.grid(arena().observation_space, 5)
CASES = {
    "td": (rl.TD, slippery, {"lam": 0.5}),
    "q": (rl.QLearning, slippery, {"lam": 0.5}),
    "sarsa": (rl.Sarsa, arena, {"lam": 0.5, "features": BUMPS, "policy": rl.Softmax(0.2)}),
    "deep": (rl.DeepQ, slippery, {"hidden": (8,), "replay": 50, "target_every": 7}),
    "gradient": (rl.PolicyGradient, slippery, {"horizon": 5}),
}


def make(name, seed, wrap=lambda env: env):
    learner, env, options = CASES[name]
    return learner(wrap(env()), seed=seed, **options)


def learned(agent):
    space = agent.env.observation_space
    return agent.values(range(space.n) if isinstance(space, spaces.Discrete) else BUMPS.centres).tolist()


@pytest.mark.parametrize("name", CASES)
def test_both_paths_give_the_same_bits(seed, name):
    fast, slow = make(name, seed), make(name, seed, gymnasium.Wrapper)
    assert (fast.compiled, slow.compiled) == (True, False)
    for method, count in [("train", 40), ("evaluate", 3), ("train", 5)]:
        one, other = (getattr(agent, method)(count, record=True) for agent in (fast, slow))
        np.testing.assert_equal(vars(one), vars(other))
        assert one.returns == pytest.approx(np.bincount(one.episode, one.rewards))
        assert one.lengths.tolist() == np.bincount(one.episode).tolist()
    assert learned(fast) == learned(slow)


def test_noisy_rewards_agree_to_rounding_on_both_paths(seed):
    fast, slow = (rl.QLearning(wrap(rl.Bandit([0, 1], sd=1)), seed=seed) for wrap in (lambda x: x, gymnasium.Wrapper))
    assert fast.train(500).returns == pytest.approx(slow.train(500).returns, abs=1e-12)


@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.Wrapper], ids=["compiled", "python"])
@pytest.mark.parametrize("name", CASES)
def test_the_seed_decides_all_however_training_is_split(seed, name, wrap):
    whole, parts, other = make(name, seed, wrap), make(name, seed, wrap), make(name, seed + 1, wrap)
    returns, pieces = whole.train(steps=500).returns, []
    for steps in (1, 0, 7, 192, 300):
        pieces += parts.train(steps=steps).returns.tolist()
        parts = pickle.loads(pickle.dumps(parts))
    assert pieces == returns.tolist() != other.train(steps=500).returns.tolist()
    assert learned(parts) == learned(whole)
    assert (parts.steps, parts.episodes) == (500, len(returns))


@pytest.mark.parametrize("name", CASES)
def test_evaluation_does_not_learn(seed, name):
    agent = make(name, seed)
    agent.train(steps=100)
    before = learned(agent)
    assert agent.evaluate(20, longest=3).lengths.max() <= 3
    assert (learned(agent), agent.steps) == (before, 100)


def test_wrappers_subclasses_and_patches_are_not_bypassed(seed):
    class Generous(rl.Bandit):
        def step(self, action):
            return 0, 7.0, True, False, {}

    patched = rl.Bandit([1])
    patched.step = Generous([1]).step
    for env in (Generous([1]), patched, wrappers.TransformReward(rl.Bandit([1]), lambda reward: 7 * reward)):
        assert rl.QLearning(env, seed=seed).train(3).returns.tolist() == [7] * 3


def test_changed_spaces_never_reach_a_kernel(seed):
    env = rl.Bandit([0.5])
    agent = rl.QLearning(env, seed=seed)
    env.action_space = spaces.Discrete(1000)
    with pytest.raises(InputError, match="must have the spaces"):
        agent.train(1)
    with pytest.raises(InputError, match="action must be"):
        rl.QLearning(env, seed=seed).train(100)


def test_a_new_or_disturbed_environment_begins_a_new_episode(seed):
    def chain(reward):
        return rl.FiniteMDP([[[(1, (state + 1) % 4, reward, state == 3)]] for state in range(4)])

    agent = rl.TD(chain(1), alpha=1, seed=seed)
    agent.train(steps=2)
    agent.env.step(0)
    assert agent.train(4).returns.tolist() == [4] * 4
    agent.alpha, agent.env = 0, chain(0)
    assert agent.train(1, record=True).errors.tolist() == [-1] * 4


class Scripted(gymnasium.Env):
    """Gives the same answer to each step, which a test can spoil."""

    def __init__(self, observation_space, observation):
        self.observation_space, self.action_space = observation_space, spaces.Discrete(2, start=-5)
        self.observation, self.reward = observation, None

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        assert action in (-5, -4)
        return self.observation, float(action == -4) if self.reward is None else self.reward, False, False, {}


def test_discrete_spaces_may_start_anywhere(seed):
    env = Scripted(spaces.Discrete(3, start=10), 12)
    agent = rl.QLearning(env, policy=rl.EpsilonGreedy(1), alpha=1, gamma=0, seed=seed)
    history = agent.train(steps=100, record=True)
    assert (set(history.observations), set(history.actions)) == ({12}, {-5, -4})
    assert agent.values([10, 12]).tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("learner", [rl.Sarsa, rl.DeepQ, rl.PolicyGradient])
@pytest.mark.parametrize(
    ("what", "value", "message"),
    [
        ("reward", np.nan, "a reward of nan"),
        ("reward", -np.inf, "a reward of -inf"),
        ("reward", np.ones(2), "reward must be one number"),
        ("reward", "1", "reward must be one number"),
        ("observation", np.array([0, np.nan]), "observation that holds nan"),
        ("observation", np.zeros(3), r"shape \(2,\)"),
        ("observation", 0.5, r"shape \(2,\)"),
    ],
)
def test_a_bad_answer_stops_training_before_its_update(seed, learner, what, value, message):
    env = Scripted(spaces.Box(0, 1, (2,)), np.zeros(2))
    options = {"horizon": 1} if learner is rl.PolicyGradient else {}
    agent = learner(env, features=BUMPS, seed=seed, **options)
    agent.train(steps=20)
    before, good = learned(agent), getattr(env, what)
    setattr(env, what, value)
    with pytest.raises(InputError, match=message):
        agent.train(steps=5)
    assert learned(agent) == before
    setattr(env, what, good)
    agent.train(steps=50)
    assert np.isfinite(learned(agent)).all()


def test_a_huge_reward_stops_the_compiled_path_too(seed):
    agent = rl.QLearning(rl.Arena(step_reward=1e300), features=BUMPS, initial=3, seed=seed)
    with pytest.raises(InputError, match=r"a reward of 1e\+300"):
        agent.train(1)
    assert (agent.weights == 3).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rl.Sarsa("CartPole-v1"), "Gymnasium environment"),
        (lambda: rl.DeepQ(rl.Arena(headings=None)), "action space must be Discrete"),
        (lambda: rl.Sarsa(gymnasium.make("Blackjack-v1")), "observation space must be Discrete or a Box"),
        (lambda: rl.Sarsa(arena()), "need features"),
        (lambda: rl.Sarsa(slippery(), features=BUMPS), "Box of 2"),
        (lambda: rl.Sarsa(slippery(), features=np.ones((3, 2))), r"shape \(8, features\)"),
        (lambda: rl.Sarsa(slippery(), initial=np.ones(4)), "weights must have the shape"),
        (lambda: rl.Sarsa(slippery(), alpha=np.nan), "alpha"),
        (lambda: rl.Sarsa(slippery(), lam=2), "lam must be from 0 to 1"),
        (lambda: rl.Sarsa(slippery(), policy="greedy"), "policy must be"),
        (lambda: rl.Sarsa(slippery(), policy=rl.Optimistic(1), features=2 * np.eye(8)), "sum to 1"),
        (lambda: setattr(rl.Sarsa(slippery()), "gamma", -1), "gamma"),
        (lambda: setattr(rl.Sarsa(slippery()), "env", rl.CliffWalk()), "must have the spaces"),
        (lambda: rl.Sarsa(slippery()).values(8), "observations"),
        (lambda: rl.Sarsa(slippery()).train(), "episodes or of steps"),
        (lambda: rl.Sarsa(slippery()).train(1.5), "whole number"),
        (lambda: rl.Sarsa(Scripted(spaces.Discrete(2), 2)).train(1), r"must be in Discrete\(2\), not 2"),
        (lambda: rl.TD(rl.Baird()).train(1), "never ends"),
        (lambda: rl.TD(rl.Baird(), policy=[1, 0], target=[0, 1]), "never does"),
        (lambda: rl.DeepQ(slippery(), hidden=32), "hidden"),
        (lambda: rl.DeepQ(slippery(), batch=0), "batch"),
        (lambda: rl.Softmax(0), "temperature"),
    ],
)
def test_bad_arguments_name_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_ctrl_c_stops_long_training_at_a_whole_step(seed):
    agent, twin = make("q", seed), make("q", seed)
    agent.train(1)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        agent.train(steps=10**10)
    agent.train(steps=100)
    twin.train(steps=agent.steps)
    assert learned(agent) == learned(twin)


def test_a_warm_start_needs_no_numba_and_an_unwritable_cache_still_works(tmp_path):
    script = (
        "import sys, neurosim as ns; assert not {'numba', 'gymnasium'} & set(sys.modules);"
        "ns.rl.QLearning(ns.rl.CliffWalk()).train(5); print('numba' in sys.modules)"
    )
    rl.QLearning(rl.CliffWalk()).train(1)
    (tmp_path / "file").touch()
    for changes, compiles in [({}, "False"), ({"NEUROSIM_CACHE": str(tmp_path / "file/cache")}, "True")]:
        printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | changes, text=True)
        assert printed.strip() == compiles
