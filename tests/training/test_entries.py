"""The benchmark's entries: their files, merging and comparing them, and the leaderboard."""

import csv
import dataclasses
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from helpers import KLONDIKE, ROOT, STORED, greedy
from solitaire_agents import benchmark, evaluate, merge_entries, read_entry
from solitaire_agents.benchmarking.entry import SHIPPED, shipped_entries
from solitaire_agents.benchmarking.entry_file import entry_text
from solitaire_agents.benchmarking.leaderboard import Leaderboard
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_env import InputError

TRACK = "klondike-cards-4M"
QUICK = {"seeds": [0], "test_deals": 50}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


def plays_greedily(trial):
    return greedy


def with_runs(entry, *runs):
    return dataclasses.replace(entry, runs=list(runs))


def one_seed_each(entry):
    return [with_runs(entry, run) for run in entry.runs]


def table_of(cli, *files):
    assert cli(f"leaderboard {TRACK} {' '.join(files)} --table table.csv").code == 0
    return {row["entry"]: row for row in csv.DictReader(Path("table.csv").read_text().splitlines())}


def test_an_entry_keeps_how_it_was_made():
    said = {"engineered": True, "hyperparameters": {"layers": [1, 2]}, "code": "https://example.org/a_b"}
    benchmark(TRACK, plays_greedily, out="mine.json", **said, **QUICK)
    assert {key: getattr(read_entry("mine.json"), key) for key in said} == said
    assert json.loads(Path("mine.json").read_text())["format"] == 3


def test_the_command_says_so_too(cli):
    Path("entrant.py").write_text("def learn(trial):\n    return lambda observations, masks: masks.argmax(axis=1)")
    line = f"benchmark {TRACK} entrant:learn --seeds 0 --test-deals 5 --split validation --code here"
    for file, flag in enumerate(["--raw", "--engineered", ""]):
        assert cli(f"{line} --out {file} {flag}").code == 0
    entries = [read_entry(str(file)) for file in range(3)]
    assert [entry.engineered for entry in entries] == [False, True, None]
    assert (entries[0].split, entries[0].code) == ("validation", "here")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"split": "train"}, "the split cannot be"),
        ({"hyperparameters": {"rate": np.exp}}, "what JSON can hold"),
        ({"hyperparameters": float("nan")}, "what JSON can hold"),
        ({"engineered": "no"}, "engineered cannot be"),
        ({"code": 3}, "code must be text"),
        ({"steps": 4_000_001}, "steps must be"),
        ({"resume": True}, "needs the `out`"),
    ],
)
def test_bad_words_are_refused_before_any_training(bad, cause):
    with pytest.raises(InputError, match=cause):
        benchmark(TRACK, lambda trial: pytest.fail("it trained"), **bad, **QUICK)


def test_a_try_plays_validation_deals_and_stands_only_beside_other_tries(cli):
    tried = benchmark(TRACK, plays_greedily, "try", split="validation", out="try.json", seeds=[0], test_deals=300)
    assert tried.won.tolist() == [evaluate(KLONDIKE, "greedy", 300, "validation")["greedy"].won.tolist()]
    assert not dataclasses.replace(read_entry("our PPO", TRACK), split="validation").is_official
    rows = table_of(cli, "try.json")
    assert list(rows) == ["try", "heuristic"]
    heuristic = evaluate(KLONDIKE, "heuristic", 300, "validation")["heuristic"]
    assert float(rows["heuristic"]["win_rate"]) == heuristic.win_rate

    assert "The shipped entries played test deals" in cli(f"leaderboard {TRACK} try.json").out
    labels = [text.get_text() for text in Leaderboard(TRACK, ["try.json"]).plot().legends[0].texts]
    assert "card networks: mean and range of 5 runs" in labels

    tested = benchmark(TRACK, plays_greedily, out="test.json", **QUICK)
    assert "cannot be compared" in cli(f"leaderboard {TRACK} try.json test.json").err
    with pytest.raises(InputError, match="played different deals"):
        tried.compare(tested)


