"""On Windows, a file that another program holds open can be read, but not written, replaced or removed."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from small_runs import THREE_UPDATES
from solitaire_agents import train
from solitaire_agents.core.console import pasteable
from solitaire_agents.storage.metrics import read_metrics
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.files import NameTakenWarning, create_file

OFTEN_SAVED = THREE_UPDATES | {"total_steps": 1024, "validations": 10, "checkpoint_seconds": 0}
pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be written for now")


@pytest.fixture
def hold(monkeypatch, tmp_path):
    """A function that locks matching files as Windows does, and returns a function that releases them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("solitaire_agents.storage.run_folder.PATIENCE", 0)
    held = {}

    def guarded(function, is_change=lambda *_, **__: True):
        def call(*arguments, **named):
            paths = [Path(path).name for path in arguments[:2] if isinstance(path, os.PathLike)]
            if is_change(*arguments, **named) and held.keys() & paths:
                raise PermissionError(13, "Access is denied")
            return function(*arguments, **named)

        return call

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", guarded(Path.replace))
        monkeypatch.setattr(Path, "unlink", guarded(Path.unlink))
    monkeypatch.setattr(
        Path, "open", guarded(Path.open, lambda path, mode="r", *_, **__: mode == "a")
    )  # As Excel does.

    def let_go():
        while held:
            held.popitem()[1].close()

    def hold(pattern):
        held.update({path.name: path.open("rb") for path in Path().rglob("*.*") if re.fullmatch(pattern, path.name)})
        return let_go

    yield hold
    let_go()


def test_a_run_writes_what_a_viewer_held_once_it_lets_go(hold):
    def view(row):
        if row["decisions"] == 512:
            hold(r"metrics\.csv|weights\.\w+|\d+\.safetensors")
        if row["decisions"] == 1024:
            hold("")()

    with pytest.warns(UserWarning, match="metrics.csv cannot be written for now"):
        viewed = train("windmill-quick", "viewed", on_metrics=view, **OFTEN_SAVED)
    assert viewed.metrics["decisions"].tolist() == [256, 512, 768, 1024]
    assert [Weights.read(path).about["decisions"] for path in RunFolder(viewed.folder).checkpoints()] == [768, 1024]
    alone = train("windmill-quick", "alone", **OFTEN_SAVED)
    assert (viewed.folder / "weights.json").read_text() == (alone.folder / "weights.json").read_text()
    assert not list(Path().rglob("*.partial"))


def test_what_is_held_to_the_end_is_saved_beside_it(hold):
    train("windmill-quick", "run", **OFTEN_SAVED)
    hold(r"metrics\.csv|run\.json|learning-curve\.png")
    with pytest.warns(NameTakenWarning) as warned:
        train("windmill-quick", "run", resume=True, total_steps=1280)
    assert any("metrics-2.csv" in str(warning.message) for warning in warned)
    assert Weights.read(RunFolder("run").checkpoints()[-1]).about["decisions"] == 1280
    assert read_metrics(RunFolder("run"))["decisions"][-1] == 1024
    assert Path("run/metrics-2.csv").read_text().splitlines()[-1].startswith("1280,")


def test_an_output_waits_for_a_virus_scanner(monkeypatch, tmp_path):
    refusals, replace = iter(range(3)), Path.replace

    def scanned(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", scanned)
    create_file(tmp_path / "result", "whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_an_output_whose_last_rename_fails_leaves_no_empty_file(monkeypatch, tmp_path):
    def failing(source, target):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OSError, match="result"):
        create_file(tmp_path / "result", "whole")
    assert not list(tmp_path.iterdir())


def test_a_command_to_paste_is_quoted_for_the_users_shell(monkeypatch):
    words = ["--out", r"runs\first", r"Ann's runs\a&b"]
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        for_windows = pasteable(*words)
        patch.setattr("sys.platform", "linux")
        for_linux = pasteable(*words)
    assert for_windows == r'''--out runs\first "Ann's runs\a&b"'''
    assert shlex.split(for_linux) == words
