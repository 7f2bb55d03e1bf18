"""A review as one HTML page. Its script draws from each table's layout, so it knows no game and no hidden card."""

import json
import re
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from solitaire_agents.analysis.story import Story
from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.scene import cards_at, status

FOLDER = Path(__file__).parent
LEAST_MARKED = 0.0005
"""Less than this would be shown as 0.0 points."""


def review_page(story: Story, review: Any) -> str:
    ruleset = story.ruleset
    layout = ruleset.game.layout(story.tables[0])
    data = {
        "title": f"{_game_name(ruleset)}: {story.outcome.lower()}",
        "about": " ".join([f"Played by {story.record.agent}.", *_rules_in_words(ruleset)]),
        "summary": " ".join(story.summary(review)),
        "outcome": story.outcome,
        "places": [{"name": spot.name, "heading": spot.heading, "x": spot.x, "y": spot.y} for spot in layout.spots],
        "frames": [_frame(story, move) for move in range(len(story.tables))],
        "verdicts": [_verdict(story, review, move) for move in range(len(review.errors))],
        "chances": review.chances.round(4).tolist(),
        "errors": review.errors.round(4).tolist(),
        "remarks": {
            "costliest": story.costliest(review),
            "luck": story.luckiest(review),
            "hindsight": story.hindsight(review),
        },
    }
    # With no < in it, nothing in the data can end its script element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page, style, board, script = (
        (FOLDER / name).read_text("utf-8") for name in ("review.html", "review.css", "board.js", "review.js")
    )
    return Template(page).substitute(data=text, style=style, script=board + script)


def _game_name(ruleset: Ruleset) -> str:
    """Solitaire/EagleWing-v0 gives Eagle Wing."""
    name = re.sub(r".*/|-v\d+$", "", ruleset.env_id)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _rules_in_words(ruleset: Ruleset) -> list[str]:
    spoken = {"True": "yes", "False": "no"}
    return [
        f"{name.replace('_', ' ').capitalize()}: {spoken.get(str(value), value)}."
        for name, value in ruleset.options.items()
    ]


def _frame(story: Story, move: int) -> dict[str, Any]:
    """The board before that move, and the choices there, the best first."""
    table = story.tables[move]
    chances = story.move_chances[move]
    played = story.record.actions[move : move + 1]
    layout = story.ruleset.game.layout(table)
    legal = np.flatnonzero(chances >= 0).tolist()
    return {
        "spots": [[cards_at(spot), None if spot.pile_size is None else int(spot.pile_size)] for spot in layout.spots],
        "piles": {name: [int(card) for card in pile if card != NO_CARD] for name, pile in layout.piles.items()},
        "playable": [int(card) for card in layout.playable],
        "status": ". ".join(filter(None, [status(story.ruleset, table), layout.note])),
        "moves": [
            [story.describe(move, action), round(float(chances[action]), 4), action in played]
            for action in sorted(legal, key=lambda action: (-chances[action], action not in played))
        ],
    }


def _verdict(story: Story, review: Any, move: int) -> dict[str, Any]:
    error = review.errors[move]
    is_error = error >= LEAST_MARKED
    if is_error:
        remark = f"It cost {100 * error:.1f} points."
    else:
        remark = "No move was better." if np.count_nonzero(story.move_chances[move] >= 0) > 1 else "The only move."
    if abs(review.luck[move]) >= LEAST_MARKED and story.turned_up(move):
        remark += f" Luck of the {story.turned_up(move)}: {100 * review.luck[move]:+.1f}."
    return {
        "remark": remark,
        "played": _shown(story, move, story.record.actions[move]),
        "better": _shown(story, move, review.best_actions[move]) if is_error else None,
    }


def _shown(story: Story, move: int, action: int) -> dict[str, Any]:
    game: Any = story.ruleset.game
    # A game that takes another's rules but has its own layout would get routes between the wrong spots.
    has_routes = hasattr(game, "route") and game.route.__module__ == game.layout.__module__
    route = [*map(int, game.route(story.tables[move], int(action)))] if has_routes else None
    return {"words": story.describe(move, action), "route": route}
