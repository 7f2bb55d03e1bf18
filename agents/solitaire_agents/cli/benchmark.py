"""The `benchmark` and `leaderboard` commands."""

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


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "benchmark", run_benchmark)
    parser.add_argument("track", metavar="TRACK", help=", ".join(TRACKS))
    parser.add_argument(
        "entrant", metavar="ENTRANT", help="a PPO recipe, a run's folder for its config, or module:function"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="write the entry as JSON")
    parser.add_argument("--name", help="the entry's, in tables (default: the entrant's)")
    add_list(parser, "--seeds", "N", "others than the track's, for a quick try", type=int)
    parser.add_argument("--test-deals", type=count, metavar="N", help="fewer than the track's, for a quick try")
    parser.add_argument("--steps", type=count, metavar="N", help="a smaller budget, for a quick try")
    parser.add_argument("--split", choices=SPLITS, default="test", help="validation makes it a try")
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument("--engineered", action="store_true", default=None, help="the entrant adds engineered inputs")
    inputs.add_argument("--raw", action="store_false", default=None, dest="engineered", help="it adds none")
    parser.add_argument("--code", metavar="LINK", help="where the entrant's code is")
    parser.add_argument("--resume", action="store_true", help="go on after an interruption")
    add_list(parser, "--set", "KEY=VALUE", "override the recipe's config, such as ent_coef=0.1 network_kwargs.width=64")
    parser.add_argument(
        "--parallel", type=count, metavar="N", help="train at most N seeds at a time (default: one for each CPU core)"
    )
    add_cluster(parser)

    parser = add_command(commands, "merge", run_merge)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="entry files that differ only in seeds")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the new JSON file to write")

    parser = add_command(commands, "leaderboard", run_leaderboard)
    parser.add_argument("track", metavar="TRACK", help=", ".join(TRACKS))
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="your own entries")
    parser.add_argument("--table", type=Path, metavar="FILE", help="write the table as csv, md or tex")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the curves as png, svg, pdf or jpg")


def run_benchmark(args: argparse.Namespace) -> None:
    """Train an entrant on a track's budget, and score it on the track's deals."""
    passed_on = ("test_deals", "out", "cluster", "split", "engineered", "code", "resume", "steps", "parallel")
    how = {name: getattr(args, name) for name in passed_on} | {"overrides": read_pairs(args.set)}
    with on_interrupt("To go on, add --resume."):
        deliver(lambda: benchmark(args.track, args.entrant, args.name, seeds=args.seeds or None, progress=True, **how))


def run_merge(args: argparse.Namespace) -> None:
    """Join benchmark entries whose seeds were trained separately into one entry file."""
    check_new_files(args.out)
    deliver(lambda: merge_entries(map(read_entry, args.files)), (args.out, entry_text))


def run_leaderboard(args: argparse.Namespace) -> None:
    """Set your entries beside the shipped ones."""
    check_new_files(args.table, args.plot)
    table_kind = check_table(args.table)
    plot_kind = check_plot(args.plot)
    deliver(
        lambda: Leaderboard(args.track, args.files),
        (args.table, lambda board: board.as_table(table_kind)),
        (args.plot, lambda board: board.plot().image(plot_kind)),
    )
