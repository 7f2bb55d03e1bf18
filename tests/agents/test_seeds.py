"""Seeds that run in separate processes. All other tests run their seeds one after another, inside pytest."""

import atexit
import json
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import psutil
import pytest

from helpers import WINDMILL
from solitaire_agents import evaluate, plot_learning, read_entry, train
from solitaire_agents.parallel.seeds import run_seeds
from solitaire_agents.storage.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def run(*jobs):
    run_seeds({seed: (RunFolder(Path.cwd()), job) for seed, job in enumerate(jobs)}, None, False, "do this")


@pytest.mark.slow
def test_a_process_ends_in_order_but_not_at_the_pleasure_of_a_thread_that_was_left(monkeypatch):
    def tidy(place):
        sys.left_open = (place.folder.path / "buffered").open("w")
        sys.left_open.write("the end of the run")
        atexit.register((place.folder.path / "exited").touch)

    run(tidy)
    assert (Path("buffered").read_text(), Path("exited").exists()) == ("the end of the run", True)
    monkeypatch.setattr("solitaire_agents.parallel.seeds.EXIT_PATIENCE", 0.5)
    run(lambda place: threading.Thread(target=time.sleep, args=[10**6]).start())


@pytest.mark.slow
def test_a_seed_that_raises_or_is_killed_ends_no_other_even_on_one_core(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # As a container's quota does.
    with pytest.raises(OSError, match=r"seed 0 failed, and so did seed 1: .*killed.*To continue, do this"):
        run(lambda _: psutil.Process().kill(), lambda _: 1 / 0, lambda place: (place.folder.path / "done").touch())
    assert Path("done").exists()


def test_a_job_that_cannot_be_unpickled_shows_the_real_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    exec("def job(*_): pass", vars(module))
    with pytest.raises(OSError, match="could not be unpickled: ModuleNotFoundError: No module named 'only_here'"):
        run(module.job)


@pytest.mark.slow
def test_a_seed_ends_when_its_parent_is_killed():
    code = """
import os, time
from solitaire_agents.parallel.seeds import run_seeds
run_seeds({0: (None, lambda _: (print(os.getpid(), flush=True), time.sleep(10**6)))}, None, False, "")
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    while psutil.pid_exists(child.pid) and child.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)


@pytest.mark.slow
def test_seeds_side_by_side_are_as_if_trained_alone_and_their_folder_is_a_group():
    how = {"total_steps": 512, "n_envs": 16, "validation_deals": 10, "test_deals": 0, "threads": 1}
    how["reward"] = lambda before, after: after["foundation_cards"] - before["foundation_cards"]
    runs, alone = train("windmill-quick", "both", seeds=[0, 1], **how), train("windmill-quick", seed=1, **how)
    first, second, third = ((run.folder / "weights.safetensors").read_bytes() for run in (*runs, alone))
    assert first != second == third
    assert evaluate(WINDMILL, "both", 5).as_json()["groups"]["both"]["runs"] == [str(run.folder) for run in runs]
    (axes,) = plot_learning({"group": "both", "alone": alone}).axes
    assert (len(axes.lines), len(axes.collections)) == (2, 1)


@pytest.mark.slow
def test_one_seed_runs_as_it_does_among_others_and_from_the_module_in_the_current_folder(cli, monkeypatch):
    Path("examples").mkdir()
    Path("examples/masked_dqn.py").write_text("""
import json, os
def learn(trial):
    import torch
    with open(f"seen-{trial.seed}", "a") as log:
        print(json.dumps([torch.rand(1).item(), torch.get_num_threads()]), file=log)
    return lambda observations, masks: masks.argmax(axis=1)
""")
    monkeypatch.delitem(sys.modules, "examples.masked_dqn", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    line = "benchmark klondike-cards-4M examples.masked_dqn:learn --test-deals 2"
    assert cli(f"{line} --seeds 0 --out alone").code == cli(f"{line} --seeds 1 0 --out both").code == 0
    del sys.modules["examples.masked_dqn"]
    (alone, among), (other,) = (map(json.loads, Path(f"seen-{seed}").read_text().splitlines()) for seed in (0, 1))
    assert alone == among != other
    assert (alone[1], read_entry("both").seeds) == (1, [0, 1])
