"""What a sparse policy reads: an encoder's inputs for the position, or for each legal move's result.

A move that turns up a card is made only up to that card, so nothing hidden is read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.encoder import Encoder, new_memo
from solitaire_agents.networks.sparse import Bags, encode, encode_table, new_bags
from solitaire_agents.networks.spec import PolicyShape
from solitaire_env.core.bits import has
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset, ruleset_of

game: Game = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND

ROW_SCALE = 0.1
"""Some hundred rows add up and all learn at once, so each counts for little beside a dense layer's weight."""


def table_bytes(tables: np.ndarray) -> np.ndarray:
    """Return the "table" observation. A sparse policy reads it because it is far smaller than the list of inputs."""
    return ruleset_of(tables).observer("table")(tables)


class Reader(NamedTuple):
    """Stored .zip files hold one, so its module, name and fields must stay."""

    ruleset: Ruleset
    encoder: Encoder
    turns_up: Callable[..., int]
    begin_move: Callable[..., None]
    observation: str | None
    """The one that is read beside the position's inputs; or None, to read each move's result instead."""

    @property
    def rows(self) -> int:
        """A result has one more input: its move, with whether that turns up a card."""
        return self.encoder.rows + (0 if self.observation else 2 * self.ruleset.action_count)

    def positions(self, tables: np.ndarray) -> tuple[Bags, np.ndarray]:
        """Each table's inputs, and its observation."""
        return encode(self.encoder, tables), self.ruleset.observer(str(self.observation))(tables)

    def results(self, tables: np.ndarray) -> Bags:
        """The inputs of each legal move's result, in the order of `Ruleset.legal_moves`."""
        rows, actions = self.ruleset.legal_moves(tables)
        bags = new_bags(len(rows), self.encoder.slots)
        no_deck = np.zeros(self.ruleset.cards, np.int8)
        kernel = self.ruleset.kernel(
            encode_results, write_inputs=self.encoder.write, turns_up=self.turns_up, begin_move=self.begin_move
        )
        kernel(tables.take(rows), actions, no_deck, self.encoder.rows, new_memo(), bags)
        return bags


def reader_for(shape: PolicyShape, ruleset: Ruleset, encoder: Encoder, turns: Any) -> Reader:
    """`turns` are the game's `Turns`."""
    observation = shape.observation if shape.sparse == "position" else None
    return Reader(ruleset, encoder, turns.turns_up, turns.begin_move, observation)


@generic
def encode_results(
    tables: np.ndarray, actions: np.ndarray, deck: np.ndarray, first_move_input: int, memo: np.ndarray, bags: Bags
) -> None:
    for i in range(len(tables)):
        is_turning = has(turns_up(tables[i], 1 << actions[i]), actions[i])
        if is_turning:
            begin_move(tables[i], deck, actions[i])
        else:
            game.apply(tables[i], deck, actions[i])
        encode_table(tables[i], memo, bags, i, first_move_input + 2 * actions[i] + is_turning)
