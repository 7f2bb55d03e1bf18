"""The `watch` and `replay` commands."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.catalogue import shipped_agent, strongest
from solitaire_agents.cli.arguments import (
    add_command,
    add_game,
    add_observation,
    chosen_agent,
    chosen_ruleset,
    deal_name,
    read_deal_argument,
)
from solitaire_agents.cli.outputs import check_suffix
from solitaire_agents.cli.terminal import show_table
from solitaire_agents.core.playing import play_games
from solitaire_env.core.checks import MAX_SEED, require, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import check_new_files
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.core.waiting import is_terminal
from solitaire_env.records import listed_moves, read_game, read_games, replay_record
from solitaire_env.starts import begin_one

LAST_FRAME_SECONDS = 2


def add_commands(commands: Any) -> None:
    watch = add_command(commands, "watch", run_watch)
    add_game(watch)
    watch.add_argument(
        "--agent",
        metavar="NAME",
        help="the agent that plays: a shipped agent, a run's folder, a weight file or module:object (default: expert)",
    )
    add_observation(watch)
    watch.add_argument(
        "--deal",
        type=deal_name,
        default=0,
        metavar="N",
        help="the deal to play: a deal number, or pysol:N for PySolFC's deal N (default: %(default)s)",
    )
    watch.add_argument(
        "--seed", type=int, default=0, metavar="N", help="random seed for the agent's choices (default: %(default)s)"
    )

    replayer = add_command(commands, "replay", run_replay)
    replayer.add_argument("file", type=Path, metavar="FILE", help="a file of saved games, as written by --save-games")
    replayer.add_argument(
        "--game",
        type=int,
        metavar="N",
        help="check and show only the Nth game in the file, counting from 1 (default: check all, and show the first)",
    )

    for parser in (watch, replayer):
        output = parser.add_mutually_exclusive_group()
        output.add_argument(
            "--gif", type=Path, metavar="FILE", help="write the game to a new GIF file instead of showing it"
        )
        output.add_argument("--window", action="store_true", help="show the game in a window instead of the terminal")
        parser.add_argument(
            "--fps", type=int, default=4, metavar="N", help="moves shown per second (default: %(default)s)"
        )


def run_watch(args: argparse.Namespace) -> None:
    """Watch an agent play a deal."""
    _check_output(args)
    ruleset = chosen_ruleset(args)
    game = begin_one(ruleset, read_deal_argument(args, args.deal))
    name = args.agent or strongest(ruleset)
    agent = chosen_agent(args, ruleset) or shipped_agent(name, ruleset)
    seed = whole_number("--seed", args.seed, 0, MAX_SEED)
    title = f"{ruleset.env_id}, deal {args.deal}, played by {agent.version or name}"
    if is_terminal(sys.stdout) and not (args.gif or args.window):  # Show the deal while the agent thinks.
        show_table(ruleset, game.tables[0], title)
    actions = np.full((1, MAX_MOVES), -1, np.int8)
    play_games(ruleset, name, agent, game, seed, range(1), actions)
    _show(args, ruleset, ruleset.replay(game.decks[0], listed_moves(actions[0])), title)


def run_replay(args: argparse.Namespace) -> None:
    """Check that every move in a file of saved games is legal, and show one of the games."""
    _check_output(args)
    games = read_games(args.file) if args.game is None else iter([read_game(args.file, args.game)])
    chosen = next(games, None)
    count = 1 + sum(1 for _ in games)
    if chosen is None:
        raise InputError(f"{args.file} has no game 1: it holds 0 saved games")
    ruleset, _, tables = replay_record(chosen)
    _show(args, ruleset, tables, f"{chosen.env}, game {args.game or 1} of {args.file}, played by {chosen.agent!r}")
    print(f"Every move is legal in the {count:,} game(s) read.")


def _check_output(args: argparse.Namespace) -> None:
    whole_number("--fps", args.fps, 1, 50 if args.gif else 1000)  # Viewers slow down GIFs above 50 fps.
    check_new_files(args.gif)
    check_suffix(args.gif, "image/gif")
    if args.window:
        require("solitaire_env.rendering.window", "window")


def _show(args: argparse.Namespace, ruleset: Ruleset, tables: np.ndarray, title: str) -> None:
    if args.gif:
        from solitaire_env.rendering.gif import write_gif

        write_gif(ruleset, tables, args.gif, args.fps, LAST_FRAME_SECONDS)
        print(f"Wrote {args.gif}: {title}")
    elif args.window:
        from solitaire_env.rendering.picture import draw_picture
        from solitaire_env.rendering.window import Window

        window = Window(title)
        for table in [*tables, *[tables[-1]] * LAST_FRAME_SECONDS * args.fps]:
            window.show(draw_picture(ruleset, table), args.fps)
        window.close()
    else:
        for table in tables:
            show_table(ruleset, table, title)
            time.sleep(is_terminal(sys.stdout) / args.fps)
