"""Renders a review as one self-contained HTML page.

The page's script draws the board from each table's layout, so it has no game-specific code and sees no hidden card.
"""

import dataclasses
import json
import re
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from solitaire_agents.analysis.story import LEAST_SHOWN, Story, costliest, luckiest, points
from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import replay_record
from solitaire_env.rendering.scene import cards_at, status

FOLDER = Path(__file__).parent
GLOSSARY = {"start the stock again": "turn the rest of the stock, and then turn the waste over to make a new one"}
"""Phrases that may need explaining. A page explains a phrase only if one of its moves uses the phrase."""


def review_page(story: Story, review: Any) -> str:
    """Return the page's HTML. Every displayed number is formatted here, so that the script never rounds one again."""
    ruleset = story.ruleset
    layout = ruleset.game.layout(story.tables[0])
    frames = [_frame(story, review, move) for move in range(len(story.tables))]
    said = " ".join(choice["words"] for frame in frames for choice in frame["choices"])
    data = {
        "title": f"{_game_name(ruleset)}: {story.outcome.lower()}",
        "about": " ".join([f"Played by {story.record.agent}.", *_rules_in_words(ruleset)]),
        "summary": " ".join(story.summary(review)),
        "glossary": " ".join(f"To “{phrase}”, {how}." for phrase, how in GLOSSARY.items() if phrase in said),
        "showsSuits": story.shows_suits,
        "places": [{"name": spot.name, "heading": spot.heading, "x": spot.x, "y": spot.y} for spot in layout.spots],
        "frames": frames,
        "chances": review.chances.round(4).tolist(),
        "errors": review.errors.round(4).tolist(),
        "costliest": [[move, *_error_row(story, review, move)] for move in costliest(review)],
        "luck": [[move, story.turned_up(move), story.swing(move)] for move in luckiest(review)],
        "hindsight": story.hindsight(review),
        "hindsightHeading": _hindsight_heading(story, review),
        "lostAt": review.lost_at,
    }
    # Escape every <, so that no text in the data can close the script element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page, style, board, script = (
        (FOLDER / name).read_text("utf-8") for name in ("review.html", "review.css", "board.js", "review.js")
    )
    return Template(page).substitute(data=text, style=style, script=board + script)


def _hindsight_heading(story: Story, review: Any) -> str:
    """Return the heading of the hindsight section.

    If the solver found no win just before the losing move, the heading says that the game may have been lost sooner.
    """
    is_decided = story.rescue is not None or review.lost_at == -1
    return "Hindsight: where the game was lost" if is_decided else "Hindsight: lost by this move, or sooner"


def _game_name(ruleset: Ruleset) -> str:
    """Turn an env id into a title: "Solitaire/EagleWing-v0" becomes "Eagle Wing"."""
    name = re.sub(r".*/|-v\d+$", "", ruleset.env_id)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _rules_in_words(ruleset: Ruleset) -> list[str]:
    spoken = {"True": "yes", "False": "no"}
    return [
        f"{name.replace('_', ' ').capitalize()}: {spoken.get(str(value), value)}."
        for name, value in ruleset.options.items()
    ]


def _error_row(story: Story, review: Any, move: int) -> list[str]:
    game = story.ruleset.game
    describe = getattr(game, "describe_briefly", game.describe)
    actions = story.record.actions[move], review.best_actions[move]
    return [points(review.errors[move]), *(describe(story.tables[move], int(action)) for action in actions)]


def _frame(story: Story, review: Any, move: int) -> dict[str, Any]:
    """Return the data for one step of the page: the board before the move, and the comments on the move."""
    table = story.tables[move]
    layout = story.ruleset.game.layout(table)
    verdict = _verdict(story, review, move) if move < len(review.errors) else _last_verdict(story)
    return {
        "spots": [[cards_at(spot), None if spot.pile_size is None else int(spot.pile_size)] for spot in layout.spots],
        "piles": {name: [int(card) for card in pile if card != NO_CARD] for name, pile in layout.piles.items()},
        "playable": [int(card) for card in layout.playable],
        "status": ". ".join(filter(None, [status(story.ruleset, table), layout.note])),
        "verdict": verdict,
        "choices": _choices(story, move, {kind: shown["action"] for kind, shown in verdict["moves"].items()}),
    }


