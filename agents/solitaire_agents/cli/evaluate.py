"""The `evaluate` and `solve` commands."""

import argparse
from pathlib import Path
from typing import Any

from solitaire_agents.catalogue import shipped_names
from solitaire_agents.cli.arguments import (
    add_cluster,
    add_command,
    add_game,
    add_list,
    add_observation,
    chosen_observation,
    count,
    read_pairs,
)
from solitaire_agents.cli.outputs import check_plot, check_table, deliver
from solitaire_agents.evaluation.evaluating import BOUNDS, evaluate
from solitaire_agents.evaluation.job import as_json_text
from solitaire_agents.evaluation.winnability import solve
from solitaire_env.core.deals import SPLITS
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import check_new_files


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "evaluate", run_evaluate)
    names = f"{', '.join(shipped_names())}, a run, module:object, or GROUP=RUN,..."
    add_list(parser, "--agents", "NAME", f"{names} (default: greedy random heuristic ppo)")
    _add_shared(parser, 10_000)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the agents' randomness")
    parser.add_argument(
        "--bound", choices=BOUNDS, default="auto", help="auto shows it if it is stored or quick to solve"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the results as png, svg, pdf or jpg")
    parser.add_argument("--table", type=Path, metavar="FILE", help="write the table as csv, md or tex")
    add_observation(parser)
    parser.add_argument("--best-legal", action="store_true", help="play a model that knows no masks, such as a DQN")
    parser.add_argument("--trust", action="store_true", help="open SB3's .zip files, which can run any code")

    parser = add_command(commands, "solve", run_solve)
    _add_shared(parser, 1000)
    parser.add_argument("--budget", type=count, metavar="N", help="the most positions to visit for one deal")


def run_evaluate(args: argparse.Namespace) -> None:
    """Play agents on the same deals, and compare each with the first."""
    check_new_files(args.json, args.save_games, args.plot, args.table)
    plot_kind = check_plot(args.plot)
    table_kind = check_table(args.table)
    observation = chosen_observation(args)
    how = {name: getattr(args, name) for name in ("seed", "bound", "best_legal", "trust")}
    deliver(
        lambda: evaluate(args.game, _read_agents(args.agents) or None, observation=observation, **how, **_shared(args)),
        (args.json, lambda report: as_json_text(report.as_json())),
        (args.table, lambda report: report.as_table(table_kind)),
        (args.plot, lambda report: report.plot().image(plot_kind)),
    )


def run_solve(args: argparse.Namespace) -> None:
    """Find which deals can be won with every card in view."""
    check_new_files(args.json, args.save_games)
    deliver(
        lambda: solve(args.game, budget=args.budget, **_shared(args)),
        (args.json, lambda bound: as_json_text(bound.as_json())),
    )


def _add_shared(parser: argparse.ArgumentParser, default_deals: int) -> None:
    add_game(parser)
    deals = parser.add_mutually_exclusive_group()
    deals.add_argument(
        "--deals", type=count, default=default_deals, metavar="N", help="how many (default: %(default)s)"
    )
    deals.add_argument("--deal-file", type=Path, metavar="FILE", help="one deal a line: a number or a pack")
    add_list(deals, "--deal", "N", "just these: each a number, or pysol:N")
    parser.add_argument("--split", choices=SPLITS, default="test", help="which deals (default: %(default)s)")
    parser.add_argument("--start", type=count, default=0, metavar="K", help="skip the split's first K deals")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure")
    parser.add_argument("--save-games", type=Path, metavar="FILE", help="write the games as JSON Lines")
    parser.add_argument("--threads", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("--chunk-size", type=count, metavar="N", help="deals in one piece of work")
    add_cluster(parser)


def _shared(args: argparse.Namespace) -> dict[str, Any]:
    passed_on = {
        name: getattr(args, name) for name in ("split", "start", "save_games", "threads", "cluster", "chunk_size")
    }
    return passed_on | {
        "deals": args.deal_file or args.deal or args.deals,
        "rules": read_pairs(args.rules),
        "progress": True,
    }


def _read_agents(words: list[str]) -> dict[str, Any]:
    agents: dict[str, Any] = {}
    for word in words:
        name, equals, runs = (word, "", "") if Path(word).exists() else word.partition("=")
        if name in agents:
            raise InputError(f"the agent {name!r} is listed twice")
        agents[name] = name if not equals else runs.split(",") if "," in runs else runs
    return agents
