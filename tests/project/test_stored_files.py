"""What a release must keep. Add to the files in tests/stored; never change one."""

import csv
import hashlib
import importlib
import json
import re
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

from helpers import KLONDIKE, STORED, WINDMILL, json_lines
from solitaire_agents import evaluate, load_sb3_model, read_entry, train
from solitaire_agents.games import kit_for
from solitaire_env import parse_position, read_games
from solitaire_env.core.game import is_won
from solitaire_env.core.registry import find_ruleset
from solitaire_env.records import replay_record

SECOND, THIRD = STORED / "1.1", STORED / "1.2"


def stored_lines(*paths):
    return [line for path in paths for line in path.read_text().splitlines()]


def playthrough(game):
    """One line a move: the action, the reward, the mask, and a digest of the observation."""
    env = gym.make(game["env"], **game["rules"])
    observation, info = env.reset(options={"pack": game["pack"]})
    steps = [("-", observation, 0, False, False, info), *((action, *env.step(action)) for action in game["actions"])]
    return [
        f"{action} {reward:.4f} {int(ended)} {''.join(map(str, info['action_mask']))} "
        f"{hashlib.sha256(seen).hexdigest()[:8]}"
        for action, seen, reward, ended, _, info in steps
    ]


def test_the_envs_play_the_recorded_games_as_they_did():
    lines = [line for game in json_lines(STORED / "games-1.jsonl") for line in playthrough(game)]
    assert lines == (STORED / "playthroughs.txt").read_text().splitlines()


def test_known_deals_keep_their_cards():
    for deal, game in enumerate(json_lines(STORED / "games-1.jsonl"), 13):
        env = gym.make(game["env"], **game["rules"])
        env.reset(options={"deal": deal})
        assert env.unwrapped.pack == game["pack"]


def test_klondike_plays_the_recorded_games_as_it_did():
    games = [
        game for game in json_lines(SECOND / "games.jsonl") if (game["env"], game["agent"]) == (KLONDIKE, "expert-v0")
    ]
    assert [line for game in games for line in playthrough(game)] == stored_lines(SECOND / "playthroughs.txt")


@pytest.mark.parametrize(
    "line", stored_lines(*sorted(STORED.glob("*/observations.sha256"))), ids=lambda line: line[66:]
)
def test_every_observation_keeps_its_numbers(line):
    expected, env_id, name = line.split()
    games = [game for game in read_games(SECOND / "games.jsonl") if game.env == env_id]
    seen = [step.observation for game in games for step in game.transitions(observation=name)]
    assert hashlib.sha256(b"".join(seen)).hexdigest() == expected


POLICIES = sorted(
    {
        (path.relative_to(STORED).as_posix(), game["env"], game["agent"])
        for path in [STORED / "games-1.jsonl", *STORED.rglob("games.jsonl")]
        for game in json_lines(path)
        if not re.search("expert|value", game["agent"])  # Those search, and the search may improve.
    }
)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "env_id", "agent"), POLICIES)
def test_stored_policies_keep_their_moves(file, env_id, agent, tmp_path, monkeypatch):
    monkeypatch.chdir((STORED / file).parent)
    monkeypatch.syspath_prepend(THIRD / "models")
    monkeypatch.syspath_prepend(STORED / "1.4")
    monkeypatch.syspath_prepend(STORED / "1.5")
    monkeypatch.syspath_prepend(STORED / "1.6")
    for module in ("stored_parts", "stored_network", "stored_memory", "stored_hooks"):
        importlib.import_module(module)
    for number, game in enumerate(json_lines(STORED / file)):
        if (game["env"], game["agent"]) == (env_id, agent):
            again = tmp_path / str(number)
            evaluate(env_id, agent, [game["pack"]], rules=game["rules"], bound="none", save_games=again, trust=True)
            assert json_lines(again) == [game]


def metrics_rows(run):
    return list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))


def assert_rows_are_kept(stored, resumed):
    """The resumed run's file may have more columns."""
    before, after = metrics_rows(stored), metrics_rows(resumed)
    assert [{name: row[name] for name in before[0]} for row in after[: len(before)]] == before