def _choices(story: Story, move: int, named: dict[str, int]) -> list[dict[str, Any]]:
    """List the legal moves, best first. Among moves that round to the same figure, the recommended move comes first."""
    chances, preferred = story.move_chances[move], named.get("better", named.get("played"))
    legal = np.flatnonzero(chances >= 0).tolist()
    return [
        {
            "words": story.describe(move, action),
            "chance": f"{chances[action]:.1%}",
            "cost": points(story.chances[move] - chances[action]),
            "played": action == named.get("played"),
        }
        for action in sorted(legal, key=lambda action: (-float(points(chances[action])), action != preferred))
    ]


def _verdict(story: Story, review: Any, move: int) -> dict[str, Any]:
    """Return the comments shown beside the board for one move, and the moves to mark on the board."""
    actions = {"played": story.record.actions[move]}
    if review.errors[move] >= LEAST_SHOWN:
        actions["better"] = review.best_actions[move]
    if move == review.lost_at and story.rescue is not None:
        actions["hindsight"] = story.rescue
    remark = _cost_in_words(story, review, move)
    if abs(review.luck[move]) >= LEAST_SHOWN and story.turned_up(move):
        remark += f" Luck of the {story.turned_up(move)}: {100 * review.luck[move]:+z.1f}."
    return {
        "where": f"Move {move + 1} of {len(review.errors)}: {story.chances[move]:.1%} to win",
        "remark": remark,
        "loss": _proved_loss(story, review, move),
        "moves": {kind: _shown(story, move, int(action)) for kind, action in actions.items()},
    }


def _proved_loss(story: Story, review: Any, move: int) -> str | None:
    """Return the sentence shown beside the board at the move where the solver proves the game lost, or else None."""
    if review.lost_at == -1 and move == 0:
        return f"The game is proved lost from the {story.beginning}."
    return "The game is proved lost after this move." if move == review.lost_at else None


def _last_verdict(story: Story) -> dict[str, Any]:
    where = f"The end: {story.chances[-1]:.1%} to win" if story.ending == "Unfinished" else "The end"
    return {"where": where, "remark": f"{story.outcome}.", "moves": {}}


def _cost_in_words(story: Story, review: Any, move: int) -> str:
    chances = story.move_chances[move]
    if review.errors[move] >= LEAST_SHOWN:
        return f"It cost {points(review.errors[move])} points."
    if points(chances[story.record.actions[move]]) != points(story.chances[move]):
        return "It cost under 0.1 points."
    if np.count_nonzero(chances >= 0) == 1:
        return "The only move."
    return "No move was better, given what the player knew." if move == review.lost_at else "No move was better."


def _shown(story: Story, move: int, action: int) -> dict[str, Any]:
    return {"action": action, "words": story.describe(move, action), "routes": _routes(story, move, action)}


def _routes(story: Story, move: int, action: int) -> list[list[int]]:
    """Return the arrows to draw for an action, each as `[card, source spot, target spot]`.

    There is a second arrow if the action also sends the card lying on top of the moved card to a different spot.
    """
    game: Any = story.ruleset.game
    # If a game reuses another game's rules with a new layout, the inherited routes would join the wrong spots.
    if not hasattr(game, "route") or game.route.__module__ != game.layout.__module__:
        return []
    card, source, target = route = [*map(int, game.route(story.tables[move], action))]
    fan = cards_at(game.layout(story.tables[move]).spots[source])
    if card not in fan[:-1]:
        return [route]
    cover = fan[fan.index(card) + 1]
    _, _, tables = replay_record(dataclasses.replace(story.record, actions=[*story.record.actions[:move], action]))
    places = [place for place, spot in enumerate(game.layout(tables[-1]).spots) if cover in cards_at(spot)]
    has_left = len(places) == 1 and places[0] not in (source, target)  # Two packs can hold the same card twice.
    return [route, [cover, source, places[0]]] if has_left else [route]
