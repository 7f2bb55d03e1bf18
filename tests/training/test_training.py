import csv
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import COMMAND, ROOT, WINDMILL, greedy
from solitaire_agents import evaluate, load_sb3_model, train
from solitaire_agents.catalogue import find_weights
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import make_config
from solitaire_agents.training.plan import plan_new_run
from solitaire_agents.training.ppo.curriculum import CurriculumVecEnv
from solitaire_agents.training.recipe_files import find_recipe
from solitaire_agents.training.trainer import make_learner
from solitaire_env.core.registry import find_ruleset

SMALL = "--set n_envs=16 validation_deals=20 test_deals=20 threads=1 checkpoint_seconds=0"
TINY = f"train windmill-quick --total-steps 1024 {SMALL}"


def metrics(run):
    return list(csv.DictReader(Path(run, "metrics.csv").read_text().splitlines()))


def checkpoints(run):
    return sorted(Path(run, "checkpoints").glob("*.safetensors"))


def interrupt(*_):
    raise KeyboardInterrupt


def dealt(envs):
    envs.reset()
    return envs


def contents(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


def test_a_run_leaves_its_folder_and_a_table(cli):
    done = cli(f"{TINY} --rules corner_runs=true")
    run = Path("runs/windmill-quick")
    assert all(name in done.out for name in ("random", "greedy", "heuristic", str(run)))
    record = json.loads((run / "run.json").read_text())
    assert record["config"]["rules"] == {"corner_runs": True, "refill": "optional"}
    assert record["versions"]["torch"] == version("torch")
    assert [int(row["decisions"]) for row in metrics(run)] == [256, 512, 768, 1024]
    assert int(metrics(run)[-1]["moves"]) > 1024
    assert len(EventAccumulator(str(run / "tensorboard")).Reload().Scalars("moves")) == 4
    best = max(float(row["validation_win_rate"]) for row in metrics(run))
    assert json.loads((run / "weights.json").read_text())["validation_win_rate"] == best
    assert len(checkpoints(run)) == 2
    assert (run / "learning-curve.png").exists()
    assert (run / "report.txt").read_text() in done.out
    report = evaluate(WINDMILL, {"folder": run, "live": load_sb3_model(run), "checkpoint": checkpoints(run)[0]}, 30)
    assert np.array_equal(report["folder"].card_counts, report["live"].card_counts)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_weights_and_no_run_is_overwritten(cli):
    for seed in (3, 3, 2**64 - 1):
        assert cli(f"{TINY} --seed {seed}").code == 0
    first, second, third = (path.read_bytes() for path in sorted(Path("runs").glob("*/weights.safetensors")))
    assert first == second != third
    before = contents("runs")
    assert "is not empty" in cli(f"{TINY} --out runs/windmill-quick").err
    assert contents("runs") == before


@pytest.mark.learns
def test_training_learns(cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    line = f"train {ROOT}/examples/carpet.toml --out run --total-steps 100000 --set n_envs=128 batch_size=256 threads=1"
    assert cli(f"{line} validation_deals=200 test_deals=10").code == 0
    report = evaluate("Solitaire/Carpet-v0", ["random", "run"], 1000, "validation")
    assert report["run"].mean_cards > report["random"].mean_cards + 5


@pytest.mark.slow
def test_a_run_goes_on_after_a_real_kill(cli):
    cli(f"{TINY} --out first")  # Warm up, or the subprocess could finish while this process imports torch.
    process = subprocess.Popen([*COMMAND, *f"train windmill-quick --total-steps 30720 --out run {SMALL}".split()])
    while not checkpoints("run")[1:]:
        assert process.poll() is None
        time.sleep(0.01)
    assert "another run is using" in cli("train windmill-quick --out run --resume").err
    process.kill()
    assert process.wait() == (1 if sys.platform == "win32" else -signal.SIGKILL)

    assert cli("train --resume run").code == 0
    rows = metrics("run")
    assert [int(row["decisions"]) for row in rows] == list(range(256, 30721, 256))
    assert np.allclose(np.diff([float(row["learning_rate"]) for row in rows]), -2e-3 / 120)
    assert np.all(np.diff([int(row["moves"]) for row in rows]) > 0)
    assert Weights.read(checkpoints("run")[-1]).arrays["adam/policy.0.weight/step"] == 120


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["windmill-quick", "windmill-features-quick"])
def test_resuming_restores_the_network_and_the_optimiser_and_deals_afresh(cli, recipe):
    cli(f"{TINY.replace('windmill-quick', recipe)} --out run")
    resumed = make_learner(plan_new_run(find_recipe("run"), {}), RunFolder("run"), RunFolder("run").read_checkpoint())
    new = make_learner(plan_new_run(find_recipe(recipe), {"n_envs": 16}), RunFolder("new"), None)
    stored, restored = Weights.read(checkpoints("run")[-1]).arrays, resumed.export_arrays(with_optimiser=True)
    assert stored.keys() == restored.keys()
    assert all(np.array_equal(stored[name], restored[name]) for name in stored)
    assert len(np.unique(np.vstack([resumed.env.reset(), new.env.reset()]), axis=0)) == 32


def test_only_a_runs_own_half_written_files_are_ever_deleted(cli):
    Path("run").mkdir()
    Path("run/notes.partial").write_text("mine")
    assert "is not empty" in cli(f"{TINY} --out run").err
    Path("run/notes.partial").rename("run/run.json.12.partial")
    assert cli(f"{TINY} --out run").code == 0
    theirs = ["notes.partial", "figures.json.12.partial", "checkpoints/notes.3.partial"]
    for name in [*theirs, "checkpoints/000000000000256.safetensors.12.partial"]:
        Path("run", name).touch()
    assert cli(f"{TINY} --out run --resume").code == 0
    assert set(Path("run").rglob("*.partial")) == {Path("run", name) for name in theirs}


@pytest.mark.slow
@pytest.mark.parametrize("tail", [b"\0" * 99, b"\0" * 99 + b"\n", b"1280,17\0\0\0,0.5\n", b"1280,17", b"\r\n"])
def test_what_a_power_cut_leaves_in_the_metrics_does_not_stop_a_resume(cli, tail):
    cli(f"{TINY} test_deals=0 --out run")
    with Path("run/metrics.csv").open("ab") as file:
        file.write(tail)
    assert cli("train windmill-quick --out run --resume --total-steps 1280").code == 0
    assert [int(row["decisions"]) for row in metrics("run")] == [256, 512, 768, 1024, 1280]


def test_a_run_that_diverges_stops_and_keeps_its_last_good_checkpoint(cli):
    done = cli(f"{TINY} learning_rate=1e30 --out run")
    assert (done.code, "diverged" in done.err, Path("run/weights.safetensors").exists()) == (1, True, False)
    assert Weights.read(checkpoints("run")[-1]).about["decisions"] == 0


def test_a_start_that_training_makes_worse_stays_the_best(cli):
    assert cli(f"{TINY} start_from=ppo learning_rate=0.5 validations=1 --out run").code == 0
    assert json.loads(Path("run/weights.json").read_text())["decisions"] == 0
    assert float(metrics("run")[0]["validation_win_rate"]) > float(metrics("run")[-1]["validation_win_rate"])


def test_the_hint_after_ctrl_c_quotes_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quote = '"' if sys.platform == "win32" else "'"
    with pytest.raises(KeyboardInterrupt, match=rf"train --out {quote}my run; \$x{quote} --resume --module helpers \("):
        train(
            "windmill-quick",
            "my run; $x",
            reward="helpers:one_a_move",
            on_metrics=interrupt,
            n_envs=16,
            validation_deals=2,
        )


@pytest.mark.slow
def test_a_run_goes_on_from_its_folder_alone(cli, monkeypatch):
    """The recipe, the deal file and the `start_from` run are deleted, and the working directory changes."""
    cli(f"{TINY} test_deals=0 shared_layers=[7] --out start")
    Path("deals.txt").write_text(f"{2**40}\n{2**41}\n")
    Path("mine.toml").write_text('game = "windmill"\ntrain_deals = "deals.txt"\nstart_from = "start"')
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("solitaire_agents.training.trainer.make_learner", interrupt)  # Before the first checkpoint.
        train("mine.toml", "run", total_steps=512, n_envs=16, validation_deals=5, test_deals=0, learning_rate=1e-9)
    start = Weights.read(Path("start/weights.safetensors")).arrays
    shutil.rmtree("start"), Path("deals.txt").unlink(), Path("mine.toml").unlink(), Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    assert train(out="../run", resume=True).metrics["decisions"].tolist() == [0, 512]
    assert np.allclose(Weights.read(checkpoints("../run")[-1]).arrays["shared.0.weight"], start["shared.0.weight"])
    assert cli("train --resume ../run --total-steps 1024").code == 0
    assert cli("train mine.toml --out ../run --resume --total-steps 1536").code == 0
    assert metrics("../run")[-1]["decisions"] == "1536"
    assert len({tuple(pack) for pack in dealt(load_sb3_model("../run").env).get_attr("pack")}) == 2


def test_a_recipe_may_be_retuned_while_its_run_goes_on_as_it_began(cli):
    Path("mine.toml").write_text('game = "windmill"\nlearning_rate = 0.5')
    cli(f"train mine.toml --out run --total-steps 512 {SMALL} test_deals=0")
    Path("mine.toml").write_text('game = "windmill"\nlearning_rate = 0.001')
    done = cli("train --resume mine.toml --out run --total-steps 1024")
    assert (done.code, "learning_rate = 0.001" in done.err, "total_steps" in done.err) == (0, True, False)
    assert [float(row["learning_rate"]) for row in metrics("run")] == [0.5, 0.25]
    assert "another game or learner" in cli("train klondike-quick --out run --resume").err
    assert "has learning_rate = 0.5" in cli("train --resume run --set learning_rate=0.001").err


@pytest.mark.slow
@pytest.mark.parametrize("key", ["game", "network", "reward", "callback"])
def test_what_a_folder_names_is_never_imported(cli, key):
    cli(f"{TINY} test_deals=0 --out run")
    Path("trap.py").write_text("raise SystemError")
    record = json.loads(Path("run/run.json").read_text())
    record["config"][key] = "trap:sprung"
    Path("run/run.json").write_text(json.dumps(record))
    for line in ("train --resume run", "train run", "benchmark windmill-cards-4M run --out entry.json"):
        assert "--module trap" in cli(line).err


def test_resuming_a_path_that_is_missing_touches_no_run_of_its_name(cli):
    cli(f"{TINY} test_deals=0 --out runs/first")
    before = contents("runs")
    assert "there is no recipe, TOML file or run's folder" in cli("train --resume some/missing/first").err
    shutil.copytree("runs/first", "windmill-quick")
    assert "both a recipe and a run's folder" in cli("train --resume windmill-quick").err
    assert contents("runs") == before


def test_a_games_name_lists_its_recipes_with_their_times(cli):
    for game in ("windmill", "Klondike", "eagle-wing"):
        done = cli(f"train {game}")
        heading, *lines = done.out.splitlines()
        assert (done.code, done.err) == (0, "")
        recipes = sorted(path.stem for path in (ROOT / "configs").glob(f"{game.lower()}*.toml"))
        assert (heading.startswith("Recipes for"), [line.split()[0] for line in lines]) == (True, recipes)
        assert all("minute" in line for line in lines)
    assert not list(Path().iterdir())


def test_a_count_may_be_written_with_an_exponent_and_the_bar_shows_the_heuristic(cli, monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.tqdm.set_postfix_str", lambda bar, text, refresh: shown.append(text))
    assert cli(f"train klondike-quick --total-steps 1e2 {SMALL} validation_deals=1e1 --out run").code == 0
    assert [RunFolder("run").read_config()[key] for key in ("total_steps", "validation_deals")] == [100, 10]
    heuristic = evaluate("klondike", "heuristic", 1e1, "validation")["heuristic"]
    assert shown[0].endswith(f"(heuristic {heuristic.win_rate:.2%})")


def test_a_failed_write_loses_nothing(cli, monkeypatch):
    def disk_full(file):
        if checkpoints("run")[1:]:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", disk_full)
        assert re.search(r"run[/\\]\S+: No space left", cli(f"{TINY} --out run").err)
    assert cli(f"{TINY} --out run --resume").code == 0
    assert [int(row["decisions"]) for row in metrics("run")] == [256, 512, 768, 1024]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "damaged, truncated"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged, truncated"),
        (lambda data: data.replace(b'format\\": 1', b'format\\": 2', 1), "format 2, newer"),
    ],
    ids=["truncated", "one bit", "newer"],
)
def test_a_bad_checkpoint_is_reported_and_left_as_it_is(cli, spoil, message):
    cli(f"{TINY} --out run")
    checkpoints("run")[-1].write_bytes(spoil(checkpoints("run")[-1].read_bytes()))
    before = contents("run")
    assert message in cli(f"{TINY} --out run --resume").err
    assert contents("run") == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (lambda: None, "--seed 1", "has seed = 0"),
        (lambda: None, "--total-steps 256", "less than the 1,024"),
        (lambda: shutil.rmtree("run/checkpoints"), "", "no checkpoint left"),
        (lambda: Path("run/metrics.csv").write_text("decisions;moves\n"), "", "other columns"),
    ],
)
def test_a_resume_that_would_spoil_the_run_is_refused(cli, change, flags, cause):
    cli(f"{TINY} --out run")
    change()
    before = contents("run")
    assert cause in cli(f"{TINY} --out run --resume {flags}").err
    assert contents("run") == before


