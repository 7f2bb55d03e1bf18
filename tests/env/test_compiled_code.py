"""The traps of Numba's disk cache, and of code that checks no bounds."""

import os
import subprocess
import sys

from helpers import ROOT, python

GAME = """
from solitaire_env.core.jit import jitable
from {name}_helper import helper

@jitable
def legal(table):
    return helper(table)
"""
HELPER = """
from solitaire_env.core.jit import jitable

@jitable
def helper(table):
    return table + {added}
"""
ASK = """
import importlib, numpy as np
from solitaire_env.core import engine
from solitaire_env.core.jit import compiled
for name in {names}:
    kernel = compiled(engine.legal_single, game=importlib.import_module(name))
    print(kernel(np.zeros(1, int)), "cached" if kernel.stats.cache_hits else "compiled")
"""


def write_game(folder, name, added):
    (folder / f"{name}.py").write_text(GAME.format(name=name))
    (folder / f"{name}_helper.py").write_text(HELPER.format(added=added))


def environment(folder):
    return os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}


def ask(folder, *names):
    return python(ASK.format(names=names), cwd=folder, env=environment(folder)).splitlines()


def test_two_games_cached_by_separate_processes_keep_their_own_rules(tmp_path):
    write_game(tmp_path, "one", 1)
    write_game(tmp_path, "two", 2)
    assert ask(tmp_path, "one") + ask(tmp_path, "two") == ["1 compiled", "2 compiled"]
    assert ask(tmp_path, "one", "two") == ["1 cached", "2 cached"]


def test_an_edit_in_another_file_is_noticed(tmp_path):
    write_game(tmp_path, "one", 1)
    assert ask(tmp_path, "one") == ["1 compiled"]
    (tmp_path / "one_helper.py").write_text(HELPER.format(added=5))
    assert ask(tmp_path, "one") == ["5 compiled"]


def test_many_workers_start_at_once_on_a_cold_cache(tmp_path):
    write_game(tmp_path, "one", 1)
    command = [sys.executable, "-c", ASK.format(names=["one"])]
    workers = [
        subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), stdout=subprocess.PIPE) for _ in range(4)
    ]
    assert [worker.communicate()[0].split()[0] for worker in workers] == [b"1"] * 4
    assert ask(tmp_path, "one") == ["1 cached"]


def test_it_works_where_no_cache_can_be_written(tmp_path):
    write_game(tmp_path, "one", 1)
    # File permissions would not stop root.
    read_only = """
from numba.core import caching
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""
    assert python(read_only + ASK.format(names=["one"]), cwd=tmp_path, env=environment(tmp_path)) == "1 compiled\n"
    assert not (tmp_path / "cache").exists()


def test_the_rules_stay_within_bounds():
    check = """
import gymnasium as gym, numpy as np
from helpers import MAIN_RULESETS, lively
steps = 0
for env_id, rules in MAIN_RULESETS:
    envs, rng = gym.make_vec(env_id, 512, **rules), np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    for _ in range(400):
        actions = lively(info["action_mask"], rng)
        actions[:32] = 0  # The longest waste.
        *_, info = envs.step(actions)
        steps += 1
print(steps)
"""
    assert python(check, env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": str(ROOT / "tests")}) == "3200\n"
