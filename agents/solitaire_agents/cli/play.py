"""The `play` command."""

import argparse
import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.cli.arguments import add_command, add_game, chosen_ruleset
from solitaire_agents.cli.terminal import show_table, single_keys
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.job import describe_rules
from solitaire_agents.loading import as_agent, strongest
from solitaire_env import engine
from solitaire_env.bits import members
from solitaire_env.ruleset import Ruleset

MOVE_KEYS = "1234567890abcdefgijklmnoprstvwxyz"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "play", run_play)
    add_game(parser)
    parser.add_argument("--deal", type=int, metavar="N", help="default: a random one")
    parser.add_argument("--agent", metavar="NAME", help="who gives hints (default: expert)")


def run_play(args: argparse.Namespace) -> None:
    """Play a game in the terminal."""
    ruleset = chosen_ruleset(args)
    deal = secrets.randbelow(10_000) if args.deal is None else args.deal
    deck, adviser = ruleset.numbered_deck(deal), as_agent(args.agent or strongest(ruleset), ruleset)
    rules = f" --rules {describe_rules(ruleset.options)}" if args.rules else ""
    again = f"play this deal again with: solitaire-rl play {args.game} --deal {deal}{rules}"
    try:
        with single_keys() as keys:
            has_ended = _play(ruleset, deck, f"{ruleset.env_id}, deal {deal}", adviser, keys)
        if has_ended:
            print("Trying the same deal with the solver and the strongest agent...", flush=True)
            print(_second_opinions(ruleset, deal))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(again) from None
    print(f"You can {again}")


def _play(ruleset: Ruleset, deck: np.ndarray, title: str, adviser: Agent, keys: Iterator[str]) -> bool:
    """Return whether the game was played to its end."""
    history, message = [ruleset.deal(deck[None])], ""
    while legal := ruleset.legal(tables := history[-1]):
        moves = dict(zip(MOVE_KEYS, members(legal), strict=False))
        menu = {action: f"{key}  {ruleset.game.describe(tables[0], action)}" for key, action in moves.items()}
        show_table(ruleset, tables[0], title)
        print(*menu.values(), f"u  undo   h  hint   q  quit   {message}".rstrip(), sep="\n", flush=True)
        key, message = next(keys, "q").lower(), ""
        if key == "q":
            return False
        if key in moves:
            history.append(tables.copy())
            ruleset.kernel(engine.move_single)(history[-1], deck, moves[key])
        elif key == "h":
            print("Thinking...", flush=True)
            message = (
                f"Hint: {menu.get(adviser._choose(ruleset, tables), 'none, since the agent chose an illegal move')}"
            )
        elif key == "u" and len(history) > 1:
            history.pop()
        else:
            message = "There is nothing to undo." if key == "u" else "That is not one of the keys."
    show_table(ruleset, tables[0], title)
    return True


def _second_opinions(ruleset: Ruleset, deal: int) -> str:
    name = strongest(ruleset)
    report = evaluate(ruleset.env_id, name, [deal], rules=ruleset.options, bound="solve")
    assert report.bound is not None
    solver = (
        "could win"
        if report.bound.won[0]
        else "proved that no one can win"
        if report.bound.lost[0]
        else "could not decide"
    )
    outcome = "won it" if report[name].wins else f"lost it, with {report[name].mean_cards:.0f} cards placed"
    return f"The solver, which sees every card, {solver} this deal.\nThe {name} agent {outcome}."
