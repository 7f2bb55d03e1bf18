"""Finds agents by name, and makes agents of users' policies."""

import pkgutil
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from solitaire_agents.agent import Agent, FunctionAgent, ModelAgent
from solitaire_agents.baselines import baseline_agents, heuristic_for
from solitaire_agents.experts.eagle_wing import EagleWingExpert
from solitaire_agents.experts.windmill import WindmillExpert
from solitaire_agents.networks.policy import NetworkAgent
from solitaire_agents.networks.weights import NEWEST, policy_weights, shipped_weights
from solitaire_agents.search.rollout import RolloutAgent
from solitaire_env.checks import MAX_SEED, whole_number
from solitaire_env.files import PathLike
from solitaire_env.registry import find_ruleset
from solitaire_env.ruleset import Ruleset

_EXPERTS: dict[str, Callable[[Ruleset], Agent]] = {
    EagleWingExpert.env_id: lambda ruleset: EagleWingExpert(),
    WindmillExpert.env_id: lambda ruleset: WindmillExpert(shipped_weights(ruleset, "expert-v0")),
}


def load_agent(name: PathLike, env_id: str, seed: int = 0) -> Agent:
    """Load a shipped agent, a run's folder or `package.module:object`. `seed` is for the randomness of `choose`."""
    agent = as_agent(name, find_ruleset(env_id))
    agent.seed = whole_number("seed", seed, 0, MAX_SEED)
    return agent


def as_agent(given: Any, ruleset: Ruleset) -> Agent:
    """Take a name, a folder, an `Agent` or its class, a MaskablePPO, or `(observations, masks) -> actions`."""
    if isinstance(given, str | Path):
        given = _find(given, ruleset)
    if isinstance(given, type) and issubclass(given, Agent):
        given = given()
    if isinstance(given, Agent):
        agent = given
    elif hasattr(given, "predict") and hasattr(given, "observation_space"):
        agent = ModelAgent(given)
    elif callable(given):
        agent = FunctionAgent(given)
    else:
        raise ValueError(f"{given!r} is not an agent's name, an Agent, a MaskablePPO or a callable")
    agent._check_game(ruleset)
    return agent


def strongest(ruleset: Ruleset) -> str:
    return "expert" if ruleset.env_id in _EXPERTS else "rollout"


def _find(name: str | Path, ruleset: Ruleset) -> Any:
    shipped = _shipped(ruleset)
    if isinstance(name, str) and NEWEST.get(name.lower(), name.lower()) in shipped:
        if (Path(name) / "run.json").exists():
            warnings.warn(f"{name!r} is the shipped agent; for the run in that folder, write ./{name}", stacklevel=2)
        return shipped[NEWEST.get(name.lower(), name.lower())]()
    if Path(name).is_dir():
        return NetworkAgent(policy_weights(ruleset, Path(name)))
    if re.fullmatch(r"[\w.]+:[\w.]+", str(name)):
        try:
            return pkgutil.resolve_name(str(name))
        except (ImportError, AttributeError) as error:
            raise ValueError(f"cannot load the agent {name!r}: {error}") from None
    names = ", ".join(version.partition("-")[0] for version in shipped)
    raise ValueError(
        f"unknown agent {str(name)!r}: choose from {names}, or give a run's folder or package.module:object"
    )


def _shipped(ruleset: Ruleset) -> dict[str, Callable[[], Agent]]:
    makers: dict[str, Any] = {name: lambda agent=agent: agent for name, agent in baseline_agents(ruleset).items()}
    makers["rollout"] = lambda: RolloutAgent(heuristic_for(ruleset))
    if ruleset.env_id in _EXPERTS:
        makers["ppo-v0"] = lambda: NetworkAgent(shipped_weights(ruleset, "ppo-v0"), "ppo-v0")
        makers["expert-v0"] = lambda: _EXPERTS[ruleset.env_id](ruleset)
    return makers
