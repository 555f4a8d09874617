"""Each compiled rule against naive code that replays its steps, and against exact solutions."""

import copy

import gymnasium
import numpy as np
import pytest
from scipy.special import log_softmax

from neurosim import SimulationError, rl
from neurosim.learn import Convolution

ALPHA, GAMMA = 0.05, 0.9


def random_task(rng, **options):
    transitions, rewards = rng.dirichlet(np.ones(6), (6, 3)), rng.normal(size=(6, 3, 6))
    return rl.FiniteMDP.from_arrays(transitions, rewards, terminal=[5], **options)


def task_and_features(kind, rng):
    """An environment whose episodes end in both ways, the argument `features`, and the same as a function."""
    if kind == "bumps":
        centres = rng.random((12, 2))

        def bumps(point):
            heights = np.exp(-np.sum((point - centres) ** 2, axis=1) / (2 * 0.3**2))
            return heights / heights.sum()

        return (
            rl.Arena(goal=(0.3, 0.3), speed=0.15, step_reward=-0.1, time_limit=7),
            rl.RadialBasis(centres, 0.3),
            bumps,
        )
    matrix = np.eye(6) if kind == "table" else rng.normal(0, 0.5, (6, 4)) * (rng.random((6, 4)) < 0.7)
    return random_task(rng, time_limit=7), None if kind == "table" else matrix, matrix.__getitem__


def steps_of(env, history):
    """Each step as (observation, action, reward, next observation, terminated, last of its episode)."""
    after = history.next_observations
    terminated = np.hypot(*(after - env.goal).T) <= env.goal_radius if isinstance(env, rl.Arena) else after == 5
    last = np.diff(history.episode, append=len(history.returns)) > 0
    return list(zip(history.observations, history.actions, history.rewards, after, terminated, last, strict=True))


@pytest.mark.parametrize("kind", ["table", "matrix", "bumps"])
@pytest.mark.parametrize(("lam", "replacing"), [(0, False), (0.8, False), (0.8, True)])
@pytest.mark.parametrize("learner", [rl.Sarsa, rl.QLearning])
def test_action_values_follow_the_textbook(seed, learner, kind, lam, replacing):
    env, features, phi = task_and_features(kind, rng := np.random.default_rng(seed))
    options = {"alpha": ALPHA, "gamma": GAMMA, "lam": lam, "replacing": replacing, "policy": rl.EpsilonGreedy(0.5)}
    agent = learner(env, features=features, seed=seed, **options)
    agent.weights = w = rng.normal(size=agent.weights.shape)
    history = agent.train(60, record=True)
    trace = np.zeros_like(w)
    for t, (before, action, reward, after, terminated, last) in enumerate(steps_of(env, history)):
        q, future = phi(before) @ w, GAMMA * phi(after) @ w * (not terminated)
        if learner is rl.QLearning:
            trace *= q[action] == q.max()
            errors = [reward + future.max() - q[action]]
        else:  # after a truncation, the next action is drawn but never taken
            errors = reward + (future if last else future[[history.actions[t + 1]]]) - q[action]
        error = min(errors, key=lambda each: abs(each - history.errors[t]))
        assert history.errors[t] == pytest.approx(error, abs=1e-9)
        old = trace[:, action]
        trace[:, action] = np.where(abs(phi(before)) > abs(old), phi(before), old) if replacing else old + phi(before)
        w = w + ALPHA * error * trace
        trace *= GAMMA * lam * (not last)
    assert agent.weights == pytest.approx(w, abs=1e-9)
    assert agent.values(before) == pytest.approx(phi(before) @ w, abs=1e-9)


@pytest.mark.parametrize("kind", ["table", "matrix"])
@pytest.mark.parametrize("lam", [0, 0.7])
def test_off_policy_td_follows_the_textbook(seed, kind, lam):
    env, features, phi = task_and_features(kind, rng := np.random.default_rng(seed))
    policy, target = rng.dirichlet([20] * 3, (2, 6))
    agent = rl.TD(env, features=features, policy=policy, target=target, alpha=ALPHA, gamma=GAMMA, lam=lam, seed=seed)
    history, w, trace, errors = agent.train(60, record=True), np.zeros(len(phi(0))), 0, []
    for before, action, reward, after, terminated, last in steps_of(env, history):
        errors.append(reward + GAMMA * phi(after) @ w * (not terminated) - phi(before) @ w)
        trace = target[before, action] / policy[before, action] * (trace + phi(before))
        w, trace = w + ALPHA * errors[-1] * trace, trace * GAMMA * lam * (not last)
    assert history.errors == pytest.approx(errors, abs=1e-9)
    assert agent.weights == pytest.approx(w, abs=1e-9)


