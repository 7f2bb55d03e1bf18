import importlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import solitaire_env
from helpers import COMMAND, EAGLE_WING, ROOT, STORED, WINDMILL, json_lines, needs_posix, python
from solitaire_agents import evaluate


def test_evaluate_prints_the_reports_table_and_writes_its_files(cli):
    rules = {"corner_runs": True, "refill": "auto"}
    done = cli(
        "evaluate windmill --agents greedy mine=helpers:greedy --rules corner_runs=True refill=auto --deals 20 "
        "--split validation --start 3 --seed 1 --json out.json --save-games games.jsonl --plot plot.png "
        "--table table.md"
    )
    report = evaluate(
        WINDMILL, {"greedy": "greedy", "mine": "helpers:greedy"}, 20, "validation", 1, start=3, rules=rules
    )
    assert (done.code, done.out) == (0, f"{report}\n")
    figures = json.loads(Path("out.json").read_text())
    assert figures == report.as_json()
    assert (figures["format"], figures["version"], figures["rules"]) == (1, solitaire_env.__version__, rules)
    assert len(json_lines(Path("games.jsonl"))) == 40
    assert Path("table.md").read_text() == report.as_table("md")
    assert Image.open("plot.png").width > 1000


def test_a_name_stays_text_in_a_plot(cli):
    assert cli(r"evaluate eagle-wing --agents $\nonsense$<b>=greedy,random --deals 9 --plot plot.svg").code == 0
    assert "<b>" not in Path("plot.svg").read_text()


