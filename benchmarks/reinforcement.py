"""Time reinforcement learning beside Python loops that make the same updates, on one thread, and print the ratios.

The usual loop has a NumPy table and steps a Gymnasium environment. The tuned one is the fastest plain Python that we
could write: lists, `random`, and the transitions inlined, for tasks whose moves are certain. Each time is the best of
three whole calls, making the agent included, after one that fills the kernel cache.
"""

import random
import timeit
from functools import partial

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

import neurosim as ns

ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1


def usual_loop(env, steps):
    rng, q = np.random.default_rng(1), np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=1)
    for _ in range(steps):
        action = rng.integers(q.shape[1]) if rng.random() < EPSILON else q[state].argmax()
        after, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += ALPHA * (reward + (0 if terminated else GAMMA * q[after].max()) - q[state, action])
        state = env.reset()[0] if terminated or truncated else after


def tuned_loop(moves, start, steps):
    draw, actions = random.Random(1).random, len(moves[0])
    q, state = [[0.0] * actions for _ in moves], start
    for _ in range(steps):
        values = q[state]
        action = int(draw() * actions) if draw() < EPSILON else values.index(max(values))
        after, reward, terminated = moves[state][action]
        values[action] += ALPHA * ((reward if terminated else reward + GAMMA * max(q[after])) - values[action])
        state = start if terminated else after


def place_cell_loop(env, basis, lam, steps):
    rng, w = np.random.default_rng(1), np.zeros((env.action_space.n, len(basis.centres)))
    (xs, ys), sharpness, trace = basis.centres.T.copy(), -0.5 / basis.width[0] ** 2, np.zeros_like(w)

    def look(point):
        x = np.exp(sharpness * ((xs - point[0]) ** 2 + (ys - point[1]) ** 2))
        x /= x.sum()
        return x, rng.integers(len(w)) if rng.random() < EPSILON else (w @ x).argmax()

    x, action = look(env.reset(seed=1)[0])
    for _ in range(steps):
        point, reward, terminated, truncated, _ = env.step(action)
        next_x, next_action = look(point)
        trace[action] += x
        w += ALPHA * (reward + (0 if terminated else GAMMA * w[next_action] @ next_x) - w[action] @ x) * trace
        trace *= 0 if terminated or truncated else GAMMA * lam
        x, action = look(env.reset()[0]) if terminated or truncated else (next_x, next_action)


def train(learner, env, steps, **options):
    learner(env, gamma=GAMMA, seed=1, **options).train(steps=steps)


def per_step(call, steps):
    return min(timeit.repeat(partial(call, steps), number=1, repeat=4)[1:]) / steps * 1e6


def row(task, steps, ours, *peers):
    mine = per_step(ours, steps)
    theirs = [per_step(peer, min(steps, most)) for peer, most in zip(peers, (20_000, 300_000), strict=False)]
    cells = [f"{each:.3g} (**{each / mine:.3g}×**)" for each in theirs] + ["–"] * (2 - len(peers))
    print(f"| {task} | {steps:,} | {mine:.3g} | {' | '.join(cells)} |", flush=True)


def grid(side):
    return ns.rl.GridWorld(["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"], step_reward=-1)


def tables():
    cliff = ns.rl.CliffWalk()
    for name, env, steps in [
        *(("cliff walk", cliff, steps) for steps in (1000, 100_000, 10**7)),
        ("30 × 30 grid", grid(30), 10**7),
        ("300 × 300 grid", grid(300), 10**7),
    ]:
        moves = [[outcomes[0][1:] for outcomes in state.values()] for state in env.P.values()]
        peers = partial(usual_loop, env), partial(tuned_loop, moves, int(env.start.argmax()))
        row(f"Q-learning, {name}", steps, partial(train, ns.rl.QLearning, env), *peers)
    lake = gymnasium.make("FrozenLake-v1")
    row("Q-learning, Gymnasium's FrozenLake", 20_000, partial(train, ns.rl.QLearning, lake), partial(usual_loop, lake))


def functions():
    arena = ns.rl.Arena()
    for side in (5, 11, 50):
        basis = ns.rl.RadialBasis.grid(arena.observation_space, side)
        ours = partial(train, ns.rl.Sarsa, arena, features=basis, lam=0.9)
        row(f"SARSA(λ), {side**2} place cells", 20_000, ours, partial(place_cell_loop, arena, basis, 0.9))
    for units, steps in [(32, 5000), (256, 300)]:
        ours = partial(train, ns.rl.DeepQ, arena, hidden=(units, units))
        row(f"Deep Q, two layers of {units}, batches of 32", steps, ours)
    row(
        "Policy gradient, Gymnasium's CartPole",
        20_000,
        partial(train, ns.rl.PolicyGradient, gymnasium.make("CartPole-v1")),
    )


if __name__ == "__main__":
    print("| Task | Steps | neurosim, µs a step | Usual Python loop | Tuned Python loop |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        tables()
        functions()
