"""A review as one HTML page. The template draws from each table's layout, so it knows no game and no hidden card."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.analysis.story import Story
from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.ruleset import describe_rules
from solitaire_env.rendering.scene import cards_at, has_landed, status

TEMPLATE = Path(__file__).with_name("review.html")


def review_page(story: Story, review: Any) -> str:
    ruleset = story.ruleset
    layout = ruleset.game.layout(story.tables[0])
    data = {
        "title": f"{ruleset.env_id} {describe_rules(ruleset.options)}".strip(),
        "player": story.record.agent,
        "summary": story.summary(review),
        "places": [[spot.name, spot.x, spot.y] for spot in layout.spots],
        "frames": [_frame(story, review, move) for move in range(len(story.tables))],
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
    return TEMPLATE.read_text("utf-8").replace("{{data}}", text)


def _frame(story: Story, review: Any, move: int) -> dict[str, Any]:
    table = story.tables[move]
    chances = story.move_chances[move]
    played = story.record.actions[move : move + 1]
    layout = story.ruleset.game.layout(table)
    legal = np.flatnonzero(chances >= 0).tolist()
    return {
        "spots": [[cards_at(spot), None if spot.pile_size is None else int(spot.pile_size)] for spot in layout.spots],
        "landed": [
            [place, depth]
            for place, spot in enumerate(layout.spots)
            for depth, card in enumerate(cards_at(spot))
            if has_landed(layout, table, spot, card)
        ],
        "piles": {name: [int(card) for card in pile if card != NO_CARD] for name, pile in layout.piles.items()},
        "playable": [int(card) for card in layout.playable],
        "status": ". ".join(filter(None, [status(story.ruleset, table), layout.note])),
        "moves": [
            [story.describe(move, action), round(float(chances[action]), 4), action in played]
            for action in sorted(legal, key=lambda action: (-chances[action], action not in played))
        ],
    }
