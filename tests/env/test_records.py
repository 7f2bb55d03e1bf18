import json

import gymnasium as gym
import numpy as np
import pytest

from helpers import STORED, json_lines
from solitaire_env import read_games
from solitaire_env.records import read_game

GAMES = STORED / "games-1.jsonl"


@pytest.mark.parametrize("options", [{}, {"skip_forced": True}, {"reward": "win", "observation": "cards"}])
def test_transitions_are_the_envs_steps(options):
    for record in read_games(GAMES):
        env = gym.make(record.env, **record.rules, **options)
        observation, info = env.reset(options={"pack": record.pack})
        for seen, mask, action, reward in record.transitions(**options):
            assert np.array_equal(seen, observation)
            assert np.array_equal(mask, info["action_mask"])
            observation, earned, _, _, info = env.step(action)
            assert earned == pytest.approx(reward)
        assert (info["is_success"], env.unwrapped.table["moves"]) == (record.won, len(record.actions))


def test_one_game_is_read_without_checking_those_before_it(tmp_path):
    (tmp_path / "g").write_text(f"not a game\n\n{GAMES.read_text()}")
    assert read_game(tmp_path / "g", 3) == list(read_games(GAMES))[1]
    with pytest.raises(ValueError, match="no game 99: it holds 5"):
        read_game(tmp_path / "g", 99)


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (tmp_path / "g").write_bytes(b"\xef\xbb\xbf" + GAMES.read_bytes().replace(b"\n", b" \r\n\r\n").rstrip())
    assert list(read_games(tmp_path / "g")) == list(read_games(GAMES))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [0, 1]}, r"move 2: action 1 \(park\) is illegal"),
        ({"actions": [0, 0, 99]}, "move 3: action 99 is outside"),
        ({"actions": [0.0]}, "move 1: 0.0 is not an action"),
        ({"actions": [0], "won": True}, "'won' is true"),
        ({"format": 3}, "format 3.*upgrade"),
        ({"format": 2}, "must be a string in a record of format 2"),
        ({"env": "antigravity:Game-v0"}, "unknown game"),
        ({"rules": {"refill": "never"}}, "refill cannot be 'never'"),
        ({"pack": None}, "'pack' is missing"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(tmp_path, change, message):
    good = json_lines(GAMES)[0]
    (tmp_path / "g").write_text(f"{json.dumps(good)}\n\n{json.dumps(good | change)}\n")
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        list(read_games(tmp_path / "g"))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"format": 1, "e', "not a game record"), (b"x" * 70_000, "limit"), ("{}".encode("utf-16"), "not UTF-8")],
    ids=["cut short", "long line", "UTF-16"],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "g").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        list(read_games(tmp_path / "g"))
