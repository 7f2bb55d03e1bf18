"""The one place that turns a name, a path or a user's object into an agent."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_agents.core.agent import Agent, CompiledAgent, FunctionAgent
from solitaire_agents.core.baselines import greedy, random
from solitaire_agents.core.learners import learner_module
from solitaire_agents.core.libraries import require_training
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.parts import import_part, is_reference
from solitaire_agents.core.weights import WEIGHTS_FILE, Weights, read_shipped, read_weights
from solitaire_agents.games import kit_for
from solitaire_agents.search.rollout import RolloutAgent
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.files import PathLike
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset, describe_rules

_TORCH_AGENTS = "solitaire_agents.sb3.loading"  # Imported only for the agents that cannot do without torch.


@dataclass(frozen=True)
class Adapting:
    """How to play users' functions and models. `evaluate` explains each."""

    observation: ObservationChoice = "standard"
    best_legal: bool = False
    trust: bool = False


def load_agent(name: PathLike, env_id: str, seed: int = 0, rules: dict[str, Any] | None = None) -> Agent:
    """Load a shipped agent, a run's folder, a weight file or `package.module:object`.

    seed: of the agent's randomness in `choose`.
    rules: rule options. "ppo", "value" and "expert" mean the newest version for those, or else for the default rules.
    """
    agent = as_agent(name, find_ruleset(env_id, rules))
    agent.seed = whole_number("seed", seed, 0, MAX_SEED)
    return agent


def as_agent(given: Any, ruleset: Ruleset, adapting: Adapting = Adapting()) -> Agent:
    """Take a name, a path, an `Agent` or its class, an SB3 model, or `(observations, masks) -> actions`."""
    if isinstance(given, str | os.PathLike):
        given = _find(given, ruleset, adapting.trust)
    if isinstance(given, type) and issubclass(given, Agent):
        with blaming(f"the agent {given.__name__}"):
            given = given()
    if isinstance(given, Agent):
        agent = given
    elif hasattr(given, "predict") and hasattr(given, "observation_space"):
        from solitaire_agents.sb3.live_model import ModelAgent

        agent = ModelAgent(given, ruleset, adapting.observation, adapting.best_legal)
    elif callable(given):
        agent = FunctionAgent(given, adapting.observation)
    else:
        raise InputError(f"{given!r} is not an agent's name, an Agent, an SB3 model or a callable")
    agent._check_game(ruleset)
    return agent


def agent_from(
    weights: Weights,
    source: object,
    ruleset: Ruleset | None = None,
    parts: dict[str, Any] | None = None,
    trains_on_with: str | None = None,
) -> Agent:
    """The agent that plays these weights. This is the one check that they fit a game, by default their own.

    parts: the user's objects, where the caller has them at hand.
    trains_on_with: the learner that is to go on from them in that game's env, which asks for more than playing does.
    """
    learner, trained_on = weights.config["learner"], weights.ruleset()
    if ruleset and not ruleset.follows(trained_on.game):
        raise InputError(f"{source} was trained for {weights.about['env']}, not {ruleset.env_id}")
    if trains_on_with and (learner != trains_on_with or "decisions" not in weights.about):
        raise InputError(f"{source} was not trained by the {trains_on_with} learner, so that cannot go on from it")
    env = ruleset if ruleset and trains_on_with else trained_on
    return learner_module(learner, "playing").agent_for(weights, source, env, parts or {})


def runs_in(given: Any) -> list[Path]:
    """The runs in a folder that `train --seeds` made; none for anything else."""
    if not isinstance(given, str | os.PathLike) or ((folder := Path(given).expanduser()) / WEIGHTS_FILE).exists():
        return []
    folders = (path for path in folder.glob("seed-*") if re.fullmatch(r"seed-\d+", path.name) and path.is_dir())
    return sorted(folders, key=lambda path: int(path.name.removeprefix("seed-")))


def shipped_version(name: object, ruleset: Ruleset) -> str | None:
    """The exact name of the shipped agent that `name` means."""
    versions = _versions_of(name.lower(), ruleset) if isinstance(name, str) else []
    return versions[0] if versions else None


