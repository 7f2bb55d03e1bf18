"""On a real Dask scheduler with worker processes, bound to 127.0.0.1."""

import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import solitaire_env
from helpers import EAGLE_WING, WINDMILL, greedy
from solitaire_agents import evaluate, solve, workers

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def address():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        yield cluster.scheduler_address


def test_results_are_the_same_as_on_threads(address, tmp_path):
    def outputs(file, **where):
        report = evaluate(EAGLE_WING, ["random", "ppo", greedy], 300, save_games=tmp_path / file, **where)
        return report.as_json(), (tmp_path / file).read_text(), solve(EAGLE_WING, 3000, **where).won.tolist()

    assert outputs("there", cluster=address, chunk_size=50) == outputs("here")


def test_a_killed_worker_loses_and_doubles_no_deal(address, tmp_path):
    def deadly(observations, masks):
        if len(masks) == 10 and not os.listdir(tmp_path / "killed"):  # noqa: PTH208
            (tmp_path / "killed" / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return greedy(observations, masks)

    (tmp_path / "killed").mkdir()
    evaluate(WINDMILL, {"mine": deadly}, 200, cluster=address, chunk_size=10, save_games=tmp_path / "there")
    evaluate(WINDMILL, {"mine": greedy}, 200, save_games=tmp_path / "here")
    assert any((tmp_path / "killed").iterdir())
    assert (tmp_path / "there").read_text() == (tmp_path / "here").read_text()


def test_seeds_trained_on_a_cluster_come_back_as_if_trained_here(address, cli):
    line = "train windmill-quick --total-steps 512 --set n_envs=16 validation_deals=20 test_deals=20 threads=1"
    assert "mean of 2 runs" in cli(f"{line} --seeds 0 1 --out there --cluster {address}").out
    assert cli(f"{line} --seed 1 --out here").code == 0
    weights = [Path(run, "weights.safetensors").read_bytes() for run in ("there/seed-0", "there/seed-1", "here")]
    assert weights[0] != weights[1] == weights[2]


def test_a_worker_of_another_version_is_refused(address):
    with Client(address, set_as_default=False) as client:
        client.run(lambda: setattr(solitaire_env, "__version__", "0.1"))
        try:
            with pytest.raises(ValueError, match=r"version 0\.1, but this is"):
                solve(EAGLE_WING, 1, cluster=address)
        finally:
            client.run(lambda version: setattr(solitaire_env, "__version__", version), solitaire_env.__version__)


def test_a_cluster_that_does_not_answer_is_reported(cli, monkeypatch):
    monkeypatch.setattr(workers, "CLUSTER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = cli(f"solve eagle-wing --cluster tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert done.code == 1
    assert "no Dask scheduler answers" in done.err