def test_resuming_ignores_a_users_copy_of_a_checkpoint_and_keeps_the_first_versions(cli, monkeypatch):
    cli(f"{TINY} --out run")
    shutil.copy(checkpoints("run")[0], "run/checkpoints/keep.safetensors")
    before = metrics("run")
    monkeypatch.setattr("platform.python_version", lambda: "9.9")
    assert cli(f"{TINY} --out run --resume").code == 0
    assert metrics("run") == before
    record = json.loads(Path("run/run.json").read_text())
    assert record["versions"]["python"] != record["resumed_with"][0]["python"] == "9.9"


def test_an_event_file_that_comes_back_from_a_cluster_grows_in_place(tmp_path):
    there, here = RunFolder(tmp_path / "there"), RunFolder(tmp_path / "here")
    there.tensorboard.mkdir(parents=True)
    here.path.mkdir()
    (there.tensorboard / "events.out.tfevents.1").write_text("first")
    here.unpack(there.pack())
    with (here.tensorboard / "events.out.tfevents.1").open() as viewer:
        assert viewer.read() == "first"
        (there.tensorboard / "events.out.tfevents.1").write_text("first, second")
        here.unpack(there.pack())
        assert viewer.read() == ", second"


@pytest.mark.slow
def test_a_run_starts_from_the_shipped_weights_or_from_another_runs(cli):
    assert cli(f"{TINY} start_from=ppo learning_rate=1e-9 --out first").code == 0
    assert cli(f"{TINY} start_from=first learning_rate=1e-9 --out second").code == 0
    shipped, second = (find_weights(source, find_ruleset(WINDMILL)).arrays for source in ("ppo-v0", "second"))
    assert all(np.allclose(shipped[name], second[name], atol=1e-6) for name in shipped)
    shutil.rmtree("first")
    assert cli("train windmill-quick --out second --resume --total-steps 1280").code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("windmill --seed 0", "Give one of its recipes"),
        ("nothing", "eagle-wing-quick"),
        ("windmil-sparse-quick", "did you mean windmill-sparse-quick?"),
        ("windmill-sparse", "is shipped/windmill-sparse"),
        ("windmill-quick --set learning_rat=1", "did you mean 'learning_rate'?\n"),
        ("windmill-quick --rules refill", "write 'refill' as KEY=VALUE"),
        ("windmill-quick --set rules=3 --rules refill=auto", "rules must be a table, not 3"),
        ("windmill-quick --set n_envs=1.5e0", "n_envs cannot be 1.5"),
        ("windmill-quick --set n_envs=many", "n_envs cannot be 'many'"),
        ("windmill-quick --set gamma=1.5", "gamma cannot be 1.5"),
        ("windmill-quick --set n_envs=1 n_steps=65 batch_size=64", "batch_size 64 leaves a last minibatch of one"),
        ("windmill-quick --set hard_deals=0.5", "quick to solve"),
        ("windmill-quick --set device=cuda:99", "device 'cuda:99'"),
        ("windmill-quick --set start_from=nowhere", "nowhere"),
        ("windmill-quick --set observation=pixels", "'features', 'cards'"),
        ("windmill-quick --set learner=dqn", "'ppo', 'td'"),
        ("windmill-quick --set train_deals=missing.txt", "missing.txt"),
        ("windmill-quick --set start_from=ppo-v1 observation=standard", "keeps its observation"),
        ("windmill-quick --set start_from=value-v1", "not trained by the ppo learner"),
        ("windmill-value-quick --set game=eagle-wing", "needs features"),
        ("klondike-moves-quick --set reward=cards", 'needs reward = "win"'),
        ("windmill-sparse-quick --set encoder=9", "encoder version for this game is 2"),
        ("windmill-quick --total-steps 0", "total_steps"),
        ("windmill-quick --seeds 1 1", "twice"),
        ("windmill-quick --resume", "no run to resume"),
        ("--resume", "a run's folder"),
        ("--out run", "give a recipe"),
        ("windmill-quick --set resume=true", "resume is not a config key"),
        ("windmill-quick --set network=resnet", "from cardnet, memorynet, topsnet, package.module:Class"),
        ("windmill-sparse-quick --set network=cardnet", "cannot go with sparse"),
        ("windmill-quick --set network_kwargs={width=8}", "needs a network"),
        ("windmill-quick --seeds 0 1 --set device=cuda:99", "device 'cuda:99'"),
    ],
)
def test_a_bad_request_is_refused_before_any_folder_is_made(cli, arguments, cause):
    done = cli(f"train {arguments}")
    assert done.code == 1
    assert cause in done.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["shipped/eagle-wing", "eagle-wing-quick", "shipped/windmill", "windmill-quick"])
