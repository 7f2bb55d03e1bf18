"""What a release must keep. Add to the files in tests/stored; never change one."""

import hashlib
import importlib
import inspect
import json
import re
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

import solitaire_agents
import solitaire_env
from helpers import KLONDIKE, ROOT, STORED, WINDMILL, json_lines
from solitaire_agents import evaluate, load_sb3_model, read_entry, train
from solitaire_agents import toolkit as agents_toolkit
from solitaire_agents.games import kit_for
from solitaire_env import parse_position, read_games, toolkit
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


def test_known_deals_keep_their_cards_and_versioned_agents_their_moves(tmp_path):
    for deal, game in enumerate(json_lines(STORED / "games-1.jsonl"), 13):
        evaluate(game["env"], game["agent"], [deal], rules=game["rules"], save_games=tmp_path / str(deal))
        assert json_lines(tmp_path / str(deal)) == [game]


def test_klondike_plays_the_recorded_games_as_it_did():
    games = [
        game for game in json_lines(SECOND / "games.jsonl") if (game["env"], game["agent"]) == (KLONDIKE, "expert-v0")
    ]
    assert [line for game in games for line in playthrough(game)] == stored_lines(SECOND / "playthroughs.txt")


@pytest.mark.parametrize("line", stored_lines(SECOND / "observations.sha256"), ids=lambda line: line[66:])
def test_every_observation_keeps_its_numbers(line):
    expected, env_id, name = line.split()
    games = [game for game in read_games(SECOND / "games.jsonl") if game.env == env_id]
    seen = [step.observation for game in games for step in game.transitions(observation=name)]
    assert hashlib.sha256(b"".join(seen)).hexdigest() == expected


@pytest.mark.parametrize(
    ("release", "env_id", "agent"),
    sorted(
        {
            (path.parent.relative_to(STORED).as_posix(), game["env"], game["agent"])
            for path in STORED.rglob("games.jsonl")
            for game in json_lines(path)
        }
    ),
)
def test_shipped_agents_and_stored_runs_keep_their_moves(release, env_id, agent, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED / release)
    monkeypatch.syspath_prepend(THIRD / "models")
    importlib.import_module("stored_parts")
    for number, game in enumerate(json_lines(Path("games.jsonl"))):
        if (game["env"], game["agent"]) == (env_id, agent):
            again = tmp_path / str(number)
            evaluate(env_id, agent, [game["pack"]], rules=game["rules"], bound="none", save_games=again, trust=True)
            assert json_lines(again) == [game]


@pytest.mark.parametrize("recipe", ["windmill-value", "klondike-value"])
def test_a_stored_value_run_resumes(recipe, tmp_path):
    stored = shutil.copytree(SECOND / f"{recipe}-run", tmp_path / "run")
    before = (stored / "metrics.csv").read_text()
    assert train(recipe, stored, resume=True, total_steps=5000).metrics["decisions"][-1] >= 5000
    assert (stored / "metrics.csv").read_text().startswith(before)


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
    before = (stored / "metrics.csv").read_text()
    assert train(recipe, stored, resume=True, total_steps=1024).metrics["decisions"][-1] >= 1024
    assert (stored / "metrics.csv").read_text().startswith(before)


def test_stored_games_from_positions_start_and_end_as_they_did():
    path = THIRD / "games-from-positions.jsonl"
    for record, line in zip(read_games(path), json_lines(path), strict=True):
        tables = replay_record(record)[2]
        assert tables[0].tobytes() == parse_position(line["position"]).tobytes()
        assert (len(tables), is_won(tables[-1])) == (1 + len(line["actions"]), line["won"])


def test_a_stored_entry_opens_whole(tmp_path):
    entry = read_entry(THIRD / "entry.json")
    assert (entry.track, entry.seeds, entry.won.shape) == ("klondike-features-4M", [0, 1], (2, 100))
    entry.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads((THIRD / "entry.json").read_text())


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
    assert Path("run/metrics.csv").read_text().startswith((STORED / "run-1/metrics.csv").read_text())
    assert Path("run/checkpoints/000000000001024.safetensors").exists()


def public_names():
    def entry(name, value):
        if inspect.isfunction(value):
            parameters = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
            return re.sub(r" at 0x\w+", "", f"{name}{inspect.Signature(parameters)}")
        return name

    for package in (solitaire_env, solitaire_agents, toolkit, agents_toolkit):
        for name in package.__all__:
            value = getattr(package, name)
            yield entry(f"{package.__name__}.{name}", value)
            members = vars(value) | getattr(value, "__annotations__", {}) if inspect.isclass(value) else {}
            for member in sorted(member for member in members if not member.startswith("_")):
                yield entry(f"{package.__name__}.{name}.{member}", getattr(value, member, None))


def test_the_public_names_are_the_listed_ones():
    assert list(public_names()) == (STORED / "public-names.txt").read_text().splitlines()


def test_every_call_that_a_release_took_is_still_taken():
    now = list(public_names())
    for released in stored_lines(STORED / "public-names-1.txt", *STORED.glob("*/public-names.txt")):
        named, rest = re.fullmatch(r"(.*?)((?:, \*\*\w+)?\)?)", released).groups()
        with_more_defaults = re.escape(named) + r"(, \w+=[^,]+)*" + re.escape(rest)
        assert any(re.fullmatch(with_more_defaults, entry) for entry in now), released


def test_the_released_recipes_are_as_they_were():
    for line in stored_lines(*STORED.rglob("recipes.sha256")):
        digest, name = line.split()
        assert hashlib.sha256((ROOT / "configs" / name).read_bytes()).hexdigest() == digest


@pytest.mark.parametrize("line", stored_lines(*sorted(STORED.rglob("flags.txt"))))
def test_the_commands_keep_their_flags(cli, line):
    command, *flags = line.split()
    assert set(cli(f"{command} --help").out.split()) >= set(flags)
