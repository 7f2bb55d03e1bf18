"""Which folder a run gets, or resumes, when there is no --out."""

import shutil
from pathlib import Path

from small_runs import LITTLE_EVALUATION, as_flags
from solitaire_agents.storage.run_folder import RunFolder

TINY = f"train windmill-quick --total-steps 256 {as_flags(LITTLE_EVALUATION)} n_envs=16 threads=1"


def test_resume_lists_several_default_folders_and_takes_an_only_one(cli):
    cli(TINY)
    shutil.copytree("runs/windmill-quick", "runs/windmill-quick-3")
    shutil.copytree("runs/windmill-quick", "runs/windmill-quick-notes")
    done = cli("train windmill-quick --resume --total-steps 512")
    assert done.code == 1
    assert f"{Path('runs/windmill-quick')}, {Path('runs/windmill-quick-3')}. " in done.err
    assert {RunFolder(path).steps_taken() for path in Path("runs").iterdir()} == {256}

    shutil.rmtree("runs/windmill-quick")
    assert cli("train windmill-quick --resume --total-steps 512").code == 0
    assert RunFolder("runs/windmill-quick-3").steps_taken() == 512


def test_a_run_whose_recipe_is_a_folder_is_named_after_that_folder(cli, monkeypatch):
    cli(f"{TINY} --out lr-0.5")
    monkeypatch.chdir("lr-0.5")
    assert cli("train .").code == 0
    assert [path.name for path in Path("runs").iterdir()] == ["lr-0.5"]


def test_resuming_a_finished_run_says_that_it_has_finished(cli):
    assert "Training in" in cli(f"{TINY} --out run").out
    done = cli("train --resume run")
    assert (done.code, "Training in" in done.out, "already finished" in done.out) == (0, False, True)
    assert "Training in" in cli("train --resume run --total-steps 512").out
