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
from solitaire_agents.core.libraries import require_training
from solitaire_agents.core.live_model import ModelAgent
from solitaire_agents.core.observing import ObservationChoice, check_observation
from solitaire_agents.core.parts import import_part, imported_part, is_reference
from solitaire_agents.core.policy import NetworkAgent
from solitaire_agents.core.weights import WEIGHTS_FILE, Weights, read_shipped, read_weights
from solitaire_agents.games import kit_for
from solitaire_agents.search.rollout import RolloutAgent
from solitaire_agents.search.value_agent import ValueAgent
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.files import PathLike
from solitaire_env.core.observer import observations_of
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset

_TORCH_AGENTS = "solitaire_agents.training.ppo.loading"  # Imported only for the agents that cannot do without torch.


@dataclass(frozen=True)
class Adapting:
    """How to play users' functions and models. `evaluate` explains each."""

    observation: ObservationChoice = "standard"
    best_legal: bool = False
    trust: bool = False


def load_agent(name: PathLike, env_id: str, seed: int = 0) -> Agent:
    """Load a shipped agent, a run's folder, a weight file or `package.module:object`. `seed` is for `choose`."""
    agent = as_agent(name, find_ruleset(env_id))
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
        agent = ModelAgent(given, ruleset, adapting.observation, adapting.best_legal)
    elif callable(given):
        agent = FunctionAgent(given, adapting.observation)
    else:
        raise InputError(f"{given!r} is not an agent's name, an Agent, an SB3 model or a callable")
    agent._check_game(ruleset)
    return agent


def agent_from(weights: Weights, source: object, parts: dict[str, Any] | None = None) -> Agent:
    """The agent that plays these weights. `parts` holds the user's objects, where the caller has them at hand."""
    config, ruleset = weights.config, weights.ruleset()
    if config["learner"] == "td":
        features = kit_for(ruleset).features
        if features is None or str(features) != weights.about["observation"]:
            raise InputError(f"{source} was trained on other features than {ruleset.env_id} has")
        return ValueAgent(weights, features)
    observation = stored_part(weights, "observation", parts)
    check_observation(observation, ruleset, weights.about, source)
    if not config["features_extractor"]:
        return NetworkAgent(weights, observation)
    extractor = stored_part(weights, "features_extractor", parts)
    return require_training(_TORCH_AGENTS).ExtractorAgent(weights, observation, extractor)


def stored_part(weights: Weights, key: str, parts: dict[str, Any] | None = None) -> Any:
    """The value of a config key that may name an object of the user's."""
    value = weights.config[key]
    return parts[key] if parts and key in parts else imported_part(value) if ":" in value else value


def runs_in(given: Any) -> list[Path]:
    """The runs in a folder that `train --seeds` made; none for anything else."""
    if not isinstance(given, str | os.PathLike) or (Path(given) / WEIGHTS_FILE).exists():
        return []
    folders = (path for path in Path(given).glob("seed-*") if re.fullmatch(r"seed-\d+", path.name) and path.is_dir())
    return sorted(folders, key=lambda path: int(path.name.removeprefix("seed-")))


def shipped_version(name: object, ruleset: Ruleset) -> str | None:
    """The exact name of the shipped agent that `name` means. Without a version, that is the newest."""
    versions = _versions_of(name.lower(), ruleset) if isinstance(name, str) else []
    return versions[0] if versions else None


def find_weights(source: PathLike, ruleset: Ruleset, observation: str | None = None) -> Weights:
    """Read a run's folder, a weight file, or the newest shipped network of that name that reads `observation`."""
    files = kit_for(ruleset).weight_files()
    shipped = [read_shipped(files[name]) for name in _versions_of(source, ruleset) if name in files]
    if not shipped:
        weights = read_weights(Path(source))
        weights.check_game(ruleset, source)
        return weights
    fitting = [weights for weights in shipped if observation in (None, weights.config["observation"])]
    if not fitting and source not in files:
        known = " and ".join(sorted({repr(weights.config["observation"]) for weights in shipped}))
        raise InputError(f"no {source} ships for the observation {observation!r}, only for {known}")
    return (fitting or shipped)[0]


def check_reads(weights: Weights, ruleset: Ruleset, source: object) -> None:
    """Another version of a game may give other numbers under the same name. An agent makes its own; a model cannot."""
    name = weights.config["observation"]
    if observations_of(ruleset.game).get(name) != observations_of(weights.ruleset().game).get(name):
        raise InputError(f"{source} reads the {name!r} observation of {weights.about['env']}, not {ruleset.env_id}'s")


def strongest(ruleset: Ruleset) -> str:
    return "expert" if shipped_version("expert", ruleset) else "rollout"


def _find(name: PathLike, ruleset: Ruleset, trust: bool) -> Any:
    path = Path(name)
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
        return agent_from(find_weights(path, ruleset), name)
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
    """The shipped agents that go by that name, the newest first."""
    versions = [version for version in _makers(ruleset) if name in (version, re.sub(r"-v\d+$", "", version))]
    return sorted(versions, key=lambda version: (len(version), version), reverse=True)


def _shipped_agent(version: str, ruleset: Ruleset) -> Agent:
    agent = _makers(ruleset)[version]()
    if re.search(r"-v\d+$", version):
        agent.version = version
    if version in ("heuristic", "rollout") and kit_for(ruleset).heuristic is not greedy:
        agent.env_id = ruleset.env_id
    elif version == "heuristic":
        agent.version = "greedy"  # So that every output says what really played.
    return agent
