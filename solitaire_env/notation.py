"""Writes and parses positions as text, and describes moves in words. Each game's `NOTATION` defines its lines."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from solitaire_env.core.checks import whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import Table
from solitaire_env.core.registry import GAMES, SHORT_NAMES, find_ruleset, registered_ruleset
from solitaire_env.core.ruleset import Ruleset, copy_of, describe_rules, read_table
from solitaire_env.core.sheet import Line, Notation, Sheet, written

MAX_TEXT = 2**16


def position_text(table: Table) -> str:
    """Write a position as text that `parse_position` can read back.

    Args:
        table: The public game state, such as `env.unwrapped.table`.

    Returns:
        A first line that names the game and its rule options, followed by one labelled line per pile.
    """
    ruleset, tables = read_table(table)
    return write_position(ruleset, tables[0], notation_of(ruleset).suits_matter)


def parse_position(text: str, game: str | None = None, **rules: Any) -> Table:
    """Parse a position from text, in the format that docs/positions.md describes.

    A mistake in the text raises an `InputError` that names the line, and the card if there is one.

    Args:
        text: The position's text.
        game: The game's short name or env id. It is needed only if the text's first line does not name the game.
        rules: Any rule options that the text's first line does not give, such as `draw=1`.

    Returns:
        The table, which is the public game state. Pass it to `reset(options={"position": table})` to play from it.
    """
    lines = list(_lines(text))
    named, stated = _read_heading(lines, is_needed=game is None)
    ruleset = named if game is None else find_ruleset(game)
    assert ruleset is not None
    if named and not ruleset.follows(named.game):
        raise InputError(
            f"the text is a position of {named.env_id}, not of {ruleset.env_id}: use it with the game that its first "
            "line names"
        )
    ruleset = Ruleset(ruleset.game.__name__, stated | rules)
    if differing := {name: value for name, value in stated.items() if ruleset.options[name] != value}:
        raise InputError(
            f"the text says {describe_rules(differing)} on its first line, but the rule options that were given with "
            f"it are {describe_rules(ruleset.options)}: change one of the two, so that they agree"
        )
    check_stated(ruleset, stated | rules, "the text")

    notation, tables = notation_of(ruleset), copy_of(ruleset.blank)
    sheet = Sheet(_by_label(lines, notation), ruleset.game.PACKS, notation.suits_matter)
    notation.read(sheet, tables[0])
    tables["unseen"] = np.bincount(sheet.unseen(), minlength=tables["unseen"].size) if sheet.unseen() else 0
    return read_table(tables[0])[1][0]


def describe_move(table: Table, action: int) -> str:
    """Describe a move in words.

    Args:
        table: The public game state before the move, such as `env.unwrapped.table`.
        action: An action that is legal in that position.

    Returns:
        A phrase such as "7♥ from column 2 to column 5".
    """
    ruleset, tables = read_table(table)
    if whole_number("the action", action, 0, ruleset.action_count - 1) not in ruleset.legal_actions(tables):
        raise InputError(ruleset.refusal(tables[0], action))
    return ruleset.game.describe(tables[0], int(action))


def notation_of(ruleset: Ruleset) -> Notation:
    if not hasattr(ruleset.game, "NOTATION"):
        raise InputError(
            f"{ruleset.env_id} has no NOTATION, so its positions cannot be written or read as text: define one in the "
            "game's module"
        )
    return ruleset.game.NOTATION


def check_stated(ruleset: Ruleset, stated: Mapping[str, Any], what: str) -> None:
    """Raise InputError if `stated` lacks a rule option that users must give explicitly, such as Klondike's `draw`.

    The game's `NOTATION.must_state` lists these options. Other solitaire programs often use a different value for such
    an option, so our default could silently be wrong.
    """
    for name in getattr(getattr(ruleset.game, "NOTATION", None), "must_state", ()):
        if name not in stated:
            choices = " or ".join(describe_rules({name: choice}) for choice in ruleset.game.OPTIONS[name].choices)
            raise InputError(
                f"{what} does not say its {name} option: give {choices}, with --rules or as a keyword argument"
            )


def write_position(ruleset: Ruleset, table: Table, with_suits: bool) -> str:
    short_name = next((name for name, env_id in SHORT_NAMES.items() if env_id == ruleset.env_id), None)
    name, notation = short_name.replace("-", " ").title() if short_name else ruleset.env_id, notation_of(ruleset)
    lines = [
        f"{label}: {content if isinstance(content, str | int | np.integer) else written(content, with_suits)}"
        for label, content in zip(notation.labels, notation.write(table), strict=True)
    ]
    return "\n".join([f"{name} {describe_rules(ruleset.options)}".strip(), *lines]) + "\n"


def _lines(text: Any) -> Iterator[Line]:
    """Yield the numbered lines of a position's text, without comments or blank lines."""
    if not isinstance(text, str):
        raise InputError(f"a position's text must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT or len(text.encode(errors="replace")) > MAX_TEXT:
        raise InputError("the text is too long to be a position: the limit is 64 KiB")
    for number, line in enumerate(text.replace("\ufeff", "").splitlines(), 1):
        if words := re.split("#|//", line)[0].strip(" \t\xa0,;").strip():
            yield Line(number, words)


def _squeezed(words: str) -> str:
    """Remove spaces and punctuation and convert to lower case, so that names can be compared loosely."""
    return re.sub(r"[\W_]", "", words).lower()


def _read_heading(lines: list[Line], is_needed: bool) -> tuple[Ruleset | None, dict[str, Any]]:
    """If the first line names a game, remove it from `lines`, and return the game and the rule options on that line."""
    name, *pairs = re.split(r"(?<!\w)(\w+)\s*=\s*(\w+)", lines[0].text if lines else "")
    known = {_squeezed(name): env_id for name, env_id in (SHORT_NAMES | {env_id: env_id for env_id in GAMES}).items()}
    spelled = _squeezed(name).removeprefix("game")
    env_id = known.get(spelled)
    if env_id is None and spelled.startswith(tuple(known)):
        raise InputError(
            f"line {lines[0].number}: write the rules as NAME=VALUE after the game's name, as in 'Klondike draw=1', "
            "and put nothing else on that line"
        )
    if env_id is None:
        if is_needed:
            names = ", ".join(SHORT_NAMES)
            raise InputError(
                f"the text's first line must name its game, unless you pass game= (or --game): choose from {names}"
            )
        return None, {}
    number, options = lines.pop(0).number, GAMES[env_id].OPTIONS
    try:
        if stray := next(filter(_squeezed, pairs[2::3]), None):
            raise InputError(f"write the rules as NAME=VALUE, not as {stray.strip()[:40]!r}")
        stated: dict[str, Any] = {}
        for option, value in zip(map(str.lower, pairs[::3]), map(str.lower, pairs[1::3]), strict=True):
            choices = {str(choice).lower(): choice for choice in options[option].choices} if option in options else {}
            if stated.setdefault(option, choices.get(value, value)) != choices.get(value, value):
                raise InputError(f"the rule option {option} is set twice, to different values: keep only one")
        return registered_ruleset(env_id, stated), stated
    except InputError as error:
        raise InputError(f"line {number}: {error}") from None


def _by_label(lines: list[Line], notation: Notation) -> dict[str, Line]:
    """Map each label to its line. Raise InputError for a label that is unknown or repeated."""
    labels = {
        _squeezed(name): label
        for name, label in ({label: label for label in notation.labels} | {**notation.other_labels}).items()
    }
    found: dict[str, Line] = {}
    unlabelled = []
    for number, text in lines:
        name, _, rest = text.partition(":") if ":" in text else ("", "", text)
        if not name and notation.unlabelled:
            unlabelled.append(Line(number, rest))
        elif (label := labels.get(_squeezed(name))) is None:
            known = ", ".join(f"{label}:" for label in notation.labels)
            raise InputError(
                f"line {number}: {text[:40]!r} starts with none of this game's labels ({known}). Start a comment with #"
            )
        elif found.setdefault(label, Line(number, rest)).number != number:
            raise InputError(
                f"line {number}: {label} has been given on line {found[label].number} already: remove one of them"
            )
    if unlabelled and (len(unlabelled) != len(notation.unlabelled) or found.keys() & set(notation.unlabelled)):
        raise InputError(
            f"line {unlabelled[0].number}: {len(unlabelled)} line(s) have no label, but {notation.unlabelled[0]} to "
            f"{notation.unlabelled[-1]} need {len(notation.unlabelled)} lines: write - for an empty pile, "
            "and # before a title"
        )
    return found | dict(zip(notation.unlabelled, unlabelled, strict=False))
