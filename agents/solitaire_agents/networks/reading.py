"""Computes the sparse input features that a policy reads, either for a position or for the result of each legal move.

A move that would reveal a card is applied only up to the point of revealing it, so the policy reads no hidden card.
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
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND

ROW_SCALE = 0.1
"""The factor by which the sum of the active features' weight rows is multiplied.

About a hundred rows are summed and all are updated at once, so each must count for less than a dense layer's weight.
"""


class Reader(NamedTuple):
    """Turns tables into the inputs of a policy with sparse input features.

    Saved SB3 .zip files contain a pickled Reader, so its module, its name and its fields must not change.
    """

    ruleset: Ruleset
    encoder: Encoder
    turns_up: Callable[..., int]
    begin_move: Callable[..., None]
    observation: str | None
    """The name of the dense observation that the policy reads along with the position's sparse features.

    None means that the policy reads the features of each legal move's result instead.
    """

    @property
    def rows(self) -> int:
        """The number of weight rows in the policy's sparse layer.

        A policy that reads each move's result has extra rows, for the action and whether it reveals a card.
        """
        return self.encoder.rows + (0 if self.observation else 2 * self.ruleset.action_count)

    def positions(self, tables: np.ndarray) -> tuple[Bags, np.ndarray]:
        """Return each table's active sparse features, and its dense observation."""
        return encode(self.encoder, tables), self.ruleset.observer(str(self.observation))(tables)

    def results(self, tables: np.ndarray) -> Bags:
        """Return the active sparse features of each legal move's result, in the order of `Ruleset.legal_moves`."""
        rows, actions = self.ruleset.legal_moves(tables)
        bags = new_bags(len(rows), self.encoder.slots)
        no_deck = np.zeros(self.ruleset.cards, np.int8)
        kernel = self.ruleset.kernel(
            encode_results, write_inputs=self.encoder.write, turns_up=self.turns_up, begin_move=self.begin_move
        )
        kernel(tables.take(rows), actions, no_deck, self.encoder.rows, new_memo(), bags)
        return bags


def reader_for(shape: PolicyShape, ruleset: Ruleset, encoder: Encoder, turns: Any) -> Reader:
    """Make the `Reader` that computes a policy's inputs. `shape` is the policy's architecture settings.

    `turns` is the game's `Turns` object, which says which moves reveal a card.
    """
    observation = shape.observation if shape.sparse == "position" else None
    return Reader(ruleset, encoder, turns.turns_up, turns.begin_move, observation)


@generic
def encode_results(
    tables: np.ndarray, actions: np.ndarray, deck: np.ndarray, first_move_input: int, memo: np.ndarray, bags: Bags
) -> None:
    """Apply one action to each table in place, without revealing a card, and write the result's features to `bags`."""
    for i in range(len(tables)):
        is_turning = has(turns_up(tables[i], 1 << actions[i]), actions[i])
        if is_turning:
            begin_move(tables[i], deck, actions[i])
        else:
            game.apply(tables[i], deck, actions[i])
        encode_table(tables[i], memo, bags, i, first_move_input + 2 * actions[i] + is_turning)
