import copy
import csv
import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from helpers import KLONDIKE, ROOT, greedy
from solitaire_agents import Trial, benchmark, evaluate, load_agent, read_entry
from solitaire_agents.benchmarking.leaderboard import SHIPPED
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_agents.core.parts import fingerprint
from solitaire_env import InputError

TRACK = "klondike-cards-4M"
QUICK = {"seeds": [0], "test_deals": 50}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setitem(TRACKS, TRACK, TRACKS[TRACK]._replace(steps=40_000, validation_deals=20))


def lowest(observations, masks):
    assert observations.shape[1] == 424
    return masks.argmax(axis=1)


def two_policies(trial):
    envs = trial.make_vec(10, reward="win")
    envs.reset()
    yield lowest
    envs.step(np.zeros(10, int))
    yield greedy


def test_the_tracks_never_change():
    assert [tuple(track) for track in TRACKS.values()] == [
        (
            f"{game.lower()}-{observation}-4M",
            f"Solitaire/{game}-v0",
            observation,
            4_000_000,
            (0, 1, 2, 3, 4),
            10_000,
            1000,
        )
        for game in ("Windmill", "Klondike")
        for observation in ("features", "cards")
    ]


def test_each_policy_is_validated_and_the_last_is_tested_and_saved():
    entry = benchmark(TRACK, two_policies, "mine", **QUICK)
    assert entry.won.tolist() == [evaluate(KLONDIKE, "greedy", 50)["greedy"].won.tolist()]
    rates = evaluate(KLONDIKE, {"a": lowest, "b": greedy}, 1000, "validation", observation="cards")
    assert (entry._runs[0].curve, entry.steps, entry.is_official) == (
        [(0, rates["a"].win_rate), (10, rates["b"].win_rate)],
        10,
        False,
    )
    entry.save("mine.json")
    assert str(read_entry("mine.json")) == str(entry)
    assert benchmark(TRACK, lambda trial: greedy, **QUICK).win_rate == entry.win_rate
    assert [path.name for path in Path().iterdir()] == ["mine.json"]


def test_all_envs_draw_on_one_budget_and_a_step_past_it_is_refused():
    trial = Trial(TRACKS[TRACK]._replace(steps=9), 0, lambda _: None)
    env, envs, sb3 = trial.make(), trial.make_vec(2), trial.make_sb3_vec_env(3)
    assert env.reset()[0].shape == envs.reset()[0].shape[1:] == sb3.reset().shape[1:] == (424,)
    assert env.unwrapped.skip_forced
    for step in (lambda: env.unwrapped.step(0), lambda: copy.deepcopy(envs).step([0, 0]), lambda: sb3.step([0] * 3)):
        step()
    sb3.step([0] * 3)
    assert (trial.steps, trial.steps_left) == (9, 0)
    before = envs.tables
    for step in (lambda: env.step(0), lambda: envs.step([0, 0]), lambda: sb3.step([0] * 3)):
        with pytest.raises(InputError, match="allows 9 steps"):
            step()
    assert (envs.tables == before).all()


@pytest.mark.parametrize(
    ("cheat", "message"),
    [
        (lambda trial: trial.make(deals=[0]), "does not let you set deals"),
        (lambda trial: trial.make_vec(2, observation="features"), "does not let you set observation"),
        (lambda trial: trial.make_sb3_vec_env(2, draw=1), "does not let you set draw"),
        (lambda trial: trial.make().reset(options={"deal": 0}), "their own train deals"),
        (lambda trial: trial.make_vec(2).reset(options={"pack": []}), "their own train deals"),
        (lambda trial: ((envs := trial.make_sb3_vec_env(1)).set_options({"deal": 0}), envs.reset()), "own train deals"),
        (lambda trial: pickle.dumps(trial.make()), "another process"),
        (lambda trial: load_agent("heuristic", KLONDIKE), "may see no table"),
        (lambda trial: "expert", "may see no table"),
        (lambda trial: None, "must yield or return a policy"),
        ("klondike-moves-quick", "reads the table"),
        ("klondike-value-quick", "only PPO"),
        ("windmill-quick", "another game"),
    ],
)
def test_what_the_rules_forbid_is_refused(cheat, message):
    with pytest.raises(InputError, match=message):
        benchmark(TRACK, cheat, **QUICK)


