"""The "table" observation. test_every_observation.py also checks it, for example against reshuffled hidden cards."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import EVERY_GAME, STORED, WINDMILL, play
from solitaire_env import InputError


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_it_holds_the_bytes_of_the_table(env_id):
    env = gym.make(env_id, observation="table")
    for observation, _ in play(env, 0):
        assert observation.tolist() == list(env.unwrapped.table.tobytes())


def test_the_padding_between_a_tables_fields_is_never_shown():
    env = gym.make(WINDMILL, observation="table")
    clean, _ = env.reset(seed=0)
    table = env.unwrapped.table
    dirty = np.full(table.itemsize, 77, np.uint8).view(table.dtype)
    for name in table.dtype.names:
        dirty[name] = table[name]
    assert dirty.tobytes() != table.tobytes()
    assert np.array_equal(env.reset(options={"position": dirty[0]})[0], clean)


def test_a_game_cannot_give_the_name_to_another_observation(own_game):
    own = 'OTHER_OBSERVATIONS = {"table": None}\nregister_game(__name__)'
    game = own_game({"register_game(__name__)": own})
    with pytest.raises(InputError, match=r"OTHER_OBSERVATIONS.*rename"):
        gym.make(game.ENV_ID)


@pytest.mark.slow
def test_a_stored_sparse_model_plays_a_gymnasium_env():
    from sb3_contrib import MaskablePPO

    from solitaire_agents import make_sb3_vec_env

    model = MaskablePPO.load(STORED / "1.2" / "models" / "sparse.zip", device="cpu")
    env = gym.make(WINDMILL, observation="table", on_illegal="raise")
    assert model.observation_space == env.observation_space
    assert model.observation_space == make_sb3_vec_env(WINDMILL, 1, observation="table").observation_space
    (observation, info), terminated = env.reset(seed=0), False
    while not terminated:
        action, _ = model.predict(observation, action_masks=info["action_mask"], deterministic=True)
        observation, _, terminated, _, info = env.step(action)
    assert env.unwrapped.table["moves"] > 0
