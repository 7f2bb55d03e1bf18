"""The `play` command."""

import argparse
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.analysis.advice import advise, adviser
from solitaire_agents.analysis.reviewing import review
from solitaire_agents.catalogue import as_agent, strongest
from solitaire_agents.cli.arguments import add_command, add_game, chosen_ruleset
from solitaire_agents.cli.terminal import show_table, single_keys
from solitaire_agents.core.agent import Agent
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.job import describe_rules
from solitaire_env import GameRecord
from solitaire_env.core.cards import card_names
from solitaire_env.core.errors import blaming
from solitaire_env.core.files import create_file, numbered_names
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import game_line

MOVE_KEYS = "1234567890abcdefgijklmnoprstvwxyz"
PLAYER = "player"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "play", run_play)
    add_game(parser)
    parser.add_argument("--deal", type=int, metavar="N", help="default: a random one")
    parser.add_argument("--agent", metavar="NAME", help="who gives hints (default: expert)")
    parser.add_argument("--skip-forced", action="store_true", help="let moves with no alternative play themselves")


def run_play(args: argparse.Namespace) -> None:
    """Play a game in the terminal."""
    ruleset = chosen_ruleset(args)
    deal = secrets.randbelow(10_000) if args.deal is None else args.deal
    sitting = _Sitting(ruleset, deal, args.agent and as_agent(args.agent, ruleset), args.skip_forced)
    rules = ["--rules", *describe_rules(ruleset.options).split()] if args.rules else []
    again = f"play this deal again with: {shlex.join(['solitaire-rl', 'play', args.game, '--deal', str(deal), *rules])}"
    try:
        with single_keys() as keys:
            sitting.play(keys)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(again) from None
    print(f"You can {again}")


class _Sitting:
    def __init__(self, ruleset: Ruleset, deal: int, hinter: Agent | None, skips_forced: bool) -> None:
        self.ruleset, self.deal, self.hinter, self.skips_forced = ruleset, deal, hinter, skips_forced
        self.deck = ruleset.numbered_deck(deal)
        self.actions: list[int] = []
        self.choices: list[int] = []
        """How many moves had been made before each of the player's own."""
        self.message, self.opinions = "", ""
        self.chances: dict[int, float] = {}

    @property
    def tables(self) -> np.ndarray:
        return self.ruleset.replay(self.deck, self.actions, keep_all=False)

    def play(self, keys: Iterator[str]) -> None:
        self.skip_forced()
        while True:
            moves = dict(zip(MOVE_KEYS, self.ruleset.legal_actions(self.tables), strict=False))
            self.show(moves)
            key, self.message, self.chances = next(keys, "q").lower(), "", {}
            commands = {"u": self.undo} | ({"h": self.hint} if moves else {"r": self.review, "s": self.save})
            if key == "q":
                return
            if key in moves:
                self.choices.append(len(self.actions))
                self.actions.append(moves[key])
                self.skip_forced()
            elif key in commands:
                self.message = commands[key]()
            else:
                self.message = "That is not one of the keys."

    def show(self, moves: dict[str, int]) -> None:
        show_table(self.ruleset, self.tables[0], f"{self.ruleset.env_id}, deal {self.deal}")
        for key, action in moves.items():
            chance = f"  ({self.chances[action]:.1%} to win)" if self.chances else ""
            print(f"{key}  {self.ruleset.game.describe(self.tables[0], action)}{chance}")
        if not moves and not self.opinions:
            print("Trying the same deal with the solver and the strongest agent...", flush=True)
            self.opinions = _second_opinions(self.ruleset, self.deal)
        menu = "u  undo   h  hint   q  quit" if moves else f"{self.opinions}\nu  undo   r  review   s  save   q  quit"
        print(f"{menu}\n{self.message}".rstrip(), flush=True)

    def skip_forced(self) -> None:
        while self.skips_forced and len(legal := self.ruleset.legal_actions(self.tables)) == 1:
            self.actions += legal

    def undo(self) -> str:
        if not self.choices:
            return "There is nothing to undo."
        del self.actions[self.choices.pop() :]
        return ""

    def hint(self) -> str:
        print("Thinking...", flush=True)
        table, legal = self.tables[0], self.ruleset.legal_actions(self.tables)
        if self.hinter is None and adviser(self.ruleset):
            self.chances = advise(table)
            action = max(reversed(legal), key=self.chances.__getitem__)
        else:
            with blaming("the agent that gives hints"):
                action = (self.hinter or as_agent(strongest(self.ruleset), self.ruleset)).choose(table)
        if action not in legal:
            return "Hint: none, since the agent chose an illegal move"
        return f"Hint: {MOVE_KEYS[legal.index(action)]}  {self.ruleset.game.describe(table, action)}"

    def review(self) -> str:
        if not adviser(self.ruleset):
            return "This game has no expert to review it."
        print("Reviewing...", flush=True)
        ruleset, won = self.ruleset, bool(is_won(self.tables[0]))
        return str(
            review(GameRecord(ruleset.env_id, ruleset.options, PLAYER, card_names(self.deck), self.actions, won))
        )

    def save(self) -> str:
        name = next(name for name in numbered_names(Path(f"deal-{self.deal}.jsonl")) if not name.exists())
        try:
            create_file(name, game_line(self.ruleset, PLAYER, self.deck, self.actions, bool(is_won(self.tables[0]))))
        except OSError as error:
            return f"Could not save {name}: {error.strerror}"
        module = self.ruleset.game.__name__
        flag = "" if module.startswith("solitaire_env.") else f" --module {module}"
        return f"Saved. See it with: solitaire-rl replay {name}" + flag


def _second_opinions(ruleset: Ruleset, deal: int) -> str:
    name = strongest(ruleset)
    report = evaluate(ruleset.env_id, name, [deal], rules=ruleset.options, bound="solve")
    assert report.bound is not None
    verdicts = {"could win": report.bound.won[0], "proved that no one can win": report.bound.lost[0]}
    solver = next((words for words, holds in verdicts.items() if holds), "could not decide")
    outcome = "won it" if report[name].wins else f"lost it, with {report[name].mean_cards:.0f} cards placed"
    return f"The solver, which sees every card, {solver} this deal.\nThe {name} agent {outcome}."