def find_weights(source: PathLike, ruleset: Ruleset, fits: Callable[[Weights], bool] = lambda _: True) -> Weights:
    """Read a run's folder, a weight file, or the shipped network that `source` means, among those that `fits`."""
    files = kit_for(ruleset).weight_files()
    shipped = [read_shipped(files[name]) for name in _versions_of(source, ruleset) if name in files]
    if not shipped:
        return read_weights(Path(source).expanduser())
    if not (fitting := list(filter(fits, shipped))) and source not in files:
        known = " and ".join(sorted({repr(one.config["observation"]) for one in shipped if not one.config["sparse"]}))
        raise InputError(f"no {source} ships for that observation and `sparse`, only for {known} read alone")
    return (fitting or shipped)[0]


def other_rules_note(agent: Agent, ruleset: Ruleset) -> str | None:
    if agent.trained_rules in (None, ruleset.options):
        return None
    return f"{agent.version or 'the agent'} was trained on other rules: {describe_rules(agent.trained_rules or {})}"


def warn_of_other_rules(agent: Agent, ruleset: Ruleset) -> None:
    if note := other_rules_note(agent, ruleset):
        warnings.warn(f"{note}, so its chances may be far off", stacklevel=4)


def strongest(ruleset: Ruleset) -> str:
    return "expert" if shipped_version("expert", ruleset) else "rollout"


def _find(name: PathLike, ruleset: Ruleset, trust: bool) -> Any:
    path = Path(name).expanduser()
    if version := shipped_version(name, ruleset):
        if (path / "run.json").exists() or runs_in(path):
            warnings.warn(f"{name!r} is the shipped agent; for the run in that folder, write ./{name}", stacklevel=2)
        return _shipped_agent(version, ruleset)
    if runs := runs_in(path):
        raise InputError(f"{name} holds a run for each seed: choose one, such as {runs[0]}")
    if path.is_file() and path.suffix.lower() == ".zip":
        if not trust:
            raise InputError(
                f"SB3 unpickles {name}, which can run any code: if you trust it, evaluate it with --trust (trust=True)"
            )
        return require_training(_TORCH_AGENTS).load_zip(path)
    if path.is_dir() or (path.is_file() and path.suffix):
        return agent_from(read_weights(path), name, ruleset)
    if is_reference(name):
        try:
            return import_part(str(name))
        except InputError as error:
            error.args = (f"cannot load the agent {name!r}: {error}",)
            raise
    names = ", ".join(dict.fromkeys(version.partition("-")[0] for version in _makers(ruleset)))
    raise InputError(
        f"unknown agent {str(name)!r}: choose from {names}, or give a run's folder, a file or package.module:object"
    )


def _makers(ruleset: Ruleset) -> dict[str, Callable[[], Agent]]:
    kit = kit_for(ruleset)
    policies = {"random": random, "greedy": greedy, "heuristic": kit.heuristic}
    return {
        **{name: partial(CompiledAgent, policy) for name, policy in policies.items()},
        "rollout": partial(RolloutAgent, kit.heuristic),
        **{
            name: partial(_pretrained, path)
            for name, path in sorted(kit.weight_files().items())
            if name not in kit.experts
        },
        **kit.experts,
    }


def _pretrained(path: Path) -> Agent:
    return agent_from(read_shipped(path), path.stem)


def _versions_of(name: object, ruleset: Ruleset) -> list[str]:
    """The shipped agents that go by that name: those for the rules in force, and then those for the default rules.

    Each lot has the newest first. A version for other rules than the default has them in its name: expert-draw1-v0.
    """
    options = ruleset.game.OPTIONS
    changed = "".join(
        f"-{key}{value}".lower() for key, value in ruleset.options.items() if value != options[key].default
    )
    newest_first = sorted(_makers(ruleset), key=lambda version: (len(version), version), reverse=True)
    return [
        version
        for stem in dict.fromkeys([f"{name}{changed}", str(name)])
        for version in newest_first
        if stem in (version, re.sub(r"-v\d+$", "", version))
    ]


def _shipped_agent(version: str, ruleset: Ruleset) -> Agent:
    agent = _makers(ruleset)[version]()
    if re.search(r"-v\d+$", version):
        agent.version = version
    if version in ("heuristic", "rollout") and kit_for(ruleset).heuristic is not greedy:
        agent.env_id = ruleset.env_id
    elif version == "heuristic":
        agent.version = "greedy"  # So that every output says what really played.
    return agent
