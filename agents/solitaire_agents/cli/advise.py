"""The `advise` command."""

import argparse
import re
from typing import Any

from solitaire_agents.analysis.advice import advise
from solitaire_agents.cli.arguments import add_command, add_rules, read_pairs, read_position_file
from solitaire_env import describe_move, parse_position
from solitaire_env.core.cards import SUIT_MARKS
from solitaire_env.core.ruleset import as_array, describe_rules, ruleset_of
from solitaire_env.notation import notation_of
from solitaire_env.rendering.text import draw_text


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "advise", run_advise)
    parser.add_argument("file", metavar="FILE", help="a position as text; - is standard input")
    parser.add_argument("--game", metavar="GAME", help="where the text does not say")
    add_rules(parser)
    parser.add_argument("--agent", metavar="NAME", help="who states the chances (default: expert)")


def run_advise(args: argparse.Namespace) -> None:
    """Show a position as it was understood, and each move with its chance of winning."""
    table = parse_position(read_position_file(args.file), args.game, **read_pairs(args.rules))
    ruleset = ruleset_of(as_array(table))
    board = draw_text(ruleset, table).replace("\nThe start\n", "\n")
    if not notation_of(ruleset).suits_matter:  # They may have been made up.
        board = re.sub(f"[{SUIT_MARKS}]", " ", board)
    print(f"{ruleset.env_id} {describe_rules(ruleset.options)}\n\n{board}", flush=True)
    chances = advise(table, args.agent)
    for action in sorted(chances, key=lambda action: (chances[action], action), reverse=True):
        print(f"{chances[action]:6.1%}  {describe_move(table, action)}")
    if not chances:
        print("No move is left.")
