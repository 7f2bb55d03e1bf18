"""Plays agents on the same deals."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.catalogue import Adapting, as_agent, is_shipped, path_text
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.playing import play_games
from solitaire_agents.core.runs import runs_in
from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.evaluation.groups import check_group
from solitaire_agents.evaluation.job import Job, open_job
from solitaire_agents.evaluation.report import Report
from solitaire_agents.evaluation.result import Result
from solitaire_agents.evaluation.solving import run_solver
from solitaire_agents.evaluation.stored_verdicts import stored_bound
from solitaire_agents.games import kit_for
from solitaire_env.core.checks import MAX_SEED, one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.game import MAX_MOVES, is_won
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import game_line, listed_moves

BOUNDS = ["auto", "solve", "none"]


def evaluate(
    env_id: str,
    agents: Mapping[str, Any] | Iterable[Any] | Any,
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
    observation: ObservationChoice = "standard",
    best_legal: bool = False,
    trust: bool = False,
) -> Report:
    """Play every agent on the same deals, and compare each with the first.

    agents: `{name: agent}`, a list, or just one. An agent is a name, a run's folder or file, an `Agent`, an SB3
        model, any object with its `predict`, or a callable `(observations, masks) -> actions`. A list or a dict
        under one name is a group of runs, and so is a folder of several seeds.
    deals: how many of `split` to play, from `start`; a list of deals and positions; or a deal file's path.
    seed: of the agents' randomness, and of the hidden cards of each position.
    bound: "auto" gives the clairvoyant bound if it is stored or quick, "solve" always, and "none" never.
    threads, cluster, chunk_size: where and how the work is done. They change no result, but that a live torch
        model's rounding, and so a rare move, may differ with the chunk's size.
    observation: what callables are shown, by name or as a function of the tables. Models need only a function given.
    best_legal: let a model that knows no masks, such as a plain PPO or DQN, play its best legal action.
    trust: open SB3's .zip files, which are pickles and can run any code.
    """
    ruleset = find_ruleset(env_id, rules)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    bound = one_of("bound", bound, BOUNDS)
    observation = observation if callable(observation) else ruleset.observer(observation).name
    players, groups = _players(agents, ruleset, Adapting(observation, best_legal, trust))
    chosen = choose_deals(ruleset, deals, split, start, seed, rules or {})
    solver = kit_for(ruleset).make_solver(ruleset)
    with open_job(ruleset, chosen, save_games, threads, cluster, chunk_size, progress) as job:
        results = {name: _run_agent(job, ruleset, name, *player, seed) for name, player in players.items()}
        winnable = None if bound == "none" else stored_bound(ruleset, chosen)
        if winnable is None and (bound == "solve" or (bound == "auto" and solver.is_quick)):
            winnable = run_solver(job, solver)
        job.result = Report(ruleset, chosen, seed, results, groups, winnable, wanted_bound=bound != "none")
    return job.result


def _players(
    agents: Any, ruleset: Ruleset, adapting: Adapting
) -> tuple[dict[str, tuple[Agent, str]], dict[str, list[str]]]:
    """Each agent with the exact name that outputs record, and each group's members."""
    if isinstance(agents, Mapping):
        entries = [(str(name), given) for name, given in agents.items()]
    else:
        listed = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
        entries = [
            (_name_of(given, f"agent {i + 1}" if i else "agent", ruleset), given) for i, given in enumerate(listed)
        ]
    players, groups = {}, {}
    for name, given in entries:
        runs = [] if is_shipped(given, ruleset) else runs_in(given)
        if runs:
            given = runs if len(runs) > 1 else runs[0]
        members = [(name, given)]
        if isinstance(given, list | tuple | Mapping):
            if len(given) < 2:
                raise InputError(f"the group {name!r} needs at least two runs")
            named = ((_name_of(member, f"{name}[{i}]", ruleset), member) for i, member in enumerate(given))
            members = [(str(key), member) for key, member in (given.items() if isinstance(given, Mapping) else named)]
            check_group(name, [member for _, member in members if not is_shipped(member, ruleset)])
            groups[name] = [member_name for member_name, _ in members]
        for member_name, member in members:
            if member_name in players:
                raise InputError(f"the agent {member_name!r} is listed twice")
            agent = as_agent(member, ruleset, adapting)
            players[member_name] = agent, agent.version or _name_of(member, member_name, ruleset)
    if not players:
        raise InputError("give at least one agent")
    for name in groups.keys() & players.keys():
        warnings.warn(
            f"{name!r} names both a group and an agent: here the group is {name + ' (group)'!r}", stacklevel=3
        )
    return players, {f"{name} (group)" if name in players else name: members for name, members in groups.items()}


def _name_of(given: Any, otherwise: str, ruleset: Ruleset) -> str:
    if isinstance(given, Path):
        return path_text(given, ruleset)
    return given if isinstance(given, str) else otherwise


def _run_agent(job: Job, ruleset: Ruleset, name: str, agent: Agent, exact_name: str, seed: int) -> Result:
    result = Result(ruleset, job.deals, exact_name, agent.trained_rules)
    play = partial(_play_chunk, ruleset, name, result.agent, agent, seed, job.games_file is not None)
    for start, placed, seconds in job.run(name, play, agent.chunk_size, agent.thread_safe):
        result._add(start, placed)
        result.seconds += seconds
    return result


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