def test_values_converge_to_the_exact_solutions(seed):
    env = random_task(np.random.default_rng(seed), time_limit=3, start=[0.2] * 5 + [0])
    options = {"alpha": 2e-4, "gamma": GAMMA, "lam": 0.5, "seed": seed}
    for agent, exact in [
        (rl.TD(env, policy=[0.2, 0.3, 0.5], **options), rl.policy_values(env, [0.2, 0.3, 0.5], GAMMA).v),
        (rl.QLearning(env, policy=rl.EpsilonGreedy(1), **options), rl.optimal_values(env, GAMMA).q),
        (rl.Sarsa(env, policy=rl.EpsilonGreedy(0.6), **options), rl.optimal_values(env, GAMMA, epsilon=0.6).q),
    ]:
        agent.train(steps=4 * 10**6)
        assert agent.weights == pytest.approx(exact, abs=0.12)


@pytest.mark.parametrize("learner", [rl.TD, rl.Sarsa, rl.QLearning, rl.DeepQ, rl.PolicyGradient])
@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_only_a_truncated_episode_bootstraps(seed, learner, terminated, value):
    agent = learner(rl.FiniteMDP([[[(1, 0, 1, terminated)]]], time_limit=1), gamma=0.5, seed=seed)
    agent.train(3000)
    assert agent.values(0) == pytest.approx(value, abs=0.1)


def outputs(layers, x):
    for weights, biases in layers[:-1]:
        x = np.maximum(x @ weights + biases, 0)
    return x @ layers[-1][0] + layers[-1][1]


def flat(layers):
    return np.concatenate([array.ravel() for layer in layers for array in layer])


def numerical_gradient(function, layers):
    slopes = []
    for array in [array for layer in layers for array in layer]:
        for index in np.ndindex(array.shape):
            kept, sides = array[index], []
            for array[index] in (kept + 1e-7, kept - 1e-7):
                sides.append(function(layers))
            array[index] = kept
            slopes.append((sides[0] - sides[1]) / 2e-7)
    return np.array(slopes)


def randomise(network, rng):
    for weights, biases in network.layers:
        weights[:], biases[:] = rng.normal(0, 0.5, weights.shape), rng.normal(0, 0.5, biases.shape)
    return copy.deepcopy(network.layers)


def test_deep_q_takes_adam_s_steps_on_the_huber_loss_against_a_frozen_target(seed):
    env = random_task(rng := np.random.default_rng(seed), time_limit=3)
    agent = rl.DeepQ(env, hidden=(18, 3), alpha=0.01, gamma=GAMMA, replay=1, target_every=3, seed=seed)
    randomise(agent.network, rng)
    mean = square = 0
    for t in range(8):
        layers, step = copy.deepcopy(agent.network.layers), agent.train(steps=1, record=True)
        if t % 3 == 0:
            frozen = copy.deepcopy(layers)
        ((before, action, reward, after, terminated, _),) = steps_of(env, step)
        x = np.eye(6)[before]
        error = reward + GAMMA * outputs(frozen, np.eye(6)[after]).max() * (not terminated) - outputs(layers, x)[action]
        slopes = numerical_gradient(lambda each, x=x, action=action: outputs(each, x)[action], layers)
        gradient = flat(agent.network.gradient)
        assert step.errors[0] == pytest.approx(error)
        assert gradient == pytest.approx(np.clip(error, -1, 1) * slopes, abs=1e-6)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        change = 0.01 * mean / (1 - 0.9 ** (t + 1)) / (np.sqrt(square / (1 - 0.999 ** (t + 1))) + 1e-8)
        assert flat(agent.network.layers) == pytest.approx(flat(layers) + change)


@pytest.mark.parametrize("batch", [5, 70])
def test_deep_q_averages_the_gradient_over_a_batch_of_any_size(seed, batch):
    agent = rl.DeepQ(rl.FiniteMDP([[[(1, 0, 0.5, True)]]]), hidden=(4,), alpha=0, batch=batch, seed=seed)
    agent.train(steps=100)
    assert agent.network.gradient[-1][1] == pytest.approx([0.5])


class Glimpse(gymnasium.Env):
    """One pixel of an image is lit, and the action must name its sign."""

    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (4, 5), float), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, image = self.np_random.integers(2), np.zeros((4, 5))
        image.flat[self.np_random.integers(20)] = 2 * self.sign - 1
        return image, {}

    def step(self, action):
        return np.zeros((4, 5)), float(action == self.sign), True, False, {}


