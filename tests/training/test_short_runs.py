"""A shipped recipe that is shortened validates and tests on fewer deals."""

import shutil

import pytest

from helpers import ROOT
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.training.recipe_files import find_recipe
from solitaire_agents.training.short_runs import fewer_deals


def test_a_shortened_run_plays_fewer_deals_and_resumes_without_a_warning(cli):
    line = "train windmill-quick --out run --set n_envs=16 threads=1 --total-steps"
    assert "1,000 test deals" in cli(f"{line} 256").out
    assert RunFolder("run").read_config()["validation_deals"] == 500
    done = cli(f"{line} 256 --resume")
    assert (done.code, "warning" in done.err) == (0, False)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"total_steps": 3e5}, {"validation_deals": 10_000, "test_deals": 10_000}),
        ({"total_steps": 300_000, "test_deals": 50_000}, {"validation_deals": 10_000}),
        ({"total_steps": 10**9}, {}),
        ({"total_steps": "many"}, {}),
        ({}, {}),
    ],
)
def test_the_deals_shrink_in_proportion_unless_they_are_given(overrides, expected):
    assert fewer_deals(find_recipe("eagle-wing-quick"), overrides) == expected


def test_a_users_own_recipe_is_taken_as_written(tmp_path):
    path = shutil.copy(ROOT / "configs/eagle-wing-quick.toml", tmp_path)
    assert fewer_deals(find_recipe(path), {"total_steps": 1000}) == {}
