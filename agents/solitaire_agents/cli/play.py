"""The `play` command, with which a person plays in the terminal."""

import argparse
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.analysis.advice import advise, has_adviser
from solitaire_agents.analysis.reviewing import review
from solitaire_agents.catalogue import shipped_agent, strongest
from solitaire_agents.cli.arguments import (
    add_command,
    add_game,
    add_observation,
    chosen_agent,
    chosen_ruleset,
    deal_name,
    read_deal_argument,
    read_pairs,
    read_position_file,
)
from solitaire_agents.cli.terminal import show_table, single_keys
from solitaire_agents.core.agent import Agent, other_rules_note
from solitaire_agents.core.console import pasteable
from solitaire_agents.core.stateful import StatefulAgent
from solitaire_agents.evaluation.deal_list import choose_deals
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_env import GameRecord
from solitaire_env.core.cards import card_names
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import blaming
from solitaire_env.core.files import create_file, numbered_names
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset, as_array, describe_rules, ruleset_of
from solitaire_env.notation import parse_position, write_position
from solitaire_env.records import game_line

MOVE_KEYS = "1234567890abcdefgijklmnoprstvwxyz"
PLAYER = "player"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "play", run_play)
    add_game(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--deal",
        type=deal_name,
        metavar="N",
        help="the deal to play: a deal number, or pysol:N for PySolFC's deal N (default: a random deal)",
    )
    start.add_argument(
        "--position",
        metavar="FILE",
        help="start from the position written in this text file, with its hidden cards shuffled",
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="random seed for the hidden cards of --position (default: a random seed)"
    )
    parser.add_argument(
        "--agent",
        metavar="NAME",
        help="the agent that gives hints: a shipped agent, a run's folder, a weight file or module:object "
        "(default: expert)",
    )
    add_observation(parser)
    parser.add_argument(
        "--skip-forced", action="store_true", help="make a move automatically when it is the only legal one"
    )


def run_play(args: argparse.Namespace) -> None:
    """Play a game yourself in the terminal, with hints and undo."""
    ruleset = chosen_ruleset(args)
    seed = secrets.randbelow(10_000) if args.seed is None else whole_number("--seed", args.seed, 0, MAX_SEED)
    if args.position is None:
        deal = seed if args.deal is None else args.deal
        start = read_deal_argument(args, deal)
        name = f"deal {deal}"
        flags = ["--deal", str(deal)]
    else:
        start = parse_position(read_position_file(args.position), args.game, **read_pairs(args.rules))
        ruleset = ruleset_of(as_array(start))
        name = f"position {seed}"
        flags = ["--position", args.position, "--seed", str(seed)]
    hinter = chosen_agent(args, ruleset)
    sitting = _Sitting(ruleset, name, args.deal or start, seed, hinter, args.skip_forced)
    rules = ["--rules", *describe_rules(ruleset.options).split()] if args.rules else []
    again = f"play this deal again with: {pasteable('solitaire-rl', 'play', args.game, *flags, *rules)}"
    try:
        with single_keys() as keys:
            sitting.play(keys)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(again) from None
    print(f"You can {again}")


