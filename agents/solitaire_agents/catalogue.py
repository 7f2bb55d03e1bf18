"""Turns whatever a user gives as an agent (a name, a path, a function or a model) into an `Agent`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.assembly import network_agent, with_class
from solitaire_agents.core.agent import Agent, CompiledAgent, FunctionAgent, Newest, for_rules, random
from solitaire_agents.core.components import findable_reference, import_component, name_of, takes_argument
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.games import kit_for, shipped_kits
from solitaire_agents.games.models import every_model, models_named, weights_of
from solitaire_agents.networks.spec import PolicySpec, read_spec
from solitaire_agents.search.effort import EXPERT, Effort
from solitaire_agents.search.rollout import RolloutAgent
from solitaire_agents.storage.run_folder import RunFolder, read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.checks import MAX_SEED, offer, whole_number
from solitaire_env.core.engine import greedy
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.files import PathLike
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset

BASELINES = ("random", "greedy", "heuristic", "rollout")
YARDSTICKS = ("greedy", "random", "heuristic")
"""The baselines that are fast enough to be evaluated beside every trained agent."""


@dataclass(frozen=True)
class Adapting:
    """Options for wrapping a user's function or model as an agent. Most are arguments of `evaluate`; see there."""

    observation: ObservationChoice | None = None
    best_legal: bool = False
    trust: bool = False
    skips_forced: bool | None = None
    """Whether the function or model was trained with `skip_forced`, or None if the caller does not know."""
    env: Any = None
    """The user's env, through which an SB3 model is to play."""


def load_agent(
    name: PathLike,
    env_id: str,
    seed: int = 0,
    rules: dict[str, Any] | None = None,
    observation: ObservationChoice | None = None,
    network: type | None = None,
) -> Agent:
    """Load an agent by name or path. Play it in an env with `env.step(agent.choose(env))`.

    Args:
        name: The name of a shipped agent, such as "heuristic" or "expert"; a run's folder; a weight file; or a
            reference of the form `package.module:object` to your own function, `Agent` or model.
        env_id: The game, as a short name such as "windmill" or as a Gymnasium id.
        seed: The seed of any random choices that the agent makes in `choose`.
        rules: The game's rule options. A name such as "expert" loads the newest version that was trained on these
            rules, or else the newest for the default rules. `choose` switches version if it is given an env with other
            rules.
        observation: The observation that a policy function receives, as a name or a function of the tables (public game
            states). By default, `choose(env)` gives the function that env's observation. Other agents read the
            observation that they were built for, and naming a different one raises `InputError`.
        network: The torch module class that a run or weight file was trained with. It is needed only if the class can
            no longer be found under the name that the file stores.

    Returns:
        The agent.
    """
    ruleset = find_ruleset(env_id, rules)
    given: Any = name
    if network is not None:
        weights = find_weights(name, ruleset)
        given = network_agent(weights, name, ruleset, with_class(weights, name, network))
    agent = as_agent(given, ruleset, Adapting(observation))
    check_observation_is_used(observation, [agent])
    agent.seed = whole_number("seed", seed, 0, MAX_SEED)
    return agent


def as_agent(given: Any, ruleset: Ruleset, adapting: Adapting = Adapting()) -> Agent:
    """Convert a name, a path, an `Agent` or its class, an object with `predict`, or a function to an `Agent`."""
    if is_shipped(given, ruleset):
        given = shipped_agent(given.lower(), ruleset)
    elif isinstance(given, str | os.PathLike):
        given = _load(given, ruleset, adapting.trust)
    if isinstance(given, type) and issubclass(given, Agent):
        with blaming(f"the agent {given.__name__}"):
            given = given()

    if isinstance(given, Agent):
        agent = given
    elif adapting.env is not None and hasattr(given, "predict") and hasattr(given, "observation_space"):
        with extra("train"):
            from solitaire_agents.sb3.through_env import EnvPlayer
        agent = EnvPlayer(given, adapting.env, ruleset, adapting.best_legal)
    elif _plays_by_predict(given):
        from solitaire_agents.sb3.live_model import ModelAgent

        observation = adapting.observation or "standard"
        agent = ModelAgent(given, ruleset, observation, adapting.best_legal, adapting.skips_forced)
    elif callable(given):
        agent = FunctionAgent(given, adapting.observation)
        agent.skip_forced = bool(adapting.skips_forced)
    else:
        raise InputError(
            f"{given!r} is not an agent: give an agent's name, a path, an Agent, an object with a predict method, "
            "or a function (observations, masks) -> actions"
        )
    return for_rules(agent, ruleset)


def check_observation_is_used(observation: ObservationChoice | None, agents: Iterable[Agent]) -> None:
    """Raise `InputError` if the user named an observation that none of the agents reads."""
    read = [agent._reads() for agent in agents]
    if observation is not None and observation not in read:
        own = " and ".join(dict.fromkeys(map(_observation_text, read)))
        raise InputError(
            f"no agent would be shown the observation {_observation_text(observation)}. Shipped agents, runs and "
            f"models read their own{f' (here, {own})' if own else ''}, so leave the observation out. To show a trained "
            "network another observation, call the module from load_network in a function of your own"
        )


def _observation_text(observation: ObservationChoice) -> str:
    return repr(observation) if isinstance(observation, str) else name_of(observation)


