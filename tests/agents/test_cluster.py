"""Evaluating, training and benchmarking on a real Dask cluster, whose processes listen only on 127.0.0.1."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster, Security, Worker

import solitaire_env
from helpers import EAGLE_WING, WINDMILL, greedy, needs_posix
from solitaire_agents import benchmark, evaluate, save_network, solve, train
from solitaire_agents.games.windmill.memorynet import MemoryNet
from solitaire_agents.parallel import cluster

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=2, **LOCAL) as local:
        yield local.scheduler_address


def test_results_are_the_same_as_on_threads(address, tmp_path):
    def outputs(file, **where):
        report = evaluate(EAGLE_WING, ["random", "ppo", greedy], 300, save_games=tmp_path / file, **where)
        return report.as_json(), (tmp_path / file).read_text(), solve(EAGLE_WING, 3000, **where).won.tolist()

    assert outputs("there", cluster=address, chunk_size=50) == outputs("here")


def test_a_memory_plays_on_a_cluster_as_it_does_here(address, tmp_path):
    save_network(tmp_path / "it.safetensors", MemoryNet(113, 19), WINDMILL, "tops")
    here, there = (
        evaluate(WINDMILL, {"it": tmp_path / "it.safetensors"}, 6, **where)["it"].cards.tolist()
        for where in ({}, {"cluster": address, "chunk_size": 2})
    )
    assert here == there


def test_a_killed_worker_loses_and_doubles_no_deal(address, tmp_path):
    def deadly(observations, masks):
        if len(masks) == 10 and not os.listdir(tmp_path / "killed"):  # noqa: PTH208
            (tmp_path / "killed" / str(os.getpid())).touch()
            psutil.Process().kill()
        return greedy(observations, masks)

    (tmp_path / "killed").mkdir()
    evaluate(WINDMILL, {"mine": deadly}, 200, cluster=address, chunk_size=10, save_games=tmp_path / "there")
    evaluate(WINDMILL, {"mine": greedy}, 200, save_games=tmp_path / "here")
    assert any((tmp_path / "killed").iterdir())
    assert (tmp_path / "there").read_text() == (tmp_path / "here").read_text()


def test_work_that_kills_every_worker_gets_a_message(address):
    with Client(address, set_as_default=False) as client:
        client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
        try:
            with pytest.raises(ConnectionError, match="every worker that tried"):
                evaluate(WINDMILL, lambda *_: os._exit(1), 1, cluster=address)
        finally:
            client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3))
            client.wait_for_workers(2)


def test_seeds_trained_on_a_cluster_come_back_as_if_trained_here(address, cli):
    line = "train windmill-quick --total-steps 512 --set n_envs=16 validation_deals=20 test_deals=20 threads=1"
    assert "mean of 2 runs" in cli(f"{line} --seeds 0 1 --out there --cluster {address}").out
    assert cli(f"{line} --seed 1 --out here").code == 0
    weights = [Path(run, "weights.safetensors").read_bytes() for run in ("there/seed-0", "there/seed-1", "here")]
    assert weights[0] != weights[1] == weights[2]


@needs_posix
def test_each_worker_gets_a_seed_and_ctrl_c_stops_them_all(address, tmp_path):
    def note(row):
        (tmp_path / f"worker-{os.getpid()}").touch()

    def interrupt():
        while len(list(tmp_path.glob("worker-*"))) < 2:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    small = {"n_envs": 16, "validation_deals": 5, "threads": 1, "on_metrics": note}
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            train("windmill-quick", tmp_path / "run", seeds=[0, 1, 2], cluster=address, **small)
        for _ in range(600):
            if not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
                return
            time.sleep(0.1)
    pytest.fail("a run went on")


def test_a_benchmark_gives_the_same_entry_on_a_cluster_and_records_the_workers_versions(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platform.python_version", lambda: "9.9.9")
    there = benchmark("klondike-cards-4M", lambda trial: greedy, seeds=[0], test_deals=200, cluster=address)
    assert there.won.tolist() == [evaluate("klondike", "greedy", 200)["greedy"].won.tolist()]
    assert there.versions["python"] == sys.version.split()[0]


# Keep this after the other training tests: it kills a worker, and the new worker has to import torch again.
def test_a_run_whose_worker_is_lost_goes_on_from_a_checkpoint_that_is_already_here(address, tmp_path):
    def deadly(locals_, globals_):
        steps = locals_["self"].num_timesteps
        with (tmp_path / "steps").open("a") as log:
            print(steps, file=log)
        if steps == 784 and not (tmp_path / "killed").exists():
            while not list(tmp_path.glob("run/checkpoints/*768.safetensors")):
                time.sleep(0.1)
            (tmp_path / "killed").touch()
            psutil.Process().kill()
        return True

    small = {"n_envs": 16, "validation_deals": 5, "test_deals": 0, "threads": 1, "checkpoint_seconds": 0}
    run = train("windmill-quick", tmp_path / "run", cluster=address, total_steps=1024, callback=deadly, **small)
    assert run.metrics["decisions"].tolist() == [256, 512, 768, 1024]
    assert (tmp_path / "steps").read_text().split().count("16") == 1


def test_a_tls_cluster_works_and_its_scheduler_imports_nothing_of_ours(tmp_path):
    key = tmp_path / "key.pem"
    making = f"openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -keyout {key} -out {key}"
    subprocess.run(making.split(), check=True, capture_output=True)
    tls = {"ca-file": str(key)} | {role: {"cert": str(key)} for role in ("client", "scheduler", "worker")}
    (tmp_path / "dask.yaml").write_text(json.dumps({"distributed": {"comm": {"tls": tls}}}))
    command = [
        sys.executable,
        "-m",
        "distributed.cli.dask_scheduler",
        "--protocol",
        "tls",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
    ]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "where"]
    scheduler = subprocess.Popen(command, env=os.environ | {"DASK_CONFIG": str(tmp_path)}, cwd=tmp_path)

    async def use():
        async with Worker(
            scheduler_file=tmp_path / "where", host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as worker:
            address = worker.scheduler.address
            assert address.startswith("tls://")
            assert (await asyncio.to_thread(solve, EAGLE_WING, 20, cluster=address)).counts == solve(
                EAGLE_WING, 20
            ).counts
            async with Client(address, asynchronous=True, security=Security(), set_as_default=False) as client:
                return await client.run_on_scheduler(lambda: [*__import__("sys").modules])

    try:
        with dask.config.set({"distributed.comm.tls": dask.config.merge(dask.config.get("distributed.comm.tls"), tls)}):
            assert "solitaire_env" not in asyncio.run(use())
    finally:
        scheduler.kill()


def test_a_worker_of_another_version_is_refused(address):
    with Client(address, set_as_default=False) as client:
        client.run(lambda: setattr(solitaire_env, "__version__", "0.1"))
        try:
            with pytest.raises(ValueError, match=r"version 0\.1, but this is"):
                solve(EAGLE_WING, 1, cluster=address)
        finally:
            client.run(lambda version: setattr(solitaire_env, "__version__", version), solitaire_env.__version__)


def test_a_cluster_that_does_not_answer_is_reported(cli, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = cli(f"solve eagle-wing --cluster tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert done.code == 1
    assert "no Dask scheduler answers" in done.err
