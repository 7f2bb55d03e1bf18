import ast
import dataclasses
import re
from types import SimpleNamespace

import gymnasium as gym
import pytest

from docs import make_reference
from helpers import EAGLE_WING, KLONDIKE, ROOT, WINDMILL
from small_runs import SMALL
from solitaire_agents import train
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.td.learner import TDConfig
from solitaire_env.core.registry import GAMES

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]}
GAME_PAGES = pytest.mark.parametrize(
    ("page", "env_id"), [("eagle-wing.md", EAGLE_WING), ("windmill.md", WINDMILL), ("klondike.md", KLONDIKE)]
)


def text(page):
    return PAGES[page].read_text("utf-8")


def section(page, heading):
    return text(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def rows(page, heading):
    lines = [line for line in section(page, heading).splitlines() if line.startswith("|")][2:]
    return [[cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text(page)])
def test_the_python_snippets_run(page, tmp_path, monkeypatch, capsys, seeds_in_turn):
    monkeypatch.chdir(tmp_path)
    if page == "README.md":  # Its commands make this run.
        train("windmill-sparse-quick", "runs/first", **SMALL)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text(page), re.DOTALL)), {})
    assert capsys.readouterr().out


def test_the_optuna_recipe_prunes_a_poor_trial_whatever_its_steps():
    def pretend(recipe, learning_rate, on_metrics, **_):
        rate, steps = next(trials)
        for update in (1, 2):
            on_metrics({"decisions": steps * update, "validation_win_rate": rate})
        return SimpleNamespace(metrics={"validation_win_rate": [rate]})

    trials = iter([(0.5, 1000), (0.1, 1024)])
    (recipe,) = re.findall(r"```python\n(.*?)```", section("training.md", "Watching a run"), re.DOTALL)
    exec(recipe, names := {"train": pretend})
    assert [trial.state.name for trial in names["study"].trials] == ["COMPLETE", "PRUNED"]


def test_the_cleanrl_snippet_counts_every_step_of_every_episode(capsys):
    (snippet,) = re.findall(r"```python\n(.*?)```", section("how-to.md", "Start from a CleanRL script?"), re.DOTALL)
    exec(snippet.replace('"SameStep"', '"SameStep", "max_episode_steps": 7'), {})
    assert "RecordEpisodeStatistics" not in snippet  # It is wrong before Gymnasium 1.4.
    assert {line.split()[1] for line in capsys.readouterr().out.splitlines()} == {"7"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in re.sub("[',`?.]", "", path.read_text("utf-8").lower())


@GAME_PAGES
def test_the_observation_table_is_the_codes(page, env_id):
    env = gym.make(env_id).unwrapped
    parts = [[name, f"{part.start}:{part.stop}"] for name, part in env.observation_parts.items()]
    assert [row[:2] for row in rows(page, "Observation")] == parts


@GAME_PAGES
def test_a_games_page_opens_with_its_id_and_spaces(page, env_id):
    box, env = text(page).partition("\n## ")[0], gym.make(env_id)
    assert all(str(fact) in box for fact in (env_id, env.action_space, env.observation_space))
    for name in [*GAMES[env_id].OTHER_OBSERVATIONS, "table"]:
        assert re.search(rf'{gym.make(env_id, observation=name).observation_space.shape[0]}[ a-z]+`"{name}"`', box)


@pytest.mark.parametrize(("page", "env_id"), [("windmill.md", WINDMILL), ("klondike.md", KLONDIKE)])
def test_the_features_table_is_the_codes(page, env_id):
    standard, features = (gym.make(env_id, observation=name).unwrapped for name in ("standard", "features"))
    added = [[name, f"{part.start}:{part.stop}"] for name, part in features.observation_parts.items()]
    assert [row[:2] for row in rows(page, "The features observation")] == added[len(standard.observation_parts) :]


def test_each_of_klondikes_counts_has_a_row_of_its_own():
    counts = gym.make(KLONDIKE, observation="features").unwrapped.observation_parts["counts"]
    expected = [f"{index}:{index + 1}" for index in range(counts.start, counts.stop)]
    assert [row[0] for row in rows("klondike.md", "The counts in the features observation")] == expected


def test_the_tops_table_is_the_codes():
    parts = gym.make(WINDMILL, observation="tops").unwrapped.observation_parts
    expected = [[name, f"{part.start}:{part.stop}"] for name, part in parts.items()]
    assert [row[:2] for row in rows("windmill.md", "The tops observation")] == expected


@GAME_PAGES
def test_every_field_of_a_table_is_explained(page, env_id):
    listed = {name for on in ("environments.md", page) for row in rows(on, "The table") for name in row[0].split(", ")}
    assert listed - {"A rule option's name"} == {*GAMES[env_id].TABLE.names} - GAMES[env_id].OPTIONS.keys()


@GAME_PAGES
def test_the_action_table_is_the_codes(page, env_id):
    names, listed = GAMES[env_id].ACTIONS, []
    for numbers, words, _ in rows(page, "Actions"):
        ends = [int(number) for number in numbers.split(" to ")]
        assert words.split(" ... ") == [names[end] for end in ends]
        listed += range(ends[0], ends[-1] + 1)
    assert listed == list(range(len(names)))


@GAME_PAGES
def test_the_option_table_is_the_codes(page, env_id):
    documented = {
        name: (ast.literal_eval(default), ast.literal_eval(values.replace(" to ", ", ")))
        for name, default, values, _ in rows(page, "Options")
    }
    assert documented == {name: (default, (all[0], all[-1])) for name, (default, all) in GAMES[env_id].OPTIONS.items()}


def test_the_info_table_is_the_codes():
    assert [row[0] for row in rows("environments.md", "Info")] == list(gym.make(WINDMILL).reset()[1])


def test_the_config_tables_are_generated_from_the_code_and_explain_every_key():
    assert text("training.md") == make_reference.with_config_tables(text("training.md"))
    tables = [rows("training.md", heading) for heading in ("Config keys", "PPO's keys", "The value learner")]
    assert {row[0] for table in tables for row in table} == {
        *(key.name for key in dataclasses.fields(PPOConfig)),
        *(key.name for key in dataclasses.fields(TDConfig)),
    }
    assert all(row[2] for table in tables for row in table)


@pytest.mark.parametrize(("page", "example"), [("memory.md", "gru.py"), ("auxiliary-losses.md", "forecast.py")])
def test_a_page_shows_its_example_as_it_is(page, example):
    (shown,) = re.findall(r"(?s)```py\n(.*?)```", text(page))
    assert shown in (ROOT / "examples" / example).read_text("utf-8")


def test_make_train_is_the_readmes_training_command():
    (command,) = re.findall(r"(?m)^train:.*\n.*/(python .*)", (ROOT / "Makefile").read_text())
    assert text("README.md").count(command) == 2


def test_the_reference_is_the_codes_and_explains_every_argument_field_and_result():
    assert text("reference.md") == make_reference.reference()
    assert make_reference.UNDOCUMENTED not in text("reference.md")