def is_shipped(given: object, ruleset: Ruleset) -> bool:
    """Return whether `given` is the name of a shipped agent. A `Path`, or a string with a slash, never is."""
    if not (isinstance(given, str) and _is_taken(given, ruleset)):
        return False
    if RunFolder(given).holds_runs():
        raise InputError(
            f"{given!r} is both a shipped agent and a run's folder here: write ./{given} for the run, "
            "or rename the folder to use the shipped agent"
        )
    return True


def path_text(path: os.PathLike[str], ruleset: Ruleset) -> str:
    """Return a path as a string, with "./" in front if it would otherwise be read as a shipped agent's name."""
    text = os.fspath(path)
    return f"./{text}" if _is_taken(text, ruleset) else text


def shipped_agent(name: str, ruleset: Ruleset) -> Agent:
    """Load a baseline, or a shipped model by its exact name (such as "expert-v2") or its kind (such as "expert")."""
    if name in BASELINES:
        return _baseline(name, ruleset)
    kit = kit_for(ruleset)
    model = models_named(name, ruleset)[0]
    if model.name in kit.experts:
        agent = kit.experts[model.name]()
    else:
        effort = model.effort or (EXPERT if model.kind == "expert" else Effort())
        agent = network_agent(weights_of(model, kit), model.name, effort=effort)
    agent.version = model.name
    agent.newest_of = None if name == model.name else Newest(name, shipped_agent)
    return agent


def strongest(ruleset: Ruleset) -> str:
    """Return the name of the strongest kind of agent that ships for this game."""
    return "expert" if models_named("expert", ruleset) else "rollout"


def find_weights(source: PathLike, ruleset: Ruleset, reads: tuple[str, str] | None = None) -> Weights:
    """Read the weights of a run's folder, a weight file, or the newest shipped network that `source` names.

    The versions of "ppo" read different inputs. If `reads` is given, as the values of the config keys `observation` and
    `sparse`, then "ppo" means the newest version that was trained with those values.
    """
    name = str(source).lower()
    models = [model for model in models_named(name, ruleset) if model.weights] if is_shipped(source, ruleset) else []
    if not models:
        return read_weights(source)
    for model in models:
        weights = weights_of(model, kit_for(ruleset))
        spec = read_spec(weights, model.name)
        if (
            name != "ppo"
            or not isinstance(spec, PolicySpec)
            or reads in (None, (spec.shape.observation, spec.shape.sparse))
        ):
            return weights
    names = ", ".join(model.name for model in models)
    raise InputError(f"no {source} ships for that observation and `sparse` setting: name one of the versions {names}")


def _is_taken(name: str, ruleset: Ruleset) -> bool:
    return name.lower() in BASELINES or bool(models_named(name.lower(), ruleset))


def _baseline(name: str, ruleset: Ruleset) -> Agent:
    heuristic = kit_for(ruleset).heuristic
    if name in ("random", "greedy"):
        return CompiledAgent(random if name == "random" else greedy)
    agent = RolloutAgent(heuristic) if name == "rollout" else CompiledAgent(heuristic)
    if heuristic is not greedy:
        agent.env_id = ruleset.env_id
    elif name == "heuristic":
        agent.version = "greedy"  # This game has no heuristic, so reports should say that greedy played instead.
    return agent


def _load(name: PathLike, ruleset: Ruleset, trust: bool) -> Any:
    """Load the agent, SB3 model or user's object that a path or a `package.module:object` reference points to."""
    path = Path(name).expanduser()
    runs = [run.path for run in RunFolder(path).seeds().values()]
    if runs:
        raise InputError(f"{name} holds a run for each seed: choose one, such as {runs[0]}")
    if path.is_file() and path.suffix.lower() == ".zip":
        if not trust:
            raise InputError(
                f"SB3 unpickles {name} to load it, which can run any code. If you trust the file, "
                "evaluate it with --trust (in Python, trust=True)"
            )
        with extra("train"):
            from solitaire_agents.sb3.zips import load_zip
        return load_zip(path)
    if path.is_dir() or (path.is_file() and path.suffix):
        return network_agent(read_weights(path), name, ruleset)
    if reference := findable_reference(name):
        try:
            return import_component(reference)
        except InputError as error:
            error.args = (f"cannot load the agent {name!r}: {error}",)
            raise
    if not isinstance(name, str) or path.name != name:
        raise InputError(f"unknown agent {str(name)!r}: there is no run's folder or weight file at that path")
    raise InputError(_no_such_agent(name, ruleset))


def shipped_names() -> list[str]:
    """Return the names of the baselines, and every kind of agent that ships for at least one game."""
    kinds = (model.kind for kit in shipped_kits().values() for model in every_model(kit))
    return list(dict.fromkeys([*BASELINES, *kinds]))


def _no_such_agent(name: str, ruleset: Ruleset) -> str:
    games = [
        game
        for game, kit in shipped_kits().items()
        if any(name.lower() in (model.name, model.kind) for model in every_model(kit))
    ]
    if games:
        return f"the agent {name!r} ships only for {' and '.join(games)}, not for {ruleset.env_id}"
    kinds = [model.kind for model in every_model(kit_for(ruleset))]
    choices = offer(name, [*BASELINES, *kinds])
    return f"unknown agent {name!r}: {choices}, or give a run's folder, a weight file or package.module:object"


def _plays_by_predict(given: Any) -> bool:
    """Return whether to play an object through its `predict` method.

    An object that is also callable is called instead, unless it is an SB3 policy or its `predict` takes masks.
    """
    if not hasattr(given, "predict"):
        return False
    return not callable(given) or hasattr(given, "observation_space") or takes_argument(given.predict, "action_masks")