class _Sitting:
    """One interactive episode: the moves made so far, and the keys that act on them."""

    def __init__(
        self, ruleset: Ruleset, name: str, start: Any, seed: int, hinter: Agent | None, skips_forced: bool
    ) -> None:
        """`start` is a deal or a position's table. `hinter` gives the hints; None means the strongest shipped agent."""
        self.ruleset, self.name, self.start, self.seed = ruleset, name, start, seed
        self.hinter, self.skips_forced = hinter, skips_forced
        self.first, (self.deck,) = choose_deals(ruleset, [start], seed=seed).games(ruleset)
        self.actions: list[int] = []
        self.choices: list[int] = []
        """For each move that the player chose, the number of moves before it. Undo goes back to these points."""
        self.message, self.opinions = "", ""
        self.chances: dict[int, float] = {}

    @property
    def tables(self) -> np.ndarray:
        return self.ruleset.replay(self.deck, self.actions, keep_all=False, start=self.first)

    def play(self, keys: Iterator[str]) -> None:
        self.skip_forced()
        while True:
            moves = dict(zip(MOVE_KEYS, self.ruleset.legal_actions(self.tables), strict=False))
            self.show(moves)
            key = next(keys, "q").lower()
            self.message = ""
            self.chances = {}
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
        game = self.ruleset.game
        table = self.tables[0]
        title = f"{self.ruleset.env_id}, {self.name}"
        describe = getattr(game, "describe_briefly", game.describe)
        lines = [
            f"{key}  {describe(table, action)}" + (f" ({self.chances[action]:.1%} to win)" if self.chances else "")
            for key, action in moves.items()
        ]
        is_beside = describe is not game.describe
        show_table(self.ruleset, table, title, lines if is_beside else None)
        if lines and not is_beside:
            print("\n".join(lines))
        if not moves and not self.opinions:
            print("Trying the same deal with the solver and the strongest agent...", flush=True)
            self.opinions = _second_opinions(self.ruleset, self.start, self.seed)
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
        table = self.tables[0]
        legal = self.ruleset.legal_actions(self.tables)
        agent = self.hinter or shipped_agent(strongest(self.ruleset), self.ruleset)
        if self.hinter is None and has_adviser(self.ruleset):
            self.chances = advise(table, agent)
            action = max(reversed(legal), key=self.chances.__getitem__)
        else:
            # An agent that may have a hidden state is shown every position from the start, and any other only the last.
            shown = self.ruleset.replay(self.deck, self.actions, isinstance(agent, StatefulAgent), self.first)
            with blaming("the agent that gives hints"):
                *_, action = map(agent.choose, shown)
        if action not in legal:
            return "Hint: none, since the agent chose an illegal move"
        note = other_rules_note(agent, self.ruleset)
        hint = f"Hint: {MOVE_KEYS[legal.index(action)]}  {self.ruleset.game.describe(table, action)}"
        return f"{hint}\nNote: {note}" if note else hint

    def review(self) -> str:
        if not has_adviser(self.ruleset):
            return "A review needs an expert agent, and this game has no expert for these rules."
        print("Reviewing...", flush=True)
        ruleset = self.ruleset
        won = bool(is_won(self.tables[0]))
        position = write_position(ruleset, self.start, with_suits=True) if isinstance(self.start, np.void) else None
        record = GameRecord(
            ruleset.env_id, ruleset.options, PLAYER, card_names(self.deck), self.actions, won, None, position
        )
        return str(review(record))

    def save(self) -> str:
        name = next(
            name for name in numbered_names(Path(re.sub(r"\W+", "-", self.name) + ".jsonl")) if not name.exists()
        )
        try:
            create_file(
                name, game_line(self.ruleset, PLAYER, self.deck, self.actions, bool(is_won(self.tables[0])), self.start)
            )
        except OSError as error:
            return f"Could not save {name}: {error.strerror}"
        module = self.ruleset.game.__name__
        flag = "" if module.startswith("solitaire_env.") else f" --module {module}"
        return f"Saved. See it with: solitaire-rl replay {name}" + flag


def _second_opinions(ruleset: Ruleset, start: Any, seed: int) -> str:
    """Return two sentences that say how the solver and the strongest agent do on the same deal."""
    name = strongest(ruleset)
    report = evaluate(
        ruleset.env_id, {name: shipped_agent(name, ruleset)}, [start], seed=seed, rules=ruleset.options, bound="solve"
    )
    assert report.bound is not None
    verdicts = {"could win": report.bound.won[0], "proved that no one can win": report.bound.lost[0]}
    solver = next((words for words, holds in verdicts.items() if holds), "could not decide")
    outcome = "won it" if report[name].wins else f"lost it, with {report[name].mean_cards:.0f} cards placed"
    return f"The solver, which sees every card, {solver} this deal.\nThe {name} agent {outcome}."