def test_solve_takes_a_deal_file(cli):
    Path("deals.txt").write_text("0\n13\n")
    done = cli("solve eagle-wing --deal-file deals.txt --json out.json --save-games games.jsonl")
    assert "1 won, 1 lost, 0 unknown" in done.out
    assert [game["verdict"] for game in json_lines(Path("games.jsonl"))] == ["lost", "won"]
    assert json.loads(Path("out.json").read_text())["won"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate spider --agents greedy", "eagle-wing, windmill"),
        ("evaluate nowhere:Game-v0 --agents greedy", "nowhere"),
        ("solve ./carpet.py:Game-v0", "not a module's name"),
        ("evaluate windmill --agents best", "random, greedy"),
        ("evaluate windmill --agents greedy greedy", "twice"),
        ("evaluate windmill --agents helpers:nothing", "nothing"),
        ("evaluate windmill --agents .", "the folder . holds no run"),
        ("evaluate windmill --agents greedy --rules runs=true", "'corner_runs', 'refill'"),
        ("evaluate windmill --agents greedy --rules refill", "KEY=VALUE"),
        ("evaluate eagle-wing --agents greedy --rules redeals=10", "redeals cannot be 10"),
        ("evaluate windmill --agents greedy --deals 0", "number of deals"),
        ("evaluate windmill --agents greedy --deals 100000001", "100,000,000"),
        ("evaluate windmill --agents greedy --seed -1", "seed"),
        ("evaluate windmill --agents greedy --deal-file missing.txt", "missing.txt"),
        ("evaluate windmill --agents greedy --json kept", "already exists"),
        ("evaluate windmill --agents greedy --json same --save-games same", "a file of its own"),
        ("evaluate windmill --agents greedy --plot plot.txt", "'png'"),
        ("evaluate windmill --agents greedy --table table.xlsx", "'csv'"),
        ("evaluate windmill --agents greedy --observation pixels", "'features', 'cards'"),
        ("review kept", "line 1"),
        ("solve windmill --save-games no/folder", "no folder"),
        ("solve windmill --budget 0", "budget"),
        ("play windmill --deal -1", "deal number"),
        ("watch windmill --agent greedy --gif kept", "already exists"),
        ("watch windmill --agent greedy --gif r.html", "end it with .gif"),
        ("advise kept", "must name its game"),
        ("solve klondike --deal pysol:ms32000 --rules draw=1", "another deal"),
        ("solve klondike --deal pysol:7", "does not say its draw"),
        ("evaluate klondike --agents greedy --deal pysol:7", "does not say its draw"),
        ("play klondike --deal pysol:7", "does not say its draw"),
        ("watch klondike --deal pysol:7", "does not say its draw"),
        ("benchmark spider-4M windmill-quick --out x.json", "windmill-features-4M"),
        ("replay kept", "line 1"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it_and_nothing_is_written(cli, line, cause):
    Path("kept").write_text("mine")
    code, out, err = cli(line)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kept": "mine"}


@pytest.mark.slow
def test_watch_shows_every_move_in_the_terminal_a_gif_or_a_window(cli):
    shown = cli("watch eagle-wing --agent greedy --deal 13").out
    assert "Won: 52 of 52" in shown
    assert cli("watch eagle-wing --agent greedy --deal 13 --gif game.gif").code == 0
    assert Image.open("game.gif").n_frames == shown.count("played by greedy")
    assert cli("watch eagle-wing --agent greedy --window --fps 100").code == 0


def test_replay_shows_a_saved_game_and_refuses_a_bad_one(cli):
    games = json_lines(STORED / "games-1.jsonl")
    assert f"Move {len(games[1]['actions'])}:" in cli(f"replay {STORED}/games-1.jsonl --game 2").out
    games[1]["actions"][0] = 1
    Path("bad").write_text("\n".join(map(json.dumps, games)))
    assert "line 2: move 1: action 1 (park) is illegal" in cli("replay bad").err


@pytest.mark.slow
def test_a_whole_game_through_play(cli):
    evaluate(EAGLE_WING, "greedy", [13], save_games="games")
    masks = [step.mask for step in next(solitaire_env.read_games("games")).transitions()]
    done = cli(
        "play eagle-wing --deal 13", "".join(str(mask.sum()) for mask in masks) + "ssru"
    )  # Greedy's is the last key.
    assert done.code == 0
    for words in ("from a wing to its foundation", "Won: 52 of 52", "could win this deal", "expert agent won it"):
        assert words in done.out
    assert f"Won after {len(masks)} moves" in done.out
    assert "51 of 52" in done.out.rpartition("Won: 52")[2]
    for name in ("deal-13.jsonl", "deal-13-2.jsonl"):
        assert json_lines(Path(name))[0]["actions"] == json_lines(Path("games"))[0]["actions"]


def test_a_hint_shows_the_chances_and_forced_moves_can_play_themselves(cli):
    screens = cli("play windmill --deal 4 --skip-forced", "h1u").out.split("Solitaire/Windmill-v0, deal 4")[1:]
    assert all(re.search(r"^2  ", screen, re.MULTILINE) for screen in screens)
    assert len(re.findall(r"\d\.\d% to win", screens[1])) >= 2
    assert screens[3].startswith(screens[0].partition("Thinking")[0].rstrip())


def test_klondike_fits_a_small_terminal_and_its_captions_name_a_card_once(cli):
    screens = cli("play klondike --deal 0 --rules draw=1", "h" + "1" * 14).out.split("Solitaire/Klondike-v0, deal 0")[
        1:-1
    ]
    assert max(len(screen.splitlines()) for screen in screens) <= 24
    assert max(len(line) for screen in screens for line in screen.splitlines() if not line.startswith("Hint")) <= 80
    assert "% to win" in screens[1]
    assert re.search(r"Move 1: card to column, \S+\n", screens[2])


def test_one_command_tells_whether_a_pysol_deal_can_be_won(cli):
    assert "1 won, 0 lost" in cli("solve klondike --deal pysol:24 --rules draw=1").out


def test_review_prints_the_costliest_moves_and_plots_the_chance(cli, monkeypatch):
    monkeypatch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 50_000)
    evaluate(WINDMILL, "random", [0, 4], save_games="games")
    done = cli("review games --game 2 --plot chance.png")
    assert all(
        words in done.out for words in ("game 2 of games", "Lost after", "points: ", "better, for", "In hindsight")
    )
    assert Image.open("chance.png").width > 500


@pytest.mark.parametrize("fault", ["ValueError", "BrokenPipeError", "FileNotFoundError", "solitaire_env.InputError"])
def test_a_fault_in_the_users_code_keeps_its_traceback(cli, fault):
    module = f"faulty_{fault.replace('.', '_')}"
    Path(f"{module}.py").write_text(f"import solitaire_env\ndef act(*_):\n    raise {fault}('mine')")
    Path(f"{module}_at_import.py").write_text(f"import solitaire_env\nraise {fault}('mine')")
    importlib.invalidate_caches()
    for name, note in ((module, "the agent"), (f"{module}_at_import", "importing")):
        with pytest.raises(eval(fault), match=f"This came from {note}"):
            cli(f"evaluate windmill --agents {name}:act --deals 2")


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(cli):
    Path("rival.py").write_text(
        "from pathlib import Path\ndef act(observations, masks):\n"
        "    for name in ('p.json', 'games', 'table.csv'):\n        Path(name).write_text('theirs')\n"
        "    return masks.argmax(axis=1)"
    )
    importlib.invalidate_caches()
    done = cli("evaluate windmill --agents rival:act --deals 2 --json p.json --save-games games --table table.csv")
    assert done.code == 1
    assert all(Path(name).read_text() == "theirs" for name in ("p.json", "games", "table.csv"))
    assert all(
        name in done.err and "rival:act" in Path(name).read_text() for name in ("p-2.json", "games-2", "table-2.csv")
    )


@pytest.mark.parametrize("flag", ["--json", "--save-games"])
def test_on_a_full_disk_the_table_is_printed_and_the_file_is_named(cli, monkeypatch, flag):
    def disk_full(file):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    done = cli(f"evaluate windmill --agents greedy --deals 2 {flag} p.json")
    assert (done.code, done.err) == (1, "solitaire-rl: error: p.json: No space left on device\n")
    assert "win rate" in done.out
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_a_notebooks_backend_and_a_windows_pipe_do_no_harm(tmp_path):
    environment = os.environ | {"MPLBACKEND": "inline", "PYTHONIOENCODING": "cp1252"}
    lines = ["evaluate windmill --agents greedy --deals 2 --plot p.png", "watch eagle-wing --agent greedy"]
    shown = python(
        f"from solitaire_agents.cli import main\nfor line in {lines}: main(line.split())", tmp_path, env=environment
    )
    assert (tmp_path / "p.png").exists()
    assert "?" not in shown
    assert re.search(r"\[ \d[CDHS]\]", shown)


def test_play_takes_hints_undo_wrong_keys_and_the_end_of_input(cli):
    done = cli("play windmill --deal 4 --agent greedy --rules refill=auto", "u?h1u")
    screens = done.out.split("Solitaire/Windmill-v0, deal 4")[1:]
    assert "nothing to undo" in screens[1]
    assert "is not one of the keys" in screens[2]
    assert "Hint: 1  draw a card" in screens[3]
    assert "Move 1: draw" in screens[4]
    assert screens[5].startswith(screens[0].rstrip())
    assert done.code == 0
    assert "play windmill --deal 4 --rules corner_runs=false refill=auto" in done.out


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@needs_posix
def test_ctrl_c_or_sigterm_stops_a_long_run_and_leaves_no_file(tmp_path, stop):
    arguments = ["solve", "eagle-wing", "--deals", "100000000", "--save-games", tmp_path / "games"]
    process = subprocess.Popen([*COMMAND, *arguments], cwd=ROOT, stderr=subprocess.PIPE)
    assert process.stderr.read(20)  # The progress bar.
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())


def test_evaluate_compares_the_baselines_and_ppo_by_default(cli):
    assert cli("evaluate eagle-wing --deals 1e1 --json all.json").code == 0
    assert list(json.loads(Path("all.json").read_text())["agents"]) == ["greedy", "random", "heuristic", "ppo"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate eagle-wing --agents cardnet", "'cardnet' ships only for windmill and klondike"),
        ("evaluate windmill --agents heuristc", "did you mean heuristic?"),
        ("evaluate windmil", "did you mean windmill?"),
        ("evaluate windmill --split validate", "did you mean validation?"),
        ("evaluate windmill --rules refil=auto", "did you mean 'refill'?"),
        ("evalute windmill", "did you mean evaluate?"),
        ("leaderboard windmill-card-4M", "did you mean 'windmill-cards-4M'?"),
    ],
)
def test_a_refusal_leads_with_what_was_meant(cli, line, cause):
    assert cause in cli(line).err
