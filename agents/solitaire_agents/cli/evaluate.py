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
    agents = (
        "the agents to evaluate (default: greedy random heuristic ppo). Each is a shipped agent "
        f"({', '.join(shipped_names())}), a run's folder, a weight file, module:object for your own code, "
        "or LABEL=RUN,RUN,... for a group of runs whose mean is reported too"
    )
    add_list(parser, "--agents", "NAME", agents)
    _add_shared(parser, 10_000)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="random seed for the agents' choices (default: %(default)s)"
    )
    parser.add_argument(
        "--bound",
        choices=BOUNDS,
        default="auto",
        help="whether to report the share of deals that are winnable with every card visible: auto (the default) does "
        "if that is stored or quick to compute, solve always does, and none never does",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="plot the results in a new .png, .svg, .pdf or .jpg file"
    )
    parser.add_argument(
        "--table", type=Path, metavar="FILE", help="write the results table to a new .csv, .md or .tex file"
    )
    add_observation(parser)
    parser.add_argument(
        "--best-legal",
        action="store_true",
        help="have a model without action masks, such as a DQN, play its highest-scoring legal action",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="allow loading SB3 .zip files, which contain pickles and so can run any code",
    )

    parser = add_command(commands, "solve", run_solve)
    _add_shared(parser, 1000)
    parser.add_argument(
        "--budget",
        type=count,
        metavar="N",
        help="give up on a deal after visiting N positions (the default depends on the game)",
    )


def run_evaluate(args: argparse.Namespace) -> None:
    """Play agents on the same deals, and compare each agent's win rate with that of the first."""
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
    """Find out which deals can be won by a player who sees every card."""
    check_new_files(args.json, args.save_games)
    deliver(
        lambda: solve(args.game, budget=args.budget, **_shared(args)),
        (args.json, lambda bound: as_json_text(bound.as_json())),
    )


def _add_shared(parser: argparse.ArgumentParser, default_deals: int) -> None:
    add_game(parser)
    deals = parser.add_mutually_exclusive_group()
    deals.add_argument(
        "--deals", type=count, default=default_deals, metavar="N", help="the number of deals (default: %(default)s)"
    )
    deals.add_argument(
        "--deal-file",
        type=Path,
        metavar="FILE",
        help="use the deals in this file, which has on each line a deal number or all of a deal's cards",
    )
    add_list(deals, "--deal", "N", "use only these deals: each is a deal number, or pysol:N for PySolFC's deal N")
    parser.add_argument(
        "--split",
        choices=SPLITS,
        default="test",
        help="the set that --deals takes its deals from (default: %(default)s)",
    )
    parser.add_argument("--start", type=count, default=0, metavar="K", help="skip the first K deals of the split")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write all the results to a new JSON file")
    parser.add_argument(
        "--save-games",
        type=Path,
        metavar="FILE",
        help="save every episode's moves to a new JSON Lines file, which replay can show",
    )
    parser.add_argument("--threads", type=int, metavar="N", help="the number of threads (default: one for each core)")
    parser.add_argument(
        "--chunk-size",
        type=count,
        metavar="N",
        help="the number of deals that a thread or cluster worker takes at a time",
    )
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
            raise InputError(f"the agent {name!r} is listed twice: list it only once")
        agents[name] = name if not equals else runs.split(",") if "," in runs else runs
    return agents
