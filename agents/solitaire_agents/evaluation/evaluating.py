"""Plays agents on the same deals."""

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
    """Play every agent on the same deals, and compare each with the first. An illegal action stops it with an error.

    agents: `{name: agent}`, a list, or just one. An agent is a name, a run's folder or file, an `Agent`, an SB3
        model, any object with its `predict`, or a callable `(observations, masks) -> actions`. A list or a dict
        under one name is a group of runs, and so is a folder of several seeds. The default is "greedy",
        "random", "heuristic" and "ppo".
    deals: how many of `split` to play, from `start`; a list of deals and positions; or a deal file's path.
    seed: of the agents' randomness, and of the hidden cards of each position.
    bound: "auto" gives the clairvoyant bound if it is stored or quick, "solve" always, and "none" never.
    threads, cluster, chunk_size: where and how the work is done. They change no result, but that a live torch
        model's rounding, and so a rare move, may differ with the chunk's size.
    observation: what callables are shown, by name or as a function of the tables. The default is "standard". Models
        need only a function given. Other agents read their own, and it is refused if no agent reads it.
    best_legal: let a model that knows no masks, such as a plain PPO or DQN, play its best legal action.
    trust: open SB3's .zip files, which are pickles and can run any code.
    env: a Gymnasium env or an SB3 `VecEnv`, wrapped as in training, through which the SB3 models and policies play
        our deals; or a dict of those by the agents' names. It must have the evaluation's rules. It is reset and
        stepped, its normalisers learn nothing meanwhile, and it is left open. Results are read from the game
        inside it, and a game that a wrapper ends early is not won.
    """
    if env is not None and cluster is not None:
        raise InputError("env stays in this process: give env or a cluster, not both")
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
    """Each agent with the exact name that outputs record, and each group's members."""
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
                raise InputError(f"the agent {member_name!r} is listed twice")
            own_env = env.get(member_name, env.get(name)) if isinstance(env, Mapping) else env
            agent = as_agent(member, ruleset, dataclasses.replace(adapting, env=own_env))
            players[member_name] = agent, agent.version or _name_of(member, member_name, ruleset)
    if not players:
        raise InputError("give at least one agent")
    _check_env_is_used(env, players, groups)
    check_observation_is_used(adapting.observation, (agent for agent, _ in players.values()))
    for name in groups.keys() & players.keys():
        warnings.warn(
            f"{name!r} names both a group and an agent: here the group is {name + ' (group)'!r}", stacklevel=3
        )
    return players, {f"{name} (group)" if name in players else name: members for name, members in groups.items()}


def _members(name: str, given: Any, ruleset: Ruleset) -> list[tuple[str, Any]]:
    """The one agent that is given under a name, or each of a group's."""
    if isinstance(given, str | os.PathLike) and not is_shipped(given, ruleset):
        runs = [run.path for run in RunFolder(given).seeds().values()]
        given = runs if len(runs) > 1 else next(iter(runs), given)
    if not isinstance(given, list | tuple | Mapping):
        return [(name, given)]
    if len(given) < 2:
        raise InputError(f"the group {name!r} needs at least two runs")
    named = ((_name_of(member, f"{name}[{i}]", ruleset), member) for i, member in enumerate(given))
    members = [(str(key), member) for key, member in (given.items() if isinstance(given, Mapping) else named)]
    check_group(name, [member for _, member in members if not is_shipped(member, ruleset)])
    return members


def _check_env_is_used(env: Any, players: Players, groups: dict[str, list[str]]) -> None:
    models = {name for name, (agent, _) in players.items() if isinstance(agent, WholeGames)}
    if isinstance(env, Mapping):
        for name in env:
            if models.isdisjoint(groups.get(name, [name])):
                raise InputError(f"env names {name!r}, which is no SB3 model among the agents")
    elif env is not None and not models:
        raise InputError("env is for SB3 models, and there is none among the agents")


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
