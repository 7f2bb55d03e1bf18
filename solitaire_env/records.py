"""Saved games: JSON Lines, one game a line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from solitaire_env import engine
from solitaire_env.cards import card_names
from solitaire_env.checks import one_of
from solitaire_env.files import PathLike, check_format, read_lines
from solitaire_env.registry import registered_ruleset
from solitaire_env.ruleset import Ruleset
from solitaire_env.settings import CARD_REWARDS

FORMAT = 1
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
    """Made by `read_games`. Only the solver's records have a `verdict`."""

    env: str
    rules: dict[str, Any]
    agent: str
    pack: list[str]
    actions: list[int]
    won: bool
    verdict: str | None
    _tables: np.ndarray = field(repr=False, compare=False)

    def transitions(self, skip_forced: bool = False, reward: str = "cards") -> Iterator[Transition]:
        """Yield the steps that an env with these options would give."""
        ruleset = registered_ruleset(self.env, self.rules)
        observations, masks = ruleset.show(self._tables)
        is_step = masks[:-1].sum(axis=1) > 1 if skip_forced else np.ones(len(self.actions), np.bool_)
        is_step[:1] = True  # A reset never skips.
        starts = np.flatnonzero(is_step)
        placed = self._tables["foundation_cards"][[*starts, -1]]
        rewards = np.diff(placed) * CARD_REWARDS[one_of("reward", reward, CARD_REWARDS)] + (placed[1:] == ruleset.cards)
        for start, earned in zip(starts, rewards.tolist(), strict=True):
            yield Transition(observations[start], masks[start], self.actions[start], earned)


def read_games(path: PathLike) -> Iterator[GameRecord]:
    """Yield a file's games one at a time, each checked move by move. A bad one is refused with its line."""
    for number, line in read_lines(path):
        if line:
            try:
                yield _read_game(line)
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None


def game_line(ruleset: Ruleset, agent: str, deck: np.ndarray, actions: np.ndarray, won: bool, **more: str) -> str:
    """One line of a file of games. `actions` ends at a -1."""
    game = {"format": FORMAT, "env": ruleset.env_id, "rules": ruleset.options, "agent": agent}
    return (
        json.dumps(
            game
            | {"pack": card_names(deck), "actions": actions[: actions.tobytes().index(255)].tolist(), "won": won}
            | more
        )
        + "\n"
    )


def _read_game(line: str) -> GameRecord:
    try:
        game = json.loads(line)
    except (json.JSONDecodeError, RecursionError):
        game = None
    if not isinstance(game, dict):
        raise ValueError("not a game record, which is one whole JSON object on one line")
    check_format("the record", game.get("format"), FORMAT)
    for name, kind in _FIELDS.items():
        if not isinstance(game.get(name), kind):
            raise ValueError(f"{name!r} is missing, or is not a {kind.__name__}")
    ruleset = registered_ruleset(game["env"], game["rules"])
    deck, verdict = ruleset.read_deck(game["pack"]), one_of("verdict", game.get("verdict"), [None, *VERDICTS])
    tables = replay(ruleset, deck, game["actions"])
    if game["won"] != (tables["foundation_cards"][-1] == ruleset.cards):
        raise ValueError(f"'won' is {json.dumps(game['won'])}, but the moves say otherwise")
    pack = card_names(deck)
    return GameRecord(
        ruleset.env_id, ruleset.options, game["agent"], pack, game["actions"], game["won"], verdict, tables
    )


def replay(ruleset: Ruleset, deck: np.ndarray, actions: list[Any]) -> np.ndarray:
    """The tables of a game, from the deal on."""
    tables = ruleset.deal(deck[None]).repeat(len(actions) + 1)
    in_space = [action if type(action) is int and 0 <= action < ruleset.action_count else -1 for action in actions]
    made = ruleset.kernel(engine.replay)(tables, deck, np.array(in_space, np.int64))
    if made < len(actions):
        fault: object = f"{actions[made]!r} is not an action"
        if not ruleset.legal(tables[made:]):
            fault = "the game has ended"
        elif type(actions[made]) is int:
            fault = ruleset.refusal(tables[made], actions[made])
        raise ValueError(f"move {made + 1}: {fault}")
    return tables
