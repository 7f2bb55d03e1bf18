"""What `help(env.unwrapped)` shows."""

import inspect

import gymnasium as gym
import pytest

from helpers import KLONDIKE, SHIPPED_GAMES

pytestmark = pytest.mark.parametrize("make", [gym.make, gym.make_vec])


def test_every_argument_is_named_and_described(make):
    env = make(KLONDIKE).unwrapped
    names = inspect.signature(type(env)).parameters.keys() - {"rules"}
    assert names >= {"observation", "reward", "on_illegal", "skip_forced", "deals", "render_mode"}
    assert [name for name in names if f"- `{name}`: " not in env.__doc__] == []


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_the_docstring_gives_each_games_spaces_and_rule_options(make, env_id):
    (row,) = (line for line in make(env_id).unwrapped.__doc__.splitlines() if f"| `{env_id}`" in line)
    env = gym.make(env_id)
    rules = [f"{name}={value!r}".replace("'", '"') for name, value in env.unwrapped.rules.items()]
    facts = [str(env.action_space), str(env.observation_space).replace(", float32", ""), *rules]
    assert [fact for fact in facts if f"`{fact}`" not in row] == []


def test_a_spec_records_only_the_arguments_that_were_given(make):
    assert make(KLONDIKE, draw=1).spec.kwargs.keys() - {"num_envs", "vectorization_mode", "max_episode_steps"} == {
        "game",
        "draw",
    }
