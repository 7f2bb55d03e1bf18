"""The `benchmark`, `merge` and `leaderboard` commands."""

import argparse
from pathlib import Path
from typing import Any

from solitaire_agents.benchmarking.entry import merge_entries, read_entry
from solitaire_agents.benchmarking.entry_fields import SPLITS
from solitaire_agents.benchmarking.entry_file import entry_text
from solitaire_agents.benchmarking.leaderboard import Leaderboard
from solitaire_agents.benchmarking.running import benchmark
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_agents.cli.arguments import add_cluster, add_command, add_list, count, read_pairs
from solitaire_agents.cli.outputs import check_plot, check_table, deliver
from solitaire_agents.core.console import on_interrupt
from solitaire_env.core.files import check_new_files

_TRACK_HELP = f"the benchmark task, which fixes the game, the observation and the step budget: {', '.join(TRACKS)}"


def add_commands(commands: Any) -> None:
    _add_benchmark(commands)
    _add_merge(commands)
    _add_leaderboard(commands)


def _add_benchmark(commands: Any) -> None:
    parser = add_command(commands, "benchmark", run_benchmark)
    parser.add_argument("track", metavar="TRACK", help=_TRACK_HELP)
    parser.add_argument(
        "entrant",
        metavar="ENTRANT",
        help="the method to train: a PPO recipe (a shipped config's name, or a TOML file), a run's folder whose config "
        "is reused, or your own training function as module:function",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the new JSON file for the result, which is called an entry; for NAME.json, the runs go in NAME-runs/",
    )
    parser.add_argument("--name", help="the entry's name in tables and plots (default: ENTRANT and any --set values)")
    add_list(parser, "--set", "KEY=VALUE", "override the recipe's config, such as ent_coef=0.1 network_kwargs.width=64")
    add_list(parser, "--seeds", "N", "train these seeds instead of the track's seeds 0 to 4", type=int)
    parser.add_argument(
        "--parallel", type=count, metavar="N", help="train at most N seeds at a time (default: one for each CPU core)"
    )
    parser.add_argument(
        "--steps", type=count, metavar="N", help="train each seed for N env steps instead of the track's 4,000,000"
    )
    parser.add_argument(
        "--test-deals", type=count, metavar="N", help="score each seed on N deals instead of the track's 10,000"
    )
    parser.add_argument(
        "--split",
        choices=SPLITS,
        default="test",
        help="which deals to score on; use validation while you are tuning (default: test)",
    )
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument(
        "--engineered",
        action="store_true",
        default=None,
        help="record that the method adds hand-engineered inputs to the track's observation",
    )
    inputs.add_argument(
        "--raw",
        action="store_false",
        default=None,
        dest="engineered",
        help="record that the method adds no hand-engineered inputs",
    )
    parser.add_argument("--code", metavar="LINK", help="record a link to the method's code")
    parser.add_argument("--resume", action="store_true", help="continue an interrupted benchmark with the same --out")
    add_cluster(parser)


def _add_merge(commands: Any) -> None:
    parser = add_command(commands, "merge", run_merge)
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="files written by benchmark that differ only in their seeds"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the new JSON file to write")


def _add_leaderboard(commands: Any) -> None:
    parser = add_command(commands, "leaderboard", run_leaderboard)
    parser.add_argument("track", metavar="TRACK", help=_TRACK_HELP)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="files written by benchmark; files that hold different seeds of one method are merged into one row",
    )
    parser.add_argument("--table", type=Path, metavar="FILE", help="write the table to a .csv, .md or .tex file")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the learning curves to a .png, .svg, .pdf or .jpg file"
    )


def run_benchmark(args: argparse.Namespace) -> None:
    """Train a method on a benchmark track's fixed step budget, and score it on the track's deals."""
    passed_on = ("test_deals", "out", "cluster", "split", "engineered", "code", "resume", "steps", "parallel")
    options = {name: getattr(args, name) for name in passed_on}
    options |= {"seeds": args.seeds or None, "overrides": read_pairs(args.set), "progress": True}
    with on_interrupt("To continue, run the same command with --resume."):
        deliver(lambda: benchmark(args.track, args.entrant, args.name, **options))


def run_merge(args: argparse.Namespace) -> None:
    """Join benchmark results whose seeds were trained separately into one file."""
    check_new_files(args.out)
    deliver(lambda: merge_entries(map(read_entry, args.files)), (args.out, entry_text))


def run_leaderboard(args: argparse.Namespace) -> None:
    """Compare your benchmark results with those that ship with this package, in a table and a plot."""
    check_new_files(args.table, args.plot)
    table_kind = check_table(args.table)
    plot_kind = check_plot(args.plot)
    deliver(
        lambda: Leaderboard(args.track, args.files),
        (args.table, lambda board: board.as_table(table_kind)),
        (args.plot, lambda board: board.plot().image(plot_kind)),
    )