def test_seeds_that_were_run_apart_merge_into_an_official_entry():
    whole = read_entry("our PPO", track=TRACK)
    parts = one_seed_each(whole)
    assert not merge_entries(parts[:4]).is_official
    merged = merge_entries(reversed(parts))
    assert (merged.is_official, entry_text(merged)) == (True, entry_text(whole))


def save_each_seed(entry):
    files = [f"{entry.name}-{seed}.json" for seed in entry.seeds]
    for file, seed_entry in zip(files, one_seed_each(entry), strict=True):
        seed_entry.save(file)
    return files


def lstm_entry():
    return dataclasses.replace(read_entry("stock MaskablePPO", TRACK), name="LSTM")


def test_the_merge_command_joins_seed_files_and_writes_nothing_if_they_overlap(cli):
    files = " ".join(save_each_seed(lstm_entry()))
    assert "overlap" in cli(f"merge {files} LSTM-0.json --out all.json").err
    assert cli(f"merge {files} --out all.json").code == 0
    assert Path("all.json").read_text() == entry_text(lstm_entry())


def test_the_leaderboard_shows_seed_files_as_one_entry_even_beside_their_merged_file():
    files = save_each_seed(lstm_entry())
    lstm_entry().save("all.json")
    expected = Leaderboard(TRACK, ["all.json"]).as_table("csv")
    assert Leaderboard(TRACK, files).as_table("csv") == expected
    assert Leaderboard(TRACK, [*files, "all.json", files[0]]).as_table("csv") == expected


def test_the_leaderboard_keeps_apart_entries_that_only_share_a_name_and_says_why():
    first, second, third, *_ = one_seed_each(lstm_entry())
    first.save("first.json")
    dataclasses.replace(second, hyperparameters={"width": 3}).save("wider.json")
    with_runs(first, third.runs[0]._replace(seed=0)).save("again.json")
    text = str(Leaderboard(TRACK, ["first.json", "wider.json", "again.json"]))
    assert all(f"LSTM (from {file}.json)" in text for file in ("first", "wider", "again"))
    assert "first.json, again.json have the same name and settings" in text
    assert "overlap, with seed 0" in text


@pytest.mark.parametrize("split", ["test", "validation"])
def test_the_latex_table_and_the_plot_say_not_official_once(split):
    names = ["LSTM (rate=1.5)", "LSTM (rate=15)"]
    for file, (name, entry) in enumerate(zip(names, one_seed_each(lstm_entry()), strict=False)):
        short = with_runs(entry, entry.runs[0]._replace(won=entry.won[0, :100]))
        dataclasses.replace(short, name=name, split=split).save(str(file))
    board = Leaderboard(TRACK, ["0", "1"])
    latex, plot = board.as_table("tex"), board.plot()
    assert set(names) <= {line.partition("&")[0].strip() for line in latex.splitlines()}
    assert (latex.count("not official"), "--plot" in latex) == (1, False)
    assert {f"{name}*" for name in names} <= {text.get_text() for text in plot.legends[0].texts}
    assert plot.axes[0].get_title().endswith("(* not official)")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda entry: dataclasses.replace(entry, hyperparameters={}), "differ in hyperparameters"),
        (lambda entry: dataclasses.replace(entry, split="validation"), "differ in split"),
        (lambda entry: dataclasses.replace(entry, track="klondike-features-4M"), "differ in track"),
        (lambda entry: with_runs(entry, entry.runs[0]._replace(won=entry.won[0, :9])), "differ in deals"),
        (lambda entry: with_runs(entry, entry.runs[0]._replace(seed=0)), "overlap, with seed 0"),
        (lambda entry: dataclasses.replace(entry, budget=3_999_999), "differ in budget"),
        (
            lambda entry: dataclasses.replace(entry, versions=entry.versions | {"python": "3.12.7"}),
            "differ in versions",
        ),
        (lambda entry: "seed-1.json", "a list of entries"),
    ],
)
def test_unlike_or_overlapping_entries_do_not_merge(change, cause):
    first, second, *_ = one_seed_each(read_entry("our PPO", track=TRACK))
    with pytest.raises(InputError, match=cause):
        merge_entries([first, change(second)])


