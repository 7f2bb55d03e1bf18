"""The compiled step functions of the single env and the vector envs. Call them through `Observer.kernel`."""

from typing import Any

import numpy as np

from solitaire_env.core.bits import has
from solitaire_env.core.deals import next_train_deal
from solitaire_env.core.engine import choose_deck, sample_deck, step, write_mask, write_observation
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, generic, jitable

game: Game = UNBOUND

# The state that a vector env keeps for each sub-env, besides its table and deck. `legal` caches the legal actions that
# the previous step found, and is 0 if they are not known.
SLOT = np.dtype(
    (np.record, [("next_deal", np.uint64), ("steps", np.int64), ("legal", np.int64), ("ended", np.bool_)]), align=True
)


@jitable
def reward_for(cards_gained: Any, won: Any, card_reward: float) -> Any:
    """Return a step's reward: `card_reward` for each card added to the foundations, plus 1 if the step wins.

    Outside compiled code, the arguments may be arrays with one entry per step.
    """
    return cards_gained * card_reward + (won & (cards_gained > 0))


@generic
def step_single(
    tables: np.ndarray,
    deck: np.ndarray,
    action: int,
    skip_forced: bool,
    card_reward: float,
    observation: np.ndarray,
    mask: np.ndarray,
) -> tuple[float, bool, bool, int, bool]:
    """Take one action, and fill in `observation` and `mask`.

    Return the reward, whether the episode has ended, whether it is won, the number of cards on the foundations, and
    whether the action was illegal.
    """
    table = tables[0]
    before = table.foundation_cards
    legal, illegal = step(table, deck, game.legal(table), action, skip_forced)
    write_observation(table, observation)
    write_mask(legal, mask)
    reward = reward_for(table.foundation_cards - before, is_won(table), card_reward)
    return reward, legal == 0, is_won(table), table.foundation_cards, illegal


@generic
def first_refused(tables: np.ndarray, slots: np.ndarray, actions: np.ndarray, strict: bool, restart: bool) -> int:
    """Return the index of the first sub-env whose action is out of range or, if `strict`, illegal.

    Return -1 if every action is acceptable.
    """
    for i in range(len(actions)):
        if not 0 <= actions[i] < len(game.ACTIONS):
            return i
        if strict and not (restart and slots[i].ended) and not has(max(game.legal(tables[i]), 1), actions[i]):
            return i
    return -1


@generic
def step_batch(
    blank: np.ndarray,
    pool: np.ndarray,
    positions: np.ndarray,
    card_reward: float,
    skip_forced: bool,
    step_limit: int,
    restart: bool,
    tables: np.ndarray,
    decks: np.ndarray,
    spare_decks: np.ndarray,
    slots: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    won: np.ndarray,
    foundation_cards: np.ndarray,
    illegal: np.ndarray,
) -> bool:
    """Step every env, and return whether illegal actions caused an episode to be truncated.

    With `restart`, an env whose episode ended on the previous step starts a new episode instead of stepping.
    """
    wasted_an_episode = False
    for i in range(len(tables)):
        table, deck, slot = tables[i], decks[i], slots[i]
        if restart and slot.ended:
            choose_deck(deck, slot.next_deal, pool)
            if len(positions) and positions[slot.next_deal % np.uint64(len(positions))].cards_in_game:
                tables[i] = positions[slot.next_deal % np.uint64(len(positions))]
                sample_deck(table, deck, spare_decks[i], slot.next_deal)
            else:
                tables[i] = blank[0]
                game.deal(table, deck)
            slot.next_deal, slot.steps = next_train_deal(slot.next_deal), 0
            legal, illegal[i], gained = game.legal(table), False, 0
            is_over = False  # A deal with no legal move ends on its first step, as it does in the single env.
        else:
            before = table.foundation_cards
            legal, illegal[i] = step(table, deck, slot.legal or game.legal(table), actions[i], skip_forced)
            gained, is_over = table.foundation_cards - before, legal == 0
            slot.steps += 1
        write_observation(table, observations[i])
        write_mask(legal, masks[i])
        has_won, is_out_of_steps = is_won(table), slot.steps >= step_limit
        won[i], foundation_cards[i] = has_won, table.foundation_cards
        rewards[i], terminated[i], truncated[i] = reward_for(gained, has_won, card_reward), is_over, is_out_of_steps
        slot.legal, slot.ended = legal, is_over or is_out_of_steps
        if is_out_of_steps and not is_over:
            wasted_an_episode |= illegal[i] or slot.steps > table.moves  # Every legal step makes at least one move.
    return wasted_an_episode


def chain_deals(numbers: np.ndarray, following: np.ndarray) -> None:
    """For each deal number, write the number of the training deal that follows it to `following`."""
    for i in range(len(numbers)):
        following[i] = next_train_deal(numbers[i])
