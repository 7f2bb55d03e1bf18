import ast
import re

import pytest

from helpers import ROOT, python

# A module may import from its own layer and from those above it here.
LAYERS = [
    "solitaire_env.core",
    "solitaire_env.games",
    "solitaire_env.rendering solitaire_env.notation solitaire_env.starts",
    "solitaire_env.envs",
    "solitaire_env",
    "solitaire_agents.core",
    "solitaire_agents.storage",
    "solitaire_agents.parallel solitaire_agents.plots solitaire_agents.moved",
    "solitaire_agents.networks",
    "solitaire_agents.search",
    "solitaire_agents.games",
    "solitaire_agents.assembly",
    "solitaire_agents.catalogue",
    "solitaire_agents.values solitaire_agents.toolkit",
    "solitaire_agents.evaluation solitaire_agents.analysis",
    "solitaire_agents.sb3",
    "solitaire_agents.training",
    "solitaire_agents.benchmarking",
    "solitaire_agents.cli solitaire_agents.__main__",
]


def layer(module):
    prefixes = {prefix: depth for depth, line in enumerate(LAYERS) for prefix in line.split()}
    return prefixes[max((prefix for prefix in prefixes if f"{module}.".startswith(f"{prefix}.")), key=len)]


def imports():
    for root, package in ((ROOT, "solitaire_env"), (ROOT / "agents", "solitaire_agents")):
        for path in (root / package).rglob("*.py"):
            module = ".".join(path.relative_to(root).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_run_one_way():
    ours = [(a, b) for a, b in imports() if b.startswith("solitaire_") and a != "solitaire_agents.__init__"]
    assert len(ours) > 100
    assert {(a, b) for a, b in ours if layer(a) < layer(b)} == {
        # Only once it is given a model.
        ("solitaire_agents.catalogue", f"solitaire_agents.sb3.{name}")
        for name in ("through_env.EnvPlayer", "zips.load_zip", "live_model.ModelAgent")
    }


def test_no_two_modules_import_each_other():
    pairs = {(a, b.rpartition(".")[0]) for a, b in imports()}
    assert {(a, b) for a, b in pairs if (b, a) in pairs} == set()


def test_playing_loads_no_learner():
    code = """
import sys
from solitaire_agents import load_agent
for name in ("ppo-v0", "ppo", "value", "expert"):
    load_agent(name, "windmill")
print(*sys.modules)
"""
    assert not re.search(r"torch|training\.(ppo|td)", python(code))


def test_few_places_import_torch():
    users = {a for a, b in imports() if b.split(".")[0] in ("torch", "stable_baselines3", "sb3_contrib")}
    assert [user for user in users if not re.search(r"\.(sb3|training|in_torch)\.|\.(card|memory)net$", user)] == []


def test_the_source_mocks_nothing_and_reads_no_call_stack():
    sources = [path for root in ("solitaire_env", "agents") for path in (ROOT / root).rglob("*.py")]
    assert [path for path in sources if re.search("unittest|currentframe|_getframe", path.read_text("utf-8"))] == []


def test_a_game_is_named_only_in_its_own_folders():
    users = {a for a, b in imports() if re.match(r"solitaire_\w+\.games\.(eagle_wing|windmill|klondike)", b)}
    assert len(users) > 10
    assert all(re.match(r"solitaire_\w+\.games\.\w+\.", user) for user in users)


def test_importing_the_envs_loads_neither_torch_nor_a_renderer():
    code = "import sys, gymnasium; gymnasium.make('solitaire_env:Solitaire/Windmill-v0'); print(*sys.modules)"
    assert not {"torch", "PIL", "pygame", "matplotlib", "solitaire_agents"} & set(python(code).split())


@pytest.mark.slow
def test_without_the_extras_shipped_agents_play_and_other_commands_say_what_to_install():
    code = """
import sys
class NotInstalled:
    def find_spec(name, *_):
        if name in ("torch", "sb3_contrib", "matplotlib", "pygame", "distributed"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NotInstalled)
sys.stderr = sys.stdout
from solitaire_agents.cli import main
main("evaluate eagle-wing --agents ppo expert --deals 5".split())
main("evaluate klondike --agents ppo --deals 5".split())
main("leaderboard klondike-cards-4M".split())
for line in ("train windmill-quick", "watch windmill --window", "solve windmill --cluster x",
             "evaluate windmill --agents ppo --plot p.png"):
    try:
        main(line.split())
    except SystemExit:
        pass
"""
    printed = python(code)
    assert "expert-v0" in printed
    assert all(f'pip install ".[{extra}]"' in printed for extra in ("train", "window", "cluster", "plot"))