def test_entries_from_two_patches_of_python_merge_and_name_both():
    first, second, *_ = one_seed_each(read_entry("our PPO", track=TRACK))
    later = dataclasses.replace(second, versions=second.versions | {"python": "3.11.9"})
    assert merge_entries([first, later]).versions["python"] == "3.11.7, 3.11.9"


def test_entries_that_are_unnamed_merge_only_if_their_function_can_be_told_from_any_other():
    def merged(*entrants, name=None):
        for seed, learn in enumerate(entrants):
            Path(str(seed)).unlink(missing_ok=True)
            benchmark(TRACK, learn, name, seeds=[seed], test_deals=2, out=str(seed))
        return merge_entries(map(read_entry, "01")).seeds

    def local(trial):
        return greedy

    for learn in (lambda trial: greedy, partial(plays_greedily), local):
        with pytest.raises(InputError, match="they are unnamed"):
            merged(learn, learn)
    local.__name__ = plays_greedily.__name__
    with pytest.raises(InputError, match="differ in entrant"):
        merged(plays_greedily, local)
    assert merged(plays_greedily, plays_greedily) == merged(local, local, name="mine") == [0, 1]


def test_hyperparameters_may_be_numpys():
    given = {"rate": np.float32(0.5), "layers": np.array([1, 2]), "more": (np.int64(3), np.True_)}
    entry = benchmark(TRACK, plays_greedily, hyperparameters=given, **QUICK)
    assert entry.hyperparameters == {"rate": 0.5, "layers": [1, 2], "more": [3, True]}


def test_tries_with_different_numbers_of_deals_are_shown_on_those_that_they_share(cli):
    for name, policy, deals in (("a", greedy, 900), ("b", lambda seen, masks: masks.argmax(axis=1), 200)):
        benchmark(
            TRACK, lambda _, policy=policy: policy, name, split="validation", out=name, seeds=[0], test_deals=deals
        )
    assert "200 validation deals" in cli(f"leaderboard {TRACK} a b").out.splitlines()[0]
    first, *others = sorted(table_of(cli, "a", "b").values(), key=lambda row: row["entry"])
    assert float(first["win_rate"]) == read_entry("a").won[:, :200].mean()
    for row in others:
        assert float(row["difference"]) == pytest.approx(float(row["win_rate"]) - float(first["win_rate"]))


def test_only_an_entry_on_raw_cards_is_called_raw():
    assert " raw " in str(Leaderboard(TRACK, []))
    assert " raw " not in str(Leaderboard("klondike-features-4M", []))


def test_an_entry_gives_arrays_and_compares_across_the_tracks_of_its_game():
    cards, features = (read_entry("Our PPO", track=track) for track in (TRACK, "klondike-features-4M"))
    stored = json.loads((SHIPPED / TRACK / "ppo.json").read_text())["runs"]
    assert cards.cpu_seconds.tolist() == [run["cpu_seconds"] for run in stored]
    assert [curve.tolist() for curve in cards.curves] == [run["curve"] for run in stored]
    assert features.compare(cards).difference == pytest.approx(features.win_rate - cards.win_rate)
    with pytest.raises(InputError, match="played different deals"):
        cards.compare(read_entry("our PPO", track="windmill-cards-4M"))
    with pytest.raises(InputError, match=r"shipped entries: .*'our PPO'"):
        read_entry("nobody's", track=TRACK)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda entry: entry.update(win_rate=0.9), "win_rate is 0.9, but its results say"),
        (lambda entry: entry["runs"][2].update(won="ff" * 1250), "seed 2's win_rate is"),
        (lambda entry: entry["runs"][2].update(won="ff"), "not those of 10,000 deals"),
        (lambda entry: entry["runs"][0].update(steps=4_000_001), "steps must be"),
        (lambda entry: entry["runs"][0].update(seed=7), "is_official is true"),
        (lambda entry: entry.update(split="validation"), "is_official is true"),
        (lambda entry: [run.update(cpu_seconds=1e308) for run in entry["runs"]], "cpu_seconds must be"),
        (lambda entry: entry.update(track="windmill-cards-4M"), "an entry of the track windmill-cards-4M"),
        (lambda entry: entry.update(format=4), "newer"),
        (lambda entry: entry.pop("runs"), "lacks 'runs'"),
    ],
)
def test_a_spoiled_entry_is_refused_with_the_cause(spoil, message, cli):
    spoil(entry := json.loads((SHIPPED / TRACK / "ppo.json").read_text()))
    Path("mine.json").write_text(json.dumps(entry))
    assert message in cli(f"leaderboard {TRACK} mine.json").err


