"""Environments, features, policies and exact solutions."""

import itertools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats
from scipy.special import softmax

from neurosim import InputError, rl

ENVIRONMENTS = {
    "arena": lambda: rl.Arena(obstacles=[(0.4, 0, 0.5, 0.6)], start=[(0.1, 0.1), (0.2, 0.9)]),
    "arena with velocities": lambda: rl.Arena(headings=None),
    "baird": rl.Baird,
    "baited": rl.BaitedChoice,
    "bernoulli": lambda: rl.Bandit([0.2, 0.4]),
    "normal": lambda: rl.Bandit([1, 3], sd=1),
    "cliff": rl.CliffWalk,
    "corridor": rl.AliasedCorridor,
    "grid": lambda: rl.GridWorld("S#G S.C", slip=0.2, time_limit=5),
    "arrays": lambda: rl.FiniteMDP.from_arrays(np.full((2, 2, 2), 0.5), np.eye(2), terminal=[1]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_environments_pass_gymnasium_s_checker_and_pickle(name):
    check_env(pickle.loads(pickle.dumps(ENVIRONMENTS[name]())))


def test_outcomes_follow_their_probabilities(seed):
    chances = np.array([0.1, 0, 0.5, 0.15, 0.25])
    env = rl.FiniteMDP([[[(p, k, k, False) for k, p in enumerate(chances)]]] * 5, start=chances[::-1], reward_sd=2)
    env.reset(seed=seed)
    starts = [env.reset()[0] for _ in range(5000)]
    states, rewards = np.transpose([env.step(0)[:2] for _ in range(5000)])
    assert np.bincount(starts) / 5000 == pytest.approx(chances[::-1], abs=0.04)
    assert np.bincount(states.astype(int)) / 5000 == pytest.approx(chances, abs=0.04)
    assert 1 not in states
    assert stats.kstest(rewards - states, stats.norm(0, 2).cdf).pvalue > 1e-6


def test_the_cliff_is_gymnasium_s():
    name = next(name for name in gymnasium.registry if name.startswith("CliffWalking-"))
    theirs, ours = gymnasium.make(name).unwrapped.P, rl.CliffWalk().P
    assert all(ours[state] == theirs[state] for state in range(37))


def test_a_bait_waits_until_it_is_taken(seed):
    env = rl.BaitedChoice((0.2, 0.1))
    env.reset(seed=seed)
    rewards = np.reshape([env.step(int(k % 4 == 3))[1] for k in range(20_000)], (-1, 4))
    assert rewards.mean(axis=0) == pytest.approx([1 - 0.8**2, 0.2, 0.2, 1 - 0.9**4], abs=0.04)


def test_the_swimmer_slides_along_walls_and_finds_a_moved_goal():
    env = rl.Arena(headings=None, speed=0.5, obstacles=[(0.3, 0, 0.31, 0.6)], wall_reward=-1, time_limit=5)
    env.reset()
    for velocity, place, reward in [
        ((30, 40), (0.3, 0.5), -1),  # shortened to 1, and stopped by the thin wall
        ((0, -1), (0.3, 0), 0),
        ((0.2, -0.2), (0.3, 0), -1),  # no gap between the obstacle and the arena's wall
        ((-0.2, 0.2), (0.2, 0.1), 0),
    ]:
        assert env.step(velocity) == (pytest.approx(place), reward, False, False, {})
    env.goal = (0.2, 0.4)
    assert env.step((0, 0.5))[1:4] == (1, True, False)
    env.reset()
    assert [env.step((0, 0))[3] for _ in range(5)] == [False] * 4 + [True]


def test_no_swim_ends_inside_an_obstacle(seed):
    boxes = np.array([(0.2, 0.2, 0.4, 0.7), (0.4, 0.5, 0.8, 0.7), (0.7, 0, 0.9, 0.3)])
    places = rl.TD(env := rl.Arena(obstacles=boxes, speed=0.15), features=rl.RadialBasis([[0, 0]], 1), seed=seed)
    places = places.train(steps=20_000, record=True).next_observations[:, None]
    assert not ((boxes[:, :2] < places) & (places < boxes[:, 2:])).all(axis=2).any()
    assert (places.min(), places.max()) == (0, env.size)


def test_radial_basis_functions_are_gaussian():
    space = gymnasium.spaces.Box(np.array([0.0, -2]), np.array([1.0, 2]), dtype=float)
    raw, point = rl.RadialBasis.grid(space, 3, overlap=1, normalize=False), np.array([0.3, 0.4])
    expected = [np.exp(-2 * (0.3 - x) ** 2 - (0.4 - y) ** 2 / 8) for x in (0, 0.5, 1) for y in (-2, 0, 2)]
    assert raw(point) == pytest.approx(expected)
    assert rl.RadialBasis.grid(space, 3)([point, point + 1e4]).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (rl.Greedy(), [0, 0.5, 0, 0.5]),
        (rl.EpsilonGreedy(0.4), [0.1, 0.4, 0.1, 0.4]),
        (rl.EpsilonGreedy(1), [0.25] * 4),
        (rl.Softmax(2), softmax([0, 1.5, 0.5, 1.5])),
    ],
    ids=repr,
)
def test_policies_choose_with_their_probabilities(seed, policy, expected):
    values = np.array([0, 3, 1, 3]) + 1e4
    agent = rl.Sarsa(rl.Bandit([0.5] * 4), policy=policy, initial=[values], seed=seed)
    assert policy.probabilities(values) == pytest.approx(expected)
    assert np.bincount(agent.evaluate(10**5, record=True).actions) / 1e5 == pytest.approx(expected, abs=0.01)


