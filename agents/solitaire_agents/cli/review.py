"""The `review` command."""

import argparse
from pathlib import Path
from typing import Any

from solitaire_agents.analysis.reviewing import Review, review
from solitaire_agents.cli.arguments import add_command
from solitaire_agents.cli.outputs import check_plot, check_suffix, deliver
from solitaire_env.core.files import check_new_files
from solitaire_env.records import read_game


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "review", run_review)
    parser.add_argument("file", type=Path, metavar="FILE", help="from --save-games, or saved after play")
    parser.add_argument("--game", type=int, default=1, metavar="N", help="review the Nth (default: the first)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the chance through the game")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page that steps through the game")
    parser.add_argument("--agent", metavar="NAME", help="who states the chances (default: expert)")


def run_review(args: argparse.Namespace) -> None:
    """Show what a saved game's choices gave away, and what its cards brought."""
    check_new_files(args.plot, args.html)
    check_suffix(args.html, "text/html")
    plot_kind = check_plot(args.plot)
    record = read_game(args.file, args.game)
    print(f"{record.env}, game {args.game} of {args.file}, played by {record.agent!r}", flush=True)
    deliver(
        lambda: review(record, args.agent),
        (args.plot, lambda game: game.plot().image(plot_kind)),
        (args.html, Review.as_html),
    )