def test_a_config_from_notepad_reads_as_the_shipped_one(name, tmp_path):
    text = (ROOT / "configs" / f"{name}.toml").read_bytes()
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n\r\n"))
    assert find_recipe(tmp_path / "mine.toml").values == find_recipe(name).values


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_hard_deals_are_winnable_and_a_game_ends_at_its_blunder(share):
    config = make_config(
        "", find_recipe("shipped/eagle-wing").values | {"n_envs": 200, "hard_deals": share, "retries": 0}
    )
    env = CurriculumVecEnv(config, {}, config.ruleset().no_pool, 0)
    env.reset()
    ruleset, decks = env.ruleset, env.batch.decks.copy()
    tables = ruleset.play_out(ruleset.deal(decks), decks)
    greedy_wins = tables["foundation_cards"] == 52
    assert 1 - greedy_wins.mean() == pytest.approx(share, rel=0.6)

    last_rewards = np.full(200, np.nan)
    while np.isnan(last_rewards).any():
        _, rewards, dones, _ = env.step(greedy(None, env.action_masks()))
        last_rewards = np.where(dones & np.isnan(last_rewards), rewards, last_rewards)
    assert np.array_equal(last_rewards > 0, greedy_wins)
    tables, decks = env.blunders.recall(50)
    assert len(env.blunders.find_lost(tables, decks)) < 5
