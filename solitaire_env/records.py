"""Reads and writes saved games. A file of saved games is in JSON Lines format, with one episode per line."""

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
"""The newest version number of the saved-games file format.

Format 2 adds the key `position`. An episode that began at a deal does not need that key, and is written as format 1.
"""
VERDICTS = ("lost", "won", "unknown")
_FIELDS = {"env": str, "rules": dict, "agent": str, "pack": list, "actions": list, "won": bool}


class Transition(NamedTuple):
    """One step of a saved episode."""

    observation: np.ndarray
    """The observation before the action."""
    mask: np.ndarray
    """The action mask before the action, as an int8 array with 1 for each legal action."""
    action: int
    """The action that was taken."""
    reward: float
    """The reward for the step."""


@dataclass(frozen=True)
class GameRecord:
    """One saved episode, as returned by `read_games`."""

    env: str
    """The env id, such as "Solitaire/Windmill-v0"."""
    rules: dict[str, Any]
    """The value of each rule option."""
    agent: str
    """The name of the agent that played."""
    pack: list[str]
    """The names of all the cards in dealing order, including the hidden ones."""
    actions: list[int]
    """Every move that was made, including moves that were the only legal one."""
    won: bool
    """Whether the moves win the game."""
    verdict: str | None = None
    """Whether the deal can be won with every card visible: "won", "lost" or "unknown".

    Only files from the solver have a verdict. In other files it is None.
    """
    position: str | None = None
    """The text of the starting position, or None if the episode began at the start of a deal."""

    def transitions(
        self, skip_forced: bool = False, reward: str = "cards", observation: str = "standard"
    ) -> Iterator[Transition]:
        """Replay the episode as env steps, for example to build a data set for imitation learning.

        Args:
            skip_forced: Whether to merge each forced move (the only legal move) into the step before it, as in
                `gym.make`.
            reward: Which reward to compute: "cards" or "win", as in `gym.make`.
            observation: The name of the observation to compute, as in `gym.make`.

        Returns:
            An iterator over the steps that an env with these arguments would produce.
        """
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
    """Replay a saved episode.

    Return its `Ruleset` (the game and rule options), its deck (the cards in dealing order), and an array that holds the
    public game state at the start and after every move.
    """
    ruleset = registered_ruleset(record.env, record.rules)
    deck = ruleset.read_deck(record.pack)
    return ruleset, deck, ruleset.replay(deck, record.actions, start=_start(ruleset, deck, record.position))


def _start(ruleset: Ruleset, deck: np.ndarray, position: str | None) -> np.ndarray | None:
    """Return the first game state of an episode that began at a position, or None if it began at a deal.

    In a game that ignores suits, the position's text does not say which suits are hidden, so they are taken from the
    deck.
    """
    if position is None:
        return None
    tables = as_array(read_position(ruleset, position))
    hidden = deck[[place for place in range(len(deck)) if ruleset.game.is_hidden(tables[0], place)]]
    tables["unseen"], expected = np.bincount(hidden, minlength=CARD_CODES), tables["unseen"].copy()
    alike = (-1, CARD_CODES) if notation_of(ruleset).suits_matter else (4, -1)
    if (tables["unseen"].reshape(alike).sum(axis=0) != expected.reshape(alike).sum(axis=0)).any():
        raise InputError(
            "the saved game's 'pack' does not match its 'position': their hidden cards differ, so the file has been "
            "edited or damaged"
        )
    return tables


def read_games(path: PathLike) -> Iterator[GameRecord]:
    """Read a file of saved games, such as one that `evaluate(..., save_games=path)` wrote.

    Each episode is replayed to check that its moves are legal. An invalid one raises an `InputError` that names its
    line.

    Args:
        path: The path of a JSON Lines file with one episode per line.

    Returns:
        An iterator that reads the episodes one at a time.
    """
    reader = _Reader(path)
    for number, line in read_lines(path):
        if line:
            yield reader.read(number, line)


def read_game(path: PathLike, place: int) -> GameRecord:
    """Read one episode from a file of saved games. `place` counts from 1, and earlier episodes are not checked."""
    count, place = 0, whole_number("--game", place, 1, sys.maxsize)
    for number, line in read_lines(path):
        count += bool(line)
        if count == place:
            return _Reader(path).read(number, line)
    raise InputError(f"{path} has no game {place}: it holds {count}, numbered from 1")


def game_line(
    ruleset: Ruleset,
    agent: str,
    deck: np.ndarray,
    actions: list[int],
    won: bool,
    start: Start | None = None,
    **more: str,
) -> str:
    """Return one episode as a line of a saved-games file. `more` gives extra keys, such as the solver's verdict."""
    game = {"format": 1, "env": ruleset.env_id, "rules": ruleset.options, "agent": agent}
    if isinstance(start, np.void):
        game |= {"format": FORMAT, "position": write_position(ruleset, start, with_suits=True)}
    return json.dumps(game | {"pack": card_names(deck), "actions": actions, "won": won} | more) + "\n"


def listed_moves(row: np.ndarray) -> list[int]:
    """List the actions in an int8 array, up to the first -1."""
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
            raise InputError("this is not a game record: each line must be one complete JSON object")
        check_format("the record", game.get("format"), FORMAT)
        for name, kind in _FIELDS.items():
            if not isinstance(game.get(name), kind):
                raise InputError(f"{name!r} is missing, or is not a {kind.__name__}")
        ruleset = self._ruleset(game["env"], json.dumps(game["rules"]))
        deck, verdict = ruleset.read_deck(game["pack"]), one_of("verdict", game.get("verdict"), [None, *VERDICTS])
        position = game.get("position")
        if not (isinstance(position, str) if game["format"] > 1 else position is None):
            raise InputError("'position' must be a string in a record of format 2, and must be absent in format 1")
        if game["won"] != is_won(ruleset.replay(deck, game["actions"], False, _start(ruleset, deck, position))[0]):
            raise InputError(f"'won' is {json.dumps(game['won'])}, but replaying the moves gives the opposite result")
        rules, pack = dict(ruleset.options), card_names(deck)
        return GameRecord(ruleset.env_id, rules, game["agent"], pack, game["actions"], game["won"], verdict, position)
