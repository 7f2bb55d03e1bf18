"""The `evaluate` function, which plays several agents on the same deals."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.catalogue import (
    YARDSTICKS,
    Adapting,
    as_agent,
    check_observation_is_used,
    is_shipped,
    path_text,
    shipped_agent,
)
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.playing import WholeGames, play_games
from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.evaluation.groups import check_group
from solitaire_agents.evaluation.job import Job, open_job
from solitaire_agents.evaluation.report import Report, Result
from solitaire_agents.evaluation.winnability import run_solver, stored_bound
from solitaire_agents.games import kit_for
from solitaire_agents.games.models import models_named
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.checks import MAX_SEED, one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.game import MAX_MOVES, is_won
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import game_line, listed_moves

BOUNDS = ["auto", "solve", "none"]
Players = dict[str, tuple[Agent, str]]


def evaluate(
    env_id: str,
    agents: Mapping[str, Any] | Iterable[Any] | Any = None,
    deals: int | Iterable[Any] | PathLike = 10_000,
    split: str = "test",
    seed: int = 0,
    *,
    start: int = 0,
    rules: dict[str, Any] | None = None,
    bound: str = "auto",
    save_games: PathLike | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    chunk_size: int | None = None,
    progress: bool = False,
    observation: ObservationChoice | None = None,
    best_legal: bool = False,
    trust: bool = False,
    env: Any = None,
) -> Report:
    """Play every agent on the same deals, and compare each agent's win rate with that of the first.

    If an agent chooses an illegal action, the evaluation stops with an `InputError`.

    Args:
        env_id: The game, as a short name such as "windmill" or as a Gymnasium id.
        agents: A dict from names to agents, a list of agents, or one agent. An agent may be a shipped agent's name, a
            run's folder, a weight file, an `Agent`, an SB3 model, any object with an SB3-style `predict`, or a function
            `(observations, masks) -> actions` that takes a batch. A list or dict of agents under one name is a group,
            and so is a folder with several seeds: the report adds a row for the group's mean. The default is "greedy",
            "random", "heuristic" and "ppo".
        deals: The number of deals to play from `split`, a list of deals and positions, or the path of a deal file.
        split: The set that a number of deals is taken from: "test", "validation" or "train".
        seed: The seed of the agents' random choices, and of the hidden cards of any positions in `deals`.
        start: How many deals to skip at the start of `split`.
        rules: The game's rule options. Options that you leave out take their defaults.
        bound: Whether to report the upper bound: the share of deals that are winnable with every card visible. "auto"
            reports it if it is stored or quick to compute, "solve" always does, and "none" never does.
        save_games: The path of a new JSON Lines file, to which every episode is written.
        threads: The number of threads to use. The default is one for each core. Results do not depend on it.
        cluster: The address of a Dask scheduler to run on. Results do not depend on it.
        chunk_size: The number of deals that an agent plays in one batch. Results do not depend on it, except that a
            torch model's rounding varies with the batch size, which may very occasionally change a move.
        progress: Whether to show a progress bar.
        observation: The observation that policy functions receive, as a name or as a function of the tables (public
            game states). The default is "standard". An SB3 model needs this argument only if it was trained on a custom
            function. Other agents read their own observation, and naming one that no agent reads raises `InputError`.
        best_legal: Whether a model that does not support action masks, such as a plain PPO or DQN, should play its
            highest-scoring legal action. Without this option or `env`, such a model is rejected.
        trust: Whether to load SB3 .zip files. They contain pickles, so loading one can run any code.
        env: A Gymnasium env or an SB3 `VecEnv` with the wrappers used in training, through which the SB3 models and
            policies play the deals. Give a dict by agent name if the models need different envs. The env must have the
            same rules as the evaluation and, for a recurrent model, the same `skip_forced` as in training. It is reset
            and stepped, but not closed, and its normalisers do not update meanwhile. Results are read from the game
            inside the wrappers, and an episode that a wrapper ends early counts as a loss.

    Returns:
        A `Report`, which maps each agent's name to its `Result`. Print it to see the results table.
    """
    if env is not None and cluster is not None:
        raise InputError("an env cannot be sent to a cluster's workers: give env or cluster, not both")
    ruleset = find_ruleset(env_id, rules)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    bound = one_of("bound", bound, BOUNDS)
    if not (observation is None or callable(observation)):
        observation = ruleset.observer(observation).name
    if agents is None:
        names = [*YARDSTICKS, "ppo"] if models_named("ppo", ruleset) else YARDSTICKS
        agents = {name: shipped_agent(name, ruleset) for name in names}
    players, groups = _players(agents, ruleset, Adapting(observation, best_legal, trust), env)
    chosen = choose_deals(ruleset, deals, split, start, seed, rules or {})
    solver = kit_for(ruleset).make_solver(ruleset)
    with open_job(ruleset, chosen, save_games, threads, cluster, chunk_size, progress) as job:
        results = {name: _run_agent(job, ruleset, name, *player, seed) for name, player in players.items()}
        winnable = None if bound == "none" else stored_bound(ruleset, chosen)
        if winnable is None and (bound == "solve" or (bound == "auto" and solver.is_quick)):
            winnable = run_solver(job, solver)
        job.result = Report(ruleset, chosen, seed, results, groups, winnable, wanted_bound=bound != "none")
    return job.result


def _players(agents: Any, ruleset: Ruleset, adapting: Adapting, env: Any) -> tuple[Players, dict[str, list[str]]]:
    """Return two dicts by name: each agent with the exact name that outputs record, and each group's members."""
    if isinstance(agents, Mapping):
        entries = [(str(name), given) for name, given in agents.items()]
    else:
        listed = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
        entries = [
            (_name_of(given, f"agent {i + 1}" if i else "agent", ruleset), given) for i, given in enumerate(listed)
        ]
    players: Players = {}
    groups = {}
    for name, given in entries:
        members = _members(name, given, ruleset)
        if len(members) > 1:
            groups[name] = [member_name for member_name, _ in members]
        for member_name, member in members:
            if member_name in players:
                raise InputError(f"the agent {member_name!r} is listed twice: list it once, or use two names")
            own_env = env.get(member_name, env.get(name)) if isinstance(env, Mapping) else env
            agent = as_agent(member, ruleset, dataclasses.replace(adapting, env=own_env))
            players[member_name] = agent, agent.version or _name_of(member, member_name, ruleset)
    if not players:
        raise InputError("give at least one agent")
    _check_env_is_used(env, players, groups)
    check_observation_is_used(adapting.observation, (agent for agent, _ in players.values()))
    for name in groups.keys() & players.keys():
        warnings.warn(
            f"{name!r} names both a group and an agent: the report calls the group {name + ' (group)'!r}", stacklevel=3
        )
    return players, {f"{name} (group)" if name in players else name: members for name, members in groups.items()}


