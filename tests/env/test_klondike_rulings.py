import gymnasium as gym
import numpy as np
import pytest

from helpers import KLONDIKE, legal, play, winning_deal
from naive import RANKS, SUITS, index
from solitaire_env import Simulator
from solitaire_env.core.bits import members
from solitaire_env.core.cards import card_names
from solitaire_env.core.jit import compiled
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import as_array
from solitaire_env.games.klondike import counting, rules

CLUB, DIAMOND, HEART, SPADE = range(52, 56)
FACE_UP = [0, 7, 13, 18, 22, 25, 27]  # The places of the pack.
IDLE = "3C 3S 5C 5S 7C 7S 9C"


class Game:
    """An episode set up from the columns' face-up cards, the stock's first cards, and column 2's face-down card."""

    def __init__(self, tops=IDLE, stock="", beneath="JC", **options):
        given = dict(zip(FACE_UP, tops.split(), strict=True)) | dict(enumerate(stock.split(), 28)) | {1: beneath}
        spare = (rank + suit for rank in RANKS for suit in SUITS if rank + suit not in given.values())
        self.env = gym.make(KLONDIKE, on_illegal="raise", render_mode="ansi", **options)
        self.seen, self.info = self.env.reset(options={"pack": [given.get(i) or next(spare) for i in range(52)]})

    def play(self, *moves):
        for move in moves:
            self.seen, *_, self.info = self.env.step(index(move) if isinstance(move, str) else move)
        return self

    def run(self, column):
        cards = self.env.unwrapped.table["runs"][column - 1]
        return " ".join(card_names(cards[cards != 0][::-1]))

    def reach(self):
        """By the cards' numbers in the stock."""
        order, reach = (
            self.seen[self.env.unwrapped.observation_parts[part]] for part in ("stock_order", "within_reach")
        )
        return sorted((24 * order[reach == 1]).round().tolist())


def test_every_third_card_is_within_reach_and_a_play_shifts_the_later_ones():
    game = Game(stock="9D 9H 8C 8S TD AC")
    assert game.reach() == [3, 6, 9, 12, 15, 18, 21, 24]
    assert game.play(CLUB).reach() == [3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18, 20, 21, 23]
    assert Game(draw=1).reach() == list(range(1, 25))


def test_the_first_column_that_takes_a_card_gets_it():
    game = Game(stock="9D 9H 4H").play("4H")
    assert (game.run(3), game.run(4)) == ("5C 4H", "5S")


def test_a_whole_run_moves_and_the_card_beneath_is_turned_up():
    game = Game("3C 5H 6S 9S 7C 7S 9C", "9D 9H 4S").play("4S", "5H")
    assert (game.run(2), game.run(3)) == ("JC", "6S 5H 4S")


def test_only_a_king_that_lies_on_face_down_cards_moves_to_an_empty_column():
    game = Game("AC KH 5C 5S 7C 7S QC", beneath="KS").play(CLUB)
    assert index("KH") in legal(game.info)
    game.play("KH", "QC")
    assert (game.run(1), game.run(2)) == ("KH QC", "KS")
    assert not {index("KH"), index("KS")} & {*legal(game.info)}


def test_part_of_a_run_moves_only_to_free_a_card_for_its_foundation():
    game = Game("3C 3S AC 2C 2H 7S 9C").play("2H")
    assert index("2H") not in legal(game.info)
    game.play(CLUB, CLUB, CLUB)
    assert (game.run(1), game.run(2), game.info["foundation_cards"]) == ("", "3S 2H", 3)


def test_a_deal_without_a_move_is_finished_from_the_start():
    ruleset = find_ruleset(KLONDIKE)
    stuck = np.flatnonzero(ruleset.legal(ruleset.deal(ruleset.numbered_decks(range(40_000)))) == 0)
    assert 60 < len(stuck) < 140
    for skip_forced in (False, True):
        env = gym.make(KLONDIKE, skip_forced=skip_forced, on_illegal="raise")
        assert legal(env.reset(options={"deal": int(stuck[0])})[1]) == [0]
        assert env.step(0)[1:4] == (0, True, False)


def test_the_text_shows_the_stock_with_the_cards_within_reach_marked():
    assert "Stock, from the top: 9♦ 9♥ [4♥]" in Game(stock="9D 9H 4H").env.render()


@pytest.mark.parametrize("draw", [3, 1])
def test_what_a_move_is_said_to_leave_is_what_it_leaves(draw):
    """The features and the heuristic predict a move's result without making the move."""
    env, checked = gym.make(KLONDIKE, draw=draw), 0
    survey, survey_after, move_card = map(compiled, (counting.survey, counting.survey_after, rules.move_card))
    for deal in [*range(15), winning_deal(KLONDIKE)]:
        for _ in play(env, deal):
            table = env.unwrapped.table
            for action in Simulator.sample(table).legal_actions():
                move_card(after := as_array(table).copy()[0], action)
                said, found = survey_after(table, survey(table), action), survey(after)
                # A move does not tell whether a third column is empty, or whether a second one stays so.
                assert said._replace(taken_twice=0) == found._replace(taken_twice=0), (deal, action)
                assert all(card % 16 == 13 for card in members(said.taken_twice ^ found.taken_twice))
                checked += 1
    assert checked > 500


def test_the_cards_observation_has_a_row_for_each_card_and_then_the_face_down_counts():
    *rows, face_down = Game(stock="9D 9H 4H", observation="cards").play("4H").seen.reshape(53, 8)
    assert rows[index("4H")] == pytest.approx([4 / 13, 0, 1, 0, 0, 0, 3 / 7, 4 / 19])
    assert rows[index("9H")] == pytest.approx([9 / 13, 0, 0, 1, 0, 0, 0, 2 / 24])
    assert rows[index("JC")] == pytest.approx([11 / 13, 0, 0, 0, 0, 1, 0, 0])
    assert (6 * face_down).round().tolist() == [0, 1, 2, 3, 4, 5, 6, 0]