def test_a_recurrent_zip_of_1_5_plays_and_trains_on(monkeypatch):
    monkeypatch.syspath_prepend(STORED / "1.5")
    importlib.import_module("stored_memory")
    run, model = STORED / "1.5/memory-run", STORED / "1.5/memory.zip"
    report = evaluate(WINDMILL, {"run": run, "zip": model}, 4, trust=True)
    assert report["run"].cards.tolist() == report["zip"].cards.tolist()
    ours = load_sb3_model(run)
    assert ours.load(model, ours.env).learn(1).num_timesteps > 0


@pytest.mark.parametrize("recipe", ["windmill-value", "klondike-value"])
def test_a_stored_value_run_resumes(recipe, tmp_path):
    stored = shutil.copytree(SECOND / f"{recipe}-run", tmp_path / "run")
    assert train(out=stored, resume=True, total_steps=5000).metrics["decisions"][-1] >= 5000
    assert_rows_are_kept(SECOND / f"{recipe}-run", stored)


@pytest.mark.parametrize(
    ("recipe", "folder"),
    [
        ("windmill-sparse-quick", "sparse-run"),
        ("klondike-moves-quick", "moves-run"),
        ("klondike-value-quick", "value-run"),
    ],
)
def test_a_stored_run_on_a_later_encoder_resumes(recipe, folder, tmp_path):
    stored = shutil.copytree(THIRD / folder, tmp_path / "run")
    assert train(recipe, stored, resume=True, total_steps=1024).metrics["decisions"][-1] >= 1024
    assert_rows_are_kept(THIRD / folder, stored)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "run"),
    [("1.3/interrupted-seeds", "seed-0"), ("1.4/cardnet-run", ""), ("1.5/memory-run", ""), ("1.6/hooks-run", "")],
)
def test_a_stored_run_resumes_from_its_folder_alone(folder, run, cli, seeds_in_turn, monkeypatch):
    monkeypatch.syspath_prepend(STORED / "1.5")
    monkeypatch.syspath_prepend(STORED / "1.6")
    shutil.copytree(STORED / folder, "run")
    assert cli("train --resume run --total-steps 1024 --module stored_memory --module stored_hooks").code == 0
    assert_rows_are_kept(STORED / folder / run, Path("run", run))
    assert metrics_rows(Path("run", run))[-1]["decisions"] == "1024"


def test_stored_games_from_positions_start_and_end_as_they_did():
    path = THIRD / "games-from-positions.jsonl"
    for record, line in zip(read_games(path), json_lines(path), strict=True):
        tables = replay_record(record)[2]
        assert tables[0].tobytes() == parse_position(line["position"]).tobytes()
        assert (len(tables), is_won(tables[-1])) == (1 + len(line["actions"]), line["won"])


@pytest.mark.parametrize(
    "file", ["1.2/entry.json", "1.3/entry.json", "1.4/entry.json", "1.5/entry.json", "1.6/entry.json"]
)
def test_a_stored_entry_opens_whole(file, tmp_path):
    read_entry(STORED / file).save(tmp_path / "again.json")
    stored, again = (json.loads(path.read_text()) for path in (STORED / file, tmp_path / "again.json"))
    assert {key: again[key] for key in stored} == stored | {"format": again["format"]}


def test_an_unfinished_benchmark_of_1_3_opens(tmp_path):
    unfinished = shutil.copy(STORED / "1.3/entry.json", tmp_path / "mine.json.unfinished")
    assert str(read_entry(unfinished)) == str(read_entry(STORED / "1.3/entry.json"))


def test_shipped_weights_never_change():
    for line in (STORED / "pretrained.sha256").read_text().splitlines():
        digest, name = line.split()
        env, _, file = name.partition(".")
        assert (
            hashlib.sha256((kit_for(find_ruleset(f"Solitaire/{env}")).pretrained / file).read_bytes()).hexdigest()
            == digest
        )


def test_a_stored_run_plays_loads_and_resumes(cli):
    shutil.copytree(STORED / "run-1", "run")
    stored = json.loads((STORED / "evaluation-1.json").read_text())
    for agent in ("run", load_sb3_model("run")):
        figures = evaluate(WINDMILL, {"run": agent}, 10).as_json()
        assert figures.keys() >= stored.keys()
        assert figures["agents"]["run"]["card_counts"] == stored["agents"]["run"]["card_counts"]
    assert cli(f"train {STORED}/config-1.toml --out run --resume --total-steps 1024").code == 0
    assert_rows_are_kept(STORED / "run-1", Path("run"))
    assert Path("run/checkpoints/000000000001024.safetensors").exists()