def test_the_leaderboard_compares_an_entry_with_our_ppo_deal_by_deal(cli):
    entry = benchmark(TRACK, plays_greedily, "=$mine$", out="mine.json", engineered=True, code="=link|x", **QUICK)
    Path("mine.json").write_bytes(b"\xef\xbb\xbf" + Path("mine.json").read_bytes().replace(b"\n", b"\r\n"))
    rows, ours = table_of(cli, "mine.json"), read_entry("our PPO", TRACK)
    *_, mine, heuristic, bound = rows.values()
    assert (mine["entry"], mine["seeds"], mine["deals"], mine["is_official"]) == ("'=$mine$", "1", "50", "False")
    assert (mine["inputs"], mine["code"], rows["our PPO"]["inputs"]) == ("engineered", "'=link|x", "raw")
    assert (heuristic["entry"], bound["entry"]) == ("heuristic", "bound")
    assert float(mine["difference"]) == pytest.approx(entry.win_rate - ours.won[:, :50].mean())
    assert float(rows["our PPO"]["worst_seed"]) == ours.won.mean(axis=1).min()
    assert r"=link\|x" in Leaderboard(TRACK, ["mine.json"]).as_table("md")


def test_an_entry_of_format_1_does_not_state_its_inputs(cli):
    assert "not stated" in cli(f"leaderboard klondike-features-4M {STORED}/1.2/entry.json").out


def test_a_users_entry_cannot_pass_for_ours(cli):
    dataclasses.replace(read_entry("stock MaskablePPO", TRACK), name="our PPO").save("mine.json")
    rows = table_of(cli, "mine.json")
    assert float(rows["our PPO"]["win_rate"]) == read_entry("our PPO", TRACK).win_rate
    assert float(rows["our PPO (from mine.json)"]["difference"]) < 0


def test_the_plot_shows_every_step_of_every_seed_and_the_whole_legend():
    entry = read_entry("our PPO", TRACK)
    first, *others = entry.runs
    uneven = with_runs(entry, first._replace(curve=first.curve[2:4]), *others)
    for file in range(6):
        dataclasses.replace(uneven, name=f"{file} " + "WIDE " * 39).save(str(file))
    plot = Leaderboard(TRACK, list(map(str, range(6)))).plot()
    plot.draw_without_rendering()
    ((axes,), (legend,)) = plot.axes, plot.legends
    assert all(max(line.get_xdata()) == entry.steps for line in axes.lines[:-1])
    assert all(plot.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
    assert axes.get_window_extent().height > 2.5 * plot.dpi


@pytest.mark.parametrize("track", TRACKS)
def test_the_shipped_entries_are_official_say_how_they_were_made_and_are_in_the_manual(track):
    entries, page = shipped_entries(TRACKS[track]), (ROOT / "docs/benchmark.md").read_text()
    assert len(entries) >= 2
    for entry in entries:
        assert entry.is_official
        assert f"{entry.win_rate:.2%}" in page
        assert (entry.engineered, bool(entry.hyperparameters), (ROOT / entry.code).exists()) == (False, True, True)