def _members(name: str, given: Any, ruleset: Ruleset) -> list[tuple[str, Any]]:
    """Return the name and value of each member if `given` is a group, or else of the single agent."""
    if isinstance(given, str | os.PathLike) and not is_shipped(given, ruleset):
        runs = [run.path for run in RunFolder(given).seeds().values()]
        given = runs if len(runs) > 1 else next(iter(runs), given)
    if not isinstance(given, list | tuple | Mapping):
        return [(name, given)]
    if len(given) < 2:
        raise InputError(f"the group {name!r} needs at least two runs: add a run, or give the agent without a list")
    named = ((_name_of(member, f"{name}[{i}]", ruleset), member) for i, member in enumerate(given))
    members = [(str(key), member) for key, member in (given.items() if isinstance(given, Mapping) else named)]
    check_group(name, [member for _, member in members if not is_shipped(member, ruleset)])
    return members


def _check_env_is_used(env: Any, players: Players, groups: dict[str, list[str]]) -> None:
    models = {name for name, (agent, _) in players.items() if isinstance(agent, WholeGames)}
    if isinstance(env, Mapping):
        for name in env:
            if models.isdisjoint(groups.get(name, [name])):
                raise InputError(f"env names {name!r}, but no SB3 model among the agents has that name")
    elif env is not None and not models:
        raise InputError("env is used only by SB3 models, and none of the agents is one: leave env out")


def _name_of(given: Any, otherwise: str, ruleset: Ruleset) -> str:
    if isinstance(given, Path):
        return path_text(given, ruleset)
    return given if isinstance(given, str) else otherwise


def _run_agent(job: Job, ruleset: Ruleset, name: str, agent: Agent, exact_name: str, seed: int) -> Result:
    play = partial(_play_chunk, ruleset, name, exact_name, agent, seed, job.games_file is not None)
    cards = np.zeros(len(job.deals), np.min_scalar_type(ruleset.cards))
    seconds = job.run(name, play, cards, agent.chunk_size, agent.thread_safe)
    return Result(ruleset, job.deals, exact_name, agent.trained_rules, cards, seconds)


def _play_chunk(
    ruleset: Ruleset, name: str, exact_name: str, agent: Agent, seed: int, saves_games: bool, chunk: Deals
) -> tuple[np.ndarray, str]:
    begun = chunk.games(ruleset)
    actions = np.full((len(chunk), MAX_MOVES + 1 if saves_games else 0), -1, np.int8)
    ends = play_games(ruleset, name, agent, begun, seed, chunk.places, actions)
    games = (
        game_line(ruleset, exact_name, deck, listed_moves(moves), bool(won), start)
        for start, deck, moves, won in zip(chunk.items, begun.decks, actions, is_won(ends), strict=True)
    )
    return ends["foundation_cards"].copy(), "".join(games) if saves_games else ""