def test_exact_solutions_agree_with_trying_every_policy(seed):
    rng = np.random.default_rng(seed)
    transitions, rewards, states = rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3)), np.arange(4)
    env = rl.FiniteMDP.from_arrays(transitions, rewards)

    def values(policy):
        moves = np.einsum("sa,sat->st", policy, transitions)
        return np.linalg.solve(np.eye(4) - 0.9 * moves, np.sum(policy * rewards, axis=1))

    for epsilon in (0, 0.3):
        policies = [(1 - epsilon) * np.eye(3)[[*each]] + epsilon / 3 for each in itertools.product(range(3), repeat=4)]
        best = max(policies, key=lambda policy: values(policy).sum())
        solution = rl.optimal_values(env, 0.9, epsilon=epsilon)
        assert solution.v == pytest.approx(values(best))
        assert solution.q == pytest.approx(rewards + 0.9 * transitions @ values(best))
        assert solution.policy == pytest.approx(best)
    assert rl.policy_values(env, states % 3, 0.9).v == pytest.approx(values(np.eye(3)[states % 3]))


def test_exact_solutions_without_discount():
    assert rl.optimal_values(rl.CliffWalk()).v[36] == pytest.approx(-13)
    assert rl.policy_values(rl.AliasedCorridor(), [0.7, 0.3]).v[0] == pytest.approx(-2 * 1.7 / 0.21)
    assert rl.optimal_values(gymnasium.make("FrozenLake-v1")).v[0] == pytest.approx(14 / 17)
    absorbing = rl.FiniteMDP([[[(0.5, 0, 1, False), (0.5, 1, 1, False)]], [[(1, 1, 0, False)]]])
    assert rl.optimal_values(absorbing).v == pytest.approx([2, 0])


def started(env):
    env.reset()
    return env


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rl.FiniteMDP([[[(0.5, 0, 0, False)]]]), "state 0 and action 0 .* sum to 1"),
        (lambda: rl.FiniteMDP([[[(1, 1, 0, False)]]]), "next states"),
        (lambda: rl.FiniteMDP([[[(1, 0, np.nan, False)]]]), "rewards in P must be finite"),
        (lambda: rl.FiniteMDP([[(1, 0, 0)]]), "must list"),
        (lambda: rl.FiniteMDP.from_arrays(np.ones((1, 2, 1)), np.ones(3)), "rewards must have the shape"),
        (lambda: rl.Bandit([0.5, np.inf], sd=1), "means must be finite"),
        (lambda: rl.Bandit([2]), "from 0 to 1"),
        (lambda: rl.GridWorld("..G"), "at least one S"),
        (lambda: rl.Arena(goal=(2, 0)), "outside"),
        (lambda: rl.Arena(obstacles=[(0, 0, 0.2, 0.2)]), "start .* on an obstacle"),
        (lambda: rl.Arena(goal_reward=np.nan), "goal_reward"),
        (lambda: rl.Arena().step(0), "reset"),
        (lambda: started(rl.Arena()).step(8), "from 0 to 7"),
        (lambda: started(rl.CliffWalk()).step(-1), "from 0 to 3"),
        (lambda: started(rl.Arena(headings=None)).step(np.array([np.nan, 0])), "two finite numbers"),
        (lambda: started(rl.Arena(headings=None)).step(np.zeros((2, 1))), "two finite numbers"),
        (lambda: rl.RadialBasis.grid(gymnasium.make("CartPole-v1").observation_space, 3), "finite bounds"),
        (lambda: rl.optimal_values(rl.Arena()), "table of transitions"),
        (lambda: rl.optimal_values(gymnasium.wrappers.TransformReward(rl.CliffWalk(), abs)), "TransformReward"),
        (lambda: rl.policy_values(rl.AliasedCorridor(), [0.0, 1.0]), "never ends"),
        (lambda: rl.policy_values(rl.CliffWalk(), [0.5, 0.5]), "shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
