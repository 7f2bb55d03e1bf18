"""Numba's disk cache must never return stale code, or another game's code."""

import os
import subprocess
import sys

import pytest

from helpers import python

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
    kernel = compiled(engine.list_legal, game=importlib.import_module(name))
    kernel(np.zeros(1, int), legal := np.zeros(1, int))
    print(legal[0], "cached" if kernel.stats.cache_hits else "compiled")
"""


def write_game(folder, name, added):
    (folder / f"{name}.py").write_text(GAME.format(name=name))
    (folder / f"{name}_helper.py").write_text(HELPER.format(added=added))


def environment(folder):
    return os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}


def ask(folder, *names):
    return python(ASK.format(names=names), cwd=folder, env=environment(folder)).splitlines()


@pytest.mark.slow
def test_two_games_cached_by_separate_processes_keep_their_own_rules(tmp_path):
    write_game(tmp_path, "one", 1)
    write_game(tmp_path, "two", 2)
    assert ask(tmp_path, "one") + ask(tmp_path, "two") == ["1 compiled", "2 compiled"]
    assert ask(tmp_path, "one", "two") == ["1 cached", "2 cached"]


@pytest.mark.slow
def test_an_edit_in_another_file_is_noticed(tmp_path):
    write_game(tmp_path, "one", 1)
    assert ask(tmp_path, "one") == ["1 compiled"]
    (tmp_path / "one_helper.py").write_text(HELPER.format(added=5))
    assert ask(tmp_path, "one") == ["5 compiled"]


@pytest.mark.slow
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


HIDING_PLACES = {
    "closure": "def make(n):\n    @jitable\n    def helper(table):\n        return n\n    return helper\nhelper = make({})",
    "enum": "import enum\nclass E(enum.IntEnum):\n    A = {}\n@jitable\ndef helper(table):\n    return E.A.value",
    "njit": "import numba\n@numba.njit\ndef helper(table):\n    return {}",
    "tuple of arrays": "import numpy as np\nT = (np.arange(5000),)\nT[0][99] = {}\n@jitable\ndef helper(table):\n    return T[0][99]",
    "nested function": "N = {}\n@jitable\ndef helper(table):\n    def inner():\n        return N\n    return inner()",
    "overload": "from numba.extending import overload\ndef helper(table): ...\n@overload(helper)\ndef _(table):\n    return lambda table: {}",
}


@pytest.mark.slow
def test_an_edit_is_noticed_wherever_it_hides(tmp_path):
    names = [f"game{number}" for number in range(len(HIDING_PLACES))]
    for added in (1, 5):
        for name, source in zip(names, HIDING_PLACES.values(), strict=True):
            write_game(tmp_path, name, 0)
            (tmp_path / f"{name}_helper.py").write_text(
                f"from solitaire_env.toolkit import jitable\n{source.format(added)}"
            )
        assert ask(tmp_path, *names) == [f"{added} compiled"] * len(names)
    assert [line.endswith("cached") for line in ask(tmp_path, *names)] == [
        way not in ("njit", "overload") for way in HIDING_PLACES
    ]


@pytest.mark.slow
def test_a_damaged_cache_is_compiled_afresh_and_then_works_again(tmp_path):
    for name, suffix in (("one", "nbi"), ("two", "nbc")):
        write_game(tmp_path, name, 1)
        before = set(tmp_path.rglob(f"*.{suffix}"))
        ask(tmp_path, name)
        for path in set(tmp_path.rglob(f"*.{suffix}")) - before:
            path.write_bytes(path.read_bytes()[:40])
    assert ask(tmp_path, "one", "two") + ask(tmp_path, "one", "two") == ["1 compiled"] * 2 + ["1 cached"] * 2


def test_it_works_when_the_cache_can_no_longer_be_written(tmp_path):
    write_game(tmp_path, "one", 1)
    full_disk = "from numba.core import caching\ndef refuse(*_):\n    raise OSError(28, 'full')\ncaching.IndexDataCacheFile._open_for_write = refuse\n"
    assert python(full_disk + ASK.format(names=["one"]), cwd=tmp_path, env=environment(tmp_path)) == "1 compiled\n"


WITHOUT_COMPILING = """
import hashlib, warnings, gymnasium as gym, solitaire_env
from solitaire_env.core.observer import observations_of
from solitaire_env.core.registry import GAMES
warnings.simplefilter("ignore")
for env_id, game in GAMES.items():
    for name in observations_of(game):
        env, digest, ended = gym.make(env_id, observation=name), hashlib.sha256(), False
        _, info = env.reset(seed=3)
        while not ended:
            observation, _, ended, _, info = env.step(info["action_mask"].nonzero()[0][-1])
            digest.update(observation.round(4) + 0)
        print(digest.hexdigest(), solitaire_env.Simulator.sample(env.unwrapped.table).key())
"""


@pytest.mark.slow
def test_the_envs_give_the_same_numbers_without_compiling():
    assert python(WITHOUT_COMPILING, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}) == python(WITHOUT_COMPILING)


TWO_KERNELS = """
import io, sys, numba
from solitaire_env.core.jit import compiled

sys.stderr = io.StringIO()
sys.stderr.isatty = lambda: {is_terminal}
numba.njit(lambda: 0)()
print(sys.stderr.getvalue().count("Compiling"))
compiled(lambda: 1)()
compiled(lambda: 2)()
print(sys.stderr.getvalue().count("Compiling"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_once_that_we_compile_and_not_of_other_code(is_terminal):
    assert python(TWO_KERNELS.format(is_terminal=is_terminal)).split() == ["0", str(int(is_terminal))]
