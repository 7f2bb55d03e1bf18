"""The `advise` and `review` commands."""

import argparse
import re
from pathlib import Path
from typing import Any

from solitaire_agents.analysis.advice import advise
from solitaire_agents.analysis.reviewing import Review, review
from solitaire_agents.cli.arguments import add_command, add_rules, read_pairs, read_position_file
from solitaire_agents.cli.outputs import check_plot, check_suffix, deliver
from solitaire_env import describe_move, parse_position
from solitaire_env.core.cards import SUIT_MARKS
from solitaire_env.core.files import check_new_files
from solitaire_env.core.ruleset import as_array, describe_rules, ruleset_of
from solitaire_env.notation import notation_of
from solitaire_env.records import read_game
from solitaire_env.rendering.text import draw_text


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "advise", run_advise)
    parser.add_argument(
        "file", metavar="FILE", help="a text file that describes the position, or - to read it from standard input"
    )
    parser.add_argument(
        "--game", metavar="NAME", help="the game, such as klondike (needed only if the text does not name it)"
    )
    add_rules(parser)
    parser.add_argument(
        "--agent", metavar="NAME", help="the agent that estimates the win probabilities (default: expert)"
    )

    parser = add_command(commands, "review", run_review)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a file of saved games, written by --save-games or by the play command"
    )
    parser.add_argument(
        "--game",
        type=int,
        default=1,
        metavar="N",
        help="which game in the file to review, counting from 1 (default: 1)",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="save a plot of the win probability at each move")
    parser.add_argument("--html", type=Path, metavar="FILE", help="save a web page that steps through the game")
    parser.add_argument(
        "--agent", metavar="NAME", help="the agent that estimates the win probabilities (default: expert)"
    )


def run_advise(args: argparse.Namespace) -> None:
    """Show the win probability after each legal move of a position that you type in."""
    table = parse_position(read_position_file(args.file), args.game, **read_pairs(args.rules))
    ruleset = ruleset_of(as_array(table))
    board = draw_text(ruleset, table).replace("\nThe start\n", "\n")
    if not notation_of(ruleset).suits_matter:  # The parser may have invented the suits, so hide them.
        board = re.sub(f"[{SUIT_MARKS}]", " ", board)
    print(f"{ruleset.env_id} {describe_rules(ruleset.options)}\n\n{board}", flush=True)
    chances = advise(table, args.agent)
    for action in sorted(chances, key=lambda action: (chances[action], action), reverse=True):
        print(f"{chances[action]:6.1%}  {describe_move(table, action)}")
    if not chances:
        print("No move is left.")


def run_review(args: argparse.Namespace) -> None:
    """Review a saved game: find its mistakes, and separate them from luck."""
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
