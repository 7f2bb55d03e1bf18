"""Saved games: JSON Lines, one game a line."""

import functools
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.core.cards import CARD_CODES, card_names
from solitaire_env.core.checks import one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format, read_lines
from solitaire_env.core.game import is_won
from solitaire_env.core.registry import registered_ruleset
from solitaire_env.core.ruleset import Ruleset, as_array
from solitaire_env.envs.settings import CARD_REWARDS
from solitaire_env.envs.stepping import reward_for
from solitaire_env.notation import notation_of, write_position
from solitaire_env.starts import Start, read_position

FORMAT = 2
"""It adds `position`. A game from a deal is still written as format 1."""
VERDICTS = ("lost", "won", "unknown")
_FIELDS = {"env": str, "rules": dict, "agent": str, "pack": list, "actions": list, "won": bool}


class Transition(NamedTuple):
    """A position, the move made in it, and what that earned."""

    observation: np.ndarray
    mask: np.ndarray
    action: int
    reward: float


@dataclass(frozen=True)
class GameRecord:
    """Made by `read_games`. The solver's have a `verdict`, and one that did not begin at a deal its `position`."""

    env: str
    rules: dict[str, Any]
    agent: str
    pack: list[str]
    actions: list[int]
    won: bool
    verdict: str | None = None
    position: str | None = None

    def transitions(
        self, skip_forced: bool = False, reward: str = "cards", observation: str = "standard"
    ) -> Iterator[Transition]:
        """Yield the steps that an env with these options would give."""
        ruleset, _, tables = replay_record(self)
        observer = ruleset.observer(observation)
        observer.check_skipping(skip_forced)
        observations, masks = observer(tables), ruleset.masks(tables).view(np.int8)
        is_step = masks[:-1].sum(axis=1) > 1 if skip_forced else np.ones(len(self.actions), np.bool_)
        is_step[:1] = True  # A reset never skips.
        starts = np.flatnonzero(is_step)
        stops = tables[[*starts, -1]]
        card_reward = CARD_REWARDS[one_of("reward", reward, CARD_REWARDS)]
        rewards = reward_for(np.diff(stops["foundation_cards"]), is_won(stops[1:]), card_reward)
        for start, earned in zip(starts, rewards.tolist(), strict=True):
            yield Transition(observations[start], masks[start], self.actions[start], earned)


def replay_record(record: GameRecord) -> tuple[Ruleset, np.ndarray, np.ndarray]:
    """A record's ruleset, its deck, and its tables from the start on."""
    ruleset = registered_ruleset(record.env, record.rules)
    deck = ruleset.read_deck(record.pack)
    return ruleset, deck, ruleset.replay(deck, record.actions, start=_start(ruleset, deck, record.position))


def _start(ruleset: Ruleset, deck: np.ndarray, position: str | None) -> np.ndarray | None:
    """Where suits play no part, a text does not say which are hidden. The deck does."""
    if position is None:
        return None
    tables = as_array(read_position(ruleset, position))
    hidden = deck[[place for place in range(len(deck)) if ruleset.game.is_hidden(tables[0], place)]]
    tables["unseen"], expected = np.bincount(hidden, minlength=CARD_CODES), tables["unseen"].copy()
    alike = (-1, CARD_CODES) if notation_of(ruleset).suits_matter else (4, -1)
    if (tables["unseen"].reshape(alike).sum(axis=0) != expected.reshape(alike).sum(axis=0)).any():
        raise InputError("the pack's hidden cards are not those that its position lacks")
    return tables


def read_games(path: PathLike) -> Iterator[GameRecord]:
    """Yield a file's games one at a time, each checked move by move. A bad one is refused with its line."""
    reader = _Reader(path)
    for number, line in read_lines(path):
        if line:
            yield reader.read(number, line)


def read_game(path: PathLike, place: int) -> GameRecord:
    """The game at that place in a file, counted from 1. Those before it are passed over unchecked."""
    count, place = 0, whole_number("--game", place, 1, sys.maxsize)
    for number, line in read_lines(path):
        count += bool(line)
        if count == place:
            return _Reader(path).read(number, line)
    raise InputError(f"{path} has no game {place}: it holds {count}")


def game_line(
    ruleset: Ruleset,
    agent: str,
    deck: np.ndarray,
    actions: list[int],
    won: bool,
    start: Start | None = None,
    **more: str,
) -> str:
    """One line of a file of games."""
    game = {"format": 1, "env": ruleset.env_id, "rules": ruleset.options, "agent": agent}
    if isinstance(start, np.void):
        game |= {"format": FORMAT, "position": write_position(ruleset, start, with_suits=True)}
    return json.dumps(game | {"pack": card_names(deck), "actions": actions, "won": won} | more) + "\n"


def listed_moves(row: np.ndarray) -> list[int]:
    """The moves in a row of int8 that ends at a -1."""
    return list(row.tobytes().partition(b"\xff")[0])


class _Reader:
    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._ruleset = functools.cache(lambda env_id, rules: registered_ruleset(env_id, json.loads(rules)))

    def read(self, number: int, line: str) -> GameRecord:
        try:
            return self._checked(line)
        except InputError as error:
            raise InputError(f"{self._path}, line {number}: {error}") from None

    def _checked(self, line: str) -> GameRecord:
        try:
            game = json.loads(line)
        except (ValueError, RecursionError):
            game = None
        if not isinstance(game, dict):
            raise InputError("not a game record, which is one whole JSON object on one line")
        check_format("the record", game.get("format"), FORMAT)
        for name, kind in _FIELDS.items():
            if not isinstance(game.get(name), kind):
                raise InputError(f"{name!r} is missing, or is not a {kind.__name__}")
        ruleset = self._ruleset(game["env"], json.dumps(game["rules"]))
        deck, verdict = ruleset.read_deck(game["pack"]), one_of("verdict", game.get("verdict"), [None, *VERDICTS])
        position = game.get("position")
        if not (isinstance(position, str) if game["format"] > 1 else position is None):
            raise InputError("a record of format 2 has the text of its 'position', and one of format 1 has none")
        if game["won"] != is_won(ruleset.replay(deck, game["actions"], False, _start(ruleset, deck, position))[0]):
            raise InputError(f"'won' is {json.dumps(game['won'])}, but the moves say otherwise")
        rules, pack = dict(ruleset.options), card_names(deck)
        return GameRecord(ruleset.env_id, rules, game["agent"], pack, game["actions"], game["won"], verdict, position)
