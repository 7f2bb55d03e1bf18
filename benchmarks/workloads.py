"""The workloads that speed.py times.

Each function does its set-up, and returns a function that runs the workload and returns the number of steps taken.
Random legal actions are recorded in advance and then replayed, so that the time to choose them is not measured.
"""

import gymnasium as gym
import numpy as np

from solitaire_env import SimulatorBatch
from solitaire_env.core.registry import find_ruleset


def random_legal(space, info, rng):
    if "action_mask" not in info:
        return rng.integers(2, size=space.shape)
    return (rng.random(info["action_mask"].shape) * info["action_mask"]).argmax(axis=-1)


def single(env_id, steps=10_000):
    env, rng, actions = gym.make(env_id), np.random.default_rng(0), []
    _, info = env.reset(seed=0)
    for _ in range(steps):
        actions.append(int(random_legal(env.action_space, info, rng)))
        _, _, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            _, info = env.reset()

    def run():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def batch(env_id, size, steps=400, **options):
    return replaying(gym.make_vec(env_id, size, **options), steps)


def replaying(envs, steps):
    rng, actions = np.random.default_rng(0), []
    _, info = envs.reset(seed=0)
    for _ in range(steps):
        actions.append(random_legal(envs.action_space, info, rng))
        info = envs.step(actions[-1])[-1]

    def run():
        envs.reset(seed=0)
        for row in actions:
            envs.step(row)
        return envs.num_envs * steps

    return run


def filling(env_id, size, steps=400):
    """Return a workload that only allocates and fills observation-sized arrays, as a limit on any env's speed."""
    shape = (size, find_ruleset(env_id).observer().size)

    def run():
        for _ in range(steps):
            np.empty(shape, np.float32).fill(1)
        return size * steps

    return run


def greedy_games(env_id, games=10_000):
    ruleset = find_ruleset(env_id)

    def run():
        decks = ruleset.numbered_decks(np.arange(games))
        tables = ruleset.play_out(ruleset.deal(decks), decks)
        return int(tables["moves"].sum())

    return run


def planning(env_id, size=1024, repeats=100):
    """Return a workload that expands positions from random episodes, and computes their children's observations."""
    envs, rng, tables = gym.make_vec(env_id, 16), np.random.default_rng(0), []
    _, info = envs.reset(seed=0)
    for _ in range(400):
        info = envs.step(random_legal(envs.action_space, info, rng))[-1]
        tables.extend(envs.tables)
    games = SimulatorBatch.sample(rng.choice(np.array(tables), size), rng)
    return lambda: sum(len(games.expand()[0].observations()) for _ in range(repeats))


def open_spiel(games=10):
    import pyspiel

    game, rng, histories = pyspiel.load_game("solitaire"), np.random.default_rng(0), []
    for _ in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(rng.choice(state.legal_actions()))
        histories.append(state.history())

    def run():
        decisions = 0
        for history in histories:
            state = game.new_initial_state()
            for action in history:
                if not state.is_chance_node():
                    state.observation_tensor()
                    state.legal_actions_mask()
                    decisions += 1
                state.apply_action(action)
        return decisions

    return run


def pgx_2048(size, steps=30):
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, rng = pgx.make("2048"), np.random.default_rng(0)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    keys = list(jax.random.split(jax.random.PRNGKey(0), (steps + 1, size)))
    state = first = jax.jit(jax.vmap(env.init))(keys.pop())
    actions = []
    for key in keys:
        actions.append(jax.numpy.array(random_legal(None, {"action_mask": np.array(state.legal_action_mask)}, rng)))
        state = step(state, actions[-1], key)

    def run():
        state = first
        for row, key in zip(actions, keys, strict=True):
            state = step(state, row, key)
        state.observation.block_until_ready()
        return size * steps

    return run
