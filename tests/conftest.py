import io
import os
import sys
from typing import NamedTuple

import pytest

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"  # The tests themselves run side by side.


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
