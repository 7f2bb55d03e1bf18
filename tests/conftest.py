import gc
import hashlib
import importlib
import io
import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"  # The tests themselves run side by side.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # For every kernel that any test runs.
os.environ.setdefault("NUMBA_OPT", "1")  # The tests spend longer compiling than running.
gc.set_threshold(100_000)  # Compiling and importing make many objects, and little garbage.
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in an empty folder."""
    from solitaire_agents.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(line, keys=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        try:
            main(line.split())
        except SystemExit as stop:
            return Outcome(stop.code, *capsys.readouterr())
        return Outcome(0, *capsys.readouterr())

    return run


@pytest.fixture
def own_game(tmp_path, monkeypatch):
    """Writes and imports a game: Carpet as release 1 had it, or another `source`, with some changes."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(changes=None, source=None):
        source = source or (Path(__file__).parent / "stored" / "carpet_1.py").read_text()
        for right, wrong in (changes or {}).items():
            assert right in source
            source = source.replace(right, wrong)
        name = f"game_{hashlib.sha256(source.encode()).hexdigest()[:12]}"  # So that its kernels are cached.
        sys.modules.pop(name, None)
        (tmp_path / f"{name}.py").write_text(source.replace("Solitaire/Carpet-v0", f"Mine/{name}-v0"))
        importlib.invalidate_caches()
        return importlib.import_module(name)

    from solitaire_env.core.registry import GAMES

    registered = dict(GAMES)
    yield write
    for env_id in GAMES.keys() - registered.keys():
        del GAMES[env_id]


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def seeds_in_turn(monkeypatch):
    """Spares a test that is not about the seeds' processes the seconds that each takes to import torch."""
    from solitaire_agents.parallel.jobs import Place

    def run_seeds(jobs, cluster, progress, advice, on_result=lambda _: None):
        for folder, job in jobs.values():
            on_result(job(Place(folder, None)))

    for module in ("training.train", "benchmarking.running"):
        monkeypatch.setattr(importlib.import_module(f"solitaire_agents.{module}"), "run_seeds", run_seeds)