def test_deep_q_takes_the_layers_of_the_read_outs(seed):
    agent = rl.DeepQ(Glimpse(), hidden=[Convolution(16, pool=5)], policy=rl.EpsilonGreedy(1), alpha=0.01, seed=seed)
    agent.train(500)
    assert agent.network.layers[0][0].shape == (9, 16)
    assert agent.evaluate(100, greedy=True).returns.mean() == 1


def test_replay_draws_evenly_from_the_latest_steps(seed):
    chain = rl.FiniteMDP([[[(1, (state + 1) % 9, 1, False)]] for state in range(9)])
    agent = rl.DeepQ(chain, hidden=(), alpha=0, replay=4, seed=seed)
    agent.train(steps=9)
    shares = np.zeros(9)
    for step in range(900):
        agent.train(steps=1)
        shares += np.roll(agent.network.gradient[0][0][:, 0], -1 - step) / 900
    assert shares == pytest.approx([0] * 5 + [0.25] * 4, abs=0.05)


def test_the_policy_gradient_covers_all_of_a_long_episode(seed):
    env = rl.FiniteMDP([[[(1, 0, 1, False)]] * 2], time_limit=75)
    agent = rl.PolicyGradient(env, gamma=GAMMA, seed=seed)
    actions, returns = agent.train(1, record=True).actions, np.cumsum(GAMMA ** np.arange(75))[::-1]
    assert agent.actor.gradient[0][1] == pytest.approx(returns @ (np.eye(2)[actions] - 0.5))
    assert agent.critic.gradient[0][1] == pytest.approx([returns.sum()])


@pytest.mark.parametrize("baseline", [False, True])
def test_the_policy_gradient_is_that_of_the_weighted_log_likelihood(seed, baseline):
    env = random_task(rng := np.random.default_rng(seed), time_limit=4)
    agent = rl.PolicyGradient(env, hidden=(5,), gamma=GAMMA, baseline=baseline, seed=seed)
    for _ in range(4):
        actor, critic = randomise(agent.actor, rng), randomise(agent.critic, rng)
        episode = agent.train(1, record=True)
        x, last = np.eye(6)[episode.observations], episode.next_observations[-1]
        rewards = np.append(episode.rewards, outputs(critic, np.eye(6)[last]) * (last != 5))
        returns = np.array([rewards[t:] @ GAMMA ** np.arange(len(rewards) - t) for t in range(len(x))])
        weights = (returns - baseline * outputs(critic, x)[:, 0])[:, None] * np.eye(3)[episode.actions]
        up = numerical_gradient(lambda net, x=x, w=weights: np.sum(w * log_softmax(outputs(net, x), axis=1)), actor)
        down = numerical_gradient(lambda net, x=x, g=returns: np.sum((g - outputs(net, x)[:, 0]) ** 2) / 2, critic)
        assert flat(agent.actor.gradient) == pytest.approx(up, abs=1e-5)
        assert flat(agent.critic.gradient) == pytest.approx(-down, abs=1e-5)


def test_an_optimist_tries_every_arm_first(seed):
    agent = rl.QLearning(rl.Bandit([0.9] * 7), policy=rl.Optimistic(5), seed=seed)
    assert sorted(agent.train(7, record=True).actions) == list(range(7))


@pytest.mark.parametrize("lam", [0, 0.3])
def test_divergence_is_reported_and_leaves_finite_weights(seed, lam):
    env, options = rl.Baird(), {"policy": [6 / 7, 1 / 7], "target": [0, 1], "initial": 1, "gamma": 0.99, "lam": lam}
    agent, twin = (rl.TD(env, features=env.features, seed=seed, **options) for _ in range(2))
    with pytest.raises(SimulationError, match=r"TD diverged.*alpha"):
        agent.train(steps=10**7)
    twin.train(steps=agent.steps)
    assert np.isfinite(agent.weights).all()
    assert (agent.weights == twin.weights).all()


@pytest.mark.parametrize(
    ("learner", "name"), [(rl.DeepQ, "network"), (rl.PolicyGradient, "actor"), (rl.PolicyGradient, "critic")]
)
def test_a_network_that_overflows_is_reported_and_left_alone(seed, learner, name):
    agent = learner(rl.CliffWalk(time_limit=5), hidden=(4,), seed=seed)
    for weights, _ in getattr(agent, name).layers:
        weights[:] = 1e200
    before = flat(getattr(agent, name).layers)
    with pytest.raises(SimulationError, match="diverged"):
        agent.train(1)
    assert (flat(getattr(agent, name).layers) == before).all()