def test_a_recipe_enters_with_the_tracks_observation_and_whole_updates(small_budget, cli):
    assert "not official" in cli(f"benchmark {TRACK} klondike-quick --seeds 0 --test-deals 20 --out a.json").out
    assert read_entry("a.json").steps == 2 * 2048 * 8


@pytest.mark.xdist_group("cluster")  # It starts processes of its own.
def test_an_interrupted_benchmark_keeps_the_seeds_that_it_finished(tmp_path):
    def learn(trial):
        with (tmp_path / "started").open("a") as log:
            print(trial.seed, file=log)
        if trial.seed == 1 and not (tmp_path / "mended").exists():
            raise ZeroDivisionError
        return lambda observations, masks: masks.argmax(axis=1)

    with pytest.raises(ZeroDivisionError, match=r"Seed 1 failed.*run the same benchmark again"):
        benchmark(TRACK, learn, seeds=[0, 1], test_deals=10)
    Path("mended").touch()
    with pytest.warns(UserWarning, match=r"seed\(s\) 0 are kept"):
        assert benchmark(TRACK, learn, seeds=[0, 1], test_deals=10).seeds == [0, 1]
    assert sorted(Path("started").read_text().split()) == ["0", "1", "1"]
    assert not Path("runs").exists()


def test_seeds_are_kept_only_for_an_entrant_that_has_not_changed():
    def with_rate(rate):
        return lambda trial: rate

    entrants = [
        with_rate(1),
        with_rate(2),
        lambda trial: 1e-3,
        lambda trial: 1e-4,
        partial(two_policies, 1),
        partial(lowest, 1),
    ]
    assert len(set(map(fingerprint, entrants))) == len(entrants)
    assert fingerprint(with_rate(1)) == fingerprint(entrants[0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda entry: entry.update(win_rate=0.9), "win_rate is 0.9, but its results say"),
        (lambda entry: entry["runs"][2].update(won="ff" * 1250), "seed 2's win_rate is"),
        (lambda entry: entry["runs"][2].update(won="ff"), "not those of 10,000 deals"),
        (lambda entry: entry["runs"][0].update(steps=4_000_001), "steps must be"),
        (lambda entry: entry["runs"][0].update(seed=7), "is_official is true"),
        (lambda entry: entry.update(track="windmill-cards-4M"), "an entry of the track windmill-cards-4M"),
        (lambda entry: entry.update(format=2), "newer"),
        (lambda entry: entry.pop("runs"), "lacks 'runs'"),
    ],
)
def test_a_spoiled_entry_is_refused_with_the_cause(spoil, message, cli):
    spoil(entry := json.loads((SHIPPED / TRACK / "ppo.json").read_text()))
    Path("mine.json").write_text(json.dumps(entry))
    assert message in cli(f"leaderboard {TRACK} mine.json").err


def test_the_leaderboard_compares_an_entry_with_our_ppo_deal_by_deal(cli):
    entry = benchmark(TRACK, two_policies, "=$mine$", out="mine.json", **QUICK)
    Path("mine.json").write_bytes(b"\xef\xbb\xbf" + Path("mine.json").read_bytes().replace(b"\n", b"\r\n"))
    done = cli(f"leaderboard {TRACK} mine.json --table table.csv --plot curves.png")
    rows = {row["entry"].split(" (")[0]: row for row in csv.DictReader(Path("table.csv").read_text().splitlines())}
    assert list(rows)[2:] == ["'=$mine$", "heuristic", "bound"]
    ours = read_entry(SHIPPED / TRACK / "ppo.json")
    assert float(rows["'=$mine$"]["difference"]) == pytest.approx(entry.win_rate - ours.won[:, :50].mean())
    assert entry.compare(ours).difference == float(rows["'=$mine$"]["difference"])
    assert float(rows["our PPO"]["worst_seed"]) == ours.won.mean(axis=1).min()
    assert (done.code, "not official" in done.out, Path("curves.png").exists()) == (0, True, True)


@pytest.mark.parametrize("track", TRACKS)
def test_the_shipped_entries_are_official_and_the_manual_shows_their_figures(track):
    entries, page = list(map(read_entry, (SHIPPED / track).iterdir())), (ROOT / "docs/benchmark.md").read_text()
    assert len(entries) == 2 + (track == "windmill-features-4M")
    assert all(entry.is_official and f"{100 * entry.win_rate:.2f}" in page for entry in entries)
