"""The processes in which seeds run."""

import atexit
import sys
import types

import pytest

from solitaire_agents.core.seeds import run_seeds

pytestmark = pytest.mark.xdist_group("cluster")  # They start processes of their own.


def test_a_worker_ends_in_order(tmp_path):
    def job(folder, line):
        sys.left_open = (folder / "buffered").open("w")
        sys.left_open.write("the end of the run")
        atexit.register((folder / "exited").touch)

    run_seeds(job, {0: tmp_path}, None, "")
    assert ((tmp_path / "buffered").read_text(), (tmp_path / "exited").exists()) == ("the end of the run", True)


def test_a_job_that_cannot_be_unpickled_shows_the_real_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    exec("def job(*_): pass", vars(module))
    with pytest.raises(OSError, match="could not be unpickled: ModuleNotFoundError: No module named 'only_here'"):
        run_seeds(module.job, {0: None}, None, "")
