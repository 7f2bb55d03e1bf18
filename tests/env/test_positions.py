"""Positions as text, and games that start from one."""

import json
import re
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import CARPET, EAGLE_WING, KLONDIKE, MAIN_RULESETS, SHIPPED_GAMES, WINDMILL, play
from solitaire_env import InputError, Simulator, SimulatorBatch, describe_move, parse_position, position_text
from solitaire_env.core.cards import card_names
from solitaire_env.core.observer import observations_of
from solitaire_env.core.registry import GAMES

PYSOL = """Talon: 4H AC 4D 7S 3S TD 4S TH 8H 2C JH 7D 6D 8S 8D QS 6C 3D 8C TC 6S 9C 2H 6H
QH
<7H> TS
<5D> <9S> 5C
<JC> <KC> <KH> 4C
<9H> <KD> <QC> <KS> 3C
<2D> <5H> <AD> <2S> <QD> AH
<JD> <7C> <5S> <3H> <9D> <JS> AS
"""
KLONDIKE_TEXT = """Klondike draw=3
Foundations: AH AS
Waste: 4H AC 4D
Stock: 7S 3S TD 4S TH 8H 2C JH 7D 6D 8S 8D QS 6C 3D 8C TC 6S 9C 2H 6H
Column 1: QH JS
Column 2: ?? TS
Column 3: ?? ?? 5C
Column 4: ?? ?? ?? 4C
Column 5: ?? ?? ?? ?? 3C
Column 6: ?? ?? ?? ?? QD
Column 7: ?? ?? ?? ?? 9D
"""
WINDMILL_TEXT = """Windmill corner_runs=false refill=optional
Centre: 3
Round: 2
From a corner: no
Corners: J K - -
Sails: 4 4 9 T A Q - 7
Waste: 8 2 6
Stock: 74
"""
EAGLE_WING_TEXT = """Eagle Wing refill=required redeals=2
Base rank: Q
Foundations: AC QH
Wings: 2C 5D 9S TS JH 3H 4H 7C
Body: ?? ?? ?? ?? ?? ?? ?? ?? ?? ?? ??
Waste: 8D 6S
Stock: 27
Redeals left: 2
"""
TEXTS = {KLONDIKE: KLONDIKE_TEXT, WINDMILL: WINDMILL_TEXT, EAGLE_WING: EAGLE_WING_TEXT}


def how_it_plays(env_id, tables):
    games = SimulatorBatch.sample(np.array(tables), 0)
    names = sorted(observations_of(GAMES[env_id]).keys() - {"tops", "table"})  # A text has no last move.
    observations = [games.observations(name).tolist() for name in names]
    return games.keys().tolist(), games.action_masks().tolist(), observations


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), MAIN_RULESETS, ids=str)
def test_every_position_of_some_games_goes_both_ways(env_id, rules):
    env = gym.make(env_id, **rules)
    tables = [env.unwrapped.table for deal in (4, 13, 16) for _ in play(env, deal)]
    texts = list(map(position_text, tables))
    parsed = list(map(parse_position, texts))
    assert how_it_plays(env_id, parsed) == how_it_plays(env_id, tables)
    assert list(map(position_text, parsed)) == texts


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text,
        str.lower,
        str.upper,
        lambda text: re.sub(r"\bT(?=[CDHS]?\b)", "10", text),
        lambda text: re.sub(r"(?<=\b\w)[CDHS]\b", lambda suit: "♣♦♥♠"["CDHS".index(suit[0])] + "\ufe0f", text),
        lambda text: re.sub(r"(?m):.*", lambda pile: pile[0].replace(" ", ", ").replace(":,", " :\t"), text),
        lambda text: "\ufeff# My game\r\n\r\n" + text.replace("\n", "  # 7H\r\n\r\n"),
        lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
    ],
)
def test_it_reads_as_people_type_it(text, retype):
    assert position_text(parse_position(retype(text))) == text


def test_what_can_be_worked_out_may_be_left_out():
    all_turned = KLONDIKE_TEXT.replace("\nStock:", "")
    assert parse_position(all_turned)["turned"] == parse_position(all_turned + "Stock: 0")["turned"] == 24
    assert position_text(parse_position(re.sub("Stock.*|From.*", "", WINDMILL_TEXT))) == WINDMILL_TEXT
    assert position_text(parse_position(re.sub("Stock.*|Redeals l.*", "", EAGLE_WING_TEXT))) == EAGLE_WING_TEXT
    with_suits = parse_position(WINDMILL_TEXT.replace("8 2 6", "8H 2♠ 6D"))
    assert (card_names(with_suits["waste"][:3]), position_text(with_suits)) == (["6D", "2S", "8H"], WINDMILL_TEXT)


@pytest.mark.parametrize("draw", [1, 3])
def test_pysols_text_is_its_deal(draw):
    env = gym.make(KLONDIKE, draw=draw)
    env.reset(options={"deal": "pysol:1"})
    solvers = "Foundations: H-0 C-0 D-0 S-0\n" + PYSOL.replace("\n", "\n: ").removesuffix(": ")
    assert (
        parse_position(PYSOL, "klondike", draw=draw)
        == parse_position(solvers, KLONDIKE, draw=draw)
        == env.unwrapped.table
    )
    later = parse_position("Foundations: H-A C-0 D-0 S-0\n" + PYSOL.replace("<QD> AH", "QD"), "klondike", draw=draw)
    assert later["foundation_sizes"].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "right", "wrong", "message"),
    [
        (KLONDIKE_TEXT, "?? TS", "?? 7S", r"line 6 \(Column 2\): 7S is there twice: see line 4"),
        (KLONDIKE_TEXT, "?? TS", "?? AS", r"line 6 .*AS is there twice: see line 2"),
        (KLONDIKE_TEXT, "JH 7D", "JH", r"line 4 .*a card is missing.* 7D"),
        (KLONDIKE_TEXT, "QH JS", "JS QH", r"line 5 .*QH cannot lie on JS; the run is upside down"),
        (KLONDIKE_TEXT, "QH JS", "QH JD", r"line 5 .*JD cannot lie on QH"),
        (KLONDIKE_TEXT, "?? TS", "?? ?? TS", r"line 6 .*too many face-down cards"),
        (KLONDIKE_TEXT, "?? TS", "TS ??", r"line 6 .*face-down cards first"),
        (KLONDIKE_TEXT, "7S 3S", "?? ??", r"line 4 .*Looking through the stock is free"),
        (KLONDIKE_TEXT, "Stock: ", "Stock: 21 #", "Looking through the stock is free"),
        (KLONDIKE_TEXT, "Stock: ", "# ", "Looking through the stock is free"),
        (KLONDIKE_TEXT, "5C", "5X", r"line 7 .*'5X' is not a card"),
        (KLONDIKE_TEXT, "Column 7", "Column 6", "line 11: Column 6 has been given on line 10"),
        (KLONDIKE_TEXT, "Waste", "Wait", "line 3: 'Wait.*starts with none of"),
        (KLONDIKE_TEXT, "draw=3", "draw 3", "line 1: write the rules as NAME=VALUE"),
        (KLONDIKE_TEXT.replace("\nStock:", ""), "QH JS", "QH", "line 3 .*a card is missing.* JS"),
        (KLONDIKE_TEXT, "draw=3", "draw=2", "line 1: draw cannot be"),
        (KLONDIKE_TEXT, "Klondike draw=3", "", "must name its game"),
        (KLONDIKE_TEXT, "\n", "\n" + " " * 2**16, "64 KiB"),
        ("Klondike draw=1\n" + PYSOL, "QH\n", "\n", "6 line.s. have no label"),
        (WINDMILL_TEXT, "8 2 6", "4 4 4 4 4 4", r"line \d .*4 is there more often than the packs have it"),
        (WINDMILL_TEXT, "8 2 6", "8 2", r"line 8 .*a card is missing"),
        (WINDMILL_TEXT, "Q - 7", "Q 7", r"line 6 .*a - for each empty place"),
        (WINDMILL_TEXT, "Waste: 8 2 6\nStock: 74", "", "needs a line that starts with 'Waste:'"),
        (EAGLE_WING_TEXT, "Waste: 8D 6S\nStock: 27", "", "needs a line that starts with 'Waste:'"),
        (KLONDIKE_TEXT, "Waste: 4H AC 4D\nStock:", "Stock: 4H AC 4D", "needs a line that starts with 'Waste:'"),
        (WINDMILL_TEXT, "8 2 6", "8 0 2 6", r"line 7 .*'0' is not a card"),
        (WINDMILL_TEXT, "8 2 6", "8 - 2 6", r"line 7 .*not among its cards"),
        (WINDMILL_TEXT, "Q - 7", "Q 0 7", r"line 6 .*'0' is not a card"),
        (KLONDIKE_TEXT, "AH AS", "AH 0 AS", r"line 2 .*'0' is not a card"),
        (KLONDIKE_TEXT, " draw=3", "", "does not say its draw option: give draw=. or draw=."),
        ("Klondike draw=3\n" + PYSOL, "4D 7S", "4D ==> 7S", r"line 2 .*then ==>, the stock and <=="),
        (WINDMILL_TEXT, "Round: 2", "", "needs a line that starts with 'Round:'"),
        (WINDMILL_TEXT, "optional", "auto", "line 6 .*a gap is filled at once"),
        (EAGLE_WING_TEXT, "8D 6S", "8D KC", r"line 6 .*KC is there twice: see line 3"),
        (EAGLE_WING_TEXT, "2C 5D", "- 5D", "line 4 .*no gap"),
        (EAGLE_WING_TEXT, "left: 2", "left: 1", "line 7 .*its order has been seen"),
    ],
    ids=lambda part: repr(part[:12]),
)
def test_a_slip_is_refused_with_its_line_and_its_card(text, right, wrong, message):
    assert right in text
    with pytest.raises(InputError, match=message):
        parse_position(text.replace(right, wrong, 1))


def test_freecell_solvers_talon_shows_a_game_under_way():
    stock = "7S 3S TD 4S TH 8H 2C JH 7D 6D 8S 8D QS 6C 3D 8C TC 6S 9C 2H 6H"
    text = KLONDIKE_TEXT.replace(f"Waste: 4H AC 4D\nStock: {stock}", f"Talon: 4D AC 4H ==> {stock} <==")
    assert "Talon" in text
    assert position_text(parse_position(text)) == KLONDIKE_TEXT
    assert parse_position(text.replace("4D AC 4H ==>", "==> 4H AC 4D"))["turned"] == 0
    assert parse_position(text.replace("==> ", "").replace("<==", "==> <=="))["turned"] == 24


def test_an_env_gives_its_own_draw_to_a_text_that_names_none():
    env = gym.make(KLONDIKE, draw=1, deals=[KLONDIKE_TEXT.replace(" draw=3", "")])
    env.reset()
    assert position_text(env.unwrapped.table) == KLONDIKE_TEXT.replace("draw=3", "draw=1")


def test_a_pool_reads_a_repeated_position_once(monkeypatch):
    read = []
    monkeypatch.setattr(
        "solitaire_env.starts.parse_position", lambda text, *_, **__: read.append(1) or parse_position(text)
    )
    gym.make(WINDMILL, deals=[WINDMILL_TEXT] * 50)
    assert len(read) == 1


def test_a_text_of_another_game_or_other_rules_is_refused():
    for env, message in ((gym.make(WINDMILL), "a position of .*Klondike"), (gym.make(KLONDIKE, draw=1), "draw=3")):
        for position in (KLONDIKE_TEXT, parse_position(KLONDIKE_TEXT)):
            with pytest.raises(InputError, match=message.replace("a position of", "position")):
                env.reset(options={"position": position})


WORDS = [
    *[
        "-",
        "??",
        "0",
        "1",
        "2",
        "7",
        "13",
        "95",
        "104",
        "A",
        "K",
        "QH",
        "TS",
        "10",
        "KC",
        "<7H>",
        "yes",
        ":",
        "#",
        "\n",
        "Stock:",
        "Waste:",
        "draw=1",
        "٣",
        "ß",
    ],
    "",
]


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.sampled_from(SHIPPED_GAMES),
    st.lists(st.tuples(st.integers(0, 200), st.sampled_from(WORDS), st.booleans()), max_size=3),
)
def test_an_edited_text_is_refused_or_read_as_it_stands(env_id, edits):
    words = re.findall(r"\S+|\n", TEXTS[env_id])
    for place, word, replaces in edits:
        words[place % len(words) : place % len(words) + replaces] = [word]
    try:
        table = parse_position(text := " ".join(words))
    except InputError as error:
        assert "disagree" not in str(error)
        return
    written = position_text(table)
    assert position_text(parse_position(written)) == written
    assert table["foundation_cards"] <= Simulator.sample(table, 0).playout() <= table["cards_in_game"]
    if env_id != WINDMILL:
        piles = re.sub(r"#.*|<.*?>|Base rank.*", "", text)
        assert sorted(re.findall(r"\b[2-9ATJQK][CDHS]\b", piles)) == sorted(
            re.findall(r"\b[2-9ATJQK][CDHS]\b", written)
        )


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_a_reset_deals_the_unseen_cards_by_the_seed_into_their_places(env_id):
    env, envs, text = gym.make(env_id), gym.make_vec(env_id, 2), TEXTS[env_id]
    table, packs = parse_position(text), []
    for seed, position in ((0, text), (0, table), (1, text)):
        env.reset(seed=seed, options={"position": position})
        assert env.unwrapped.table == table
        packs.append(env.unwrapped.pack)
    envs.reset(seed=[0, 1], options={"position": text})
    assert packs[0] == packs[1] != packs[2] == envs.packs[1]
    hidden = [card for place, card in enumerate(packs[0]) if GAMES[env_id].is_hidden(table, place)]
    assert sorted(hidden) == sorted(card_names(np.arange(64).repeat(table["unseen"])))
    assert Counter(Counter(packs[0]).values()) == {GAMES[env_id].PACKS: 52}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_pool_holds_positions_whose_hidden_cards_are_uniform_also_after_an_autoreset(mode):
    table = parse_position(WINDMILL_TEXT)
    envs = gym.make_vec(WINDMILL, 6000, deals=[WINDMILL_TEXT, table, 7], max_episode_steps=1, autoreset_mode=mode)
    envs.reset(seed=0)
    for _ in range(2 if mode == "NextStep" else 1):
        envs.step(np.zeros(6000, int))
    from_position = envs.tables == table
    assert from_position.mean() == pytest.approx(2 / 3, abs=0.03)
    next_ranks = np.array(["A23456789TJQK".index(pack[104 - 74][0]) + 1 for pack in envs.packs])[from_position]
    assert np.bincount(next_ranks) / len(next_ranks) == pytest.approx(table["unseen_ranks"] / 74, abs=0.015)


@pytest.mark.parametrize(
    ("env_id", "deal", "start", "end"),
    [
        (KLONDIKE, "pysol:1", "QH 7H 5D JC 9H 2D JD TS 9S KC", "9C 2H 6H"),
        (KLONDIKE, "PySol: #ms1", "QH 7H 5D JC 9H 2D JD TS 9S KC", "9C 2H 6H"),
        (KLONDIKE, "pysol:#00000000000000032000", "QS 3H 6D 8D JS 4D 7S 5H 2C", "8H KC AS"),
        (KLONDIKE, "pysol:12345678901234567890", "3S JC 4S 3D 7H 9D AH 9H 7S", "9C QS TH"),
        (EAGLE_WING, "pysol:1", "2D 9H JC 5D 7H 7C 5H KD KC 9S 5S AD QC AS JS QD 9D KS 2S 3H KH JD AH", "9C 2H 6H"),
        (WINDMILL, "pysol:1", "AC 3D 5H JC KH 5S 5H KC KC 8D", "4C 5S 6S"),
    ],
)
def test_pysols_numbers_give_its_deals(env_id, deal, start, end):
    """The cards were checked against PySolFC's own classes."""
    env, pooled = gym.make(env_id), gym.make(env_id, deals=[deal])
    env.reset(options={"deal": deal})
    pooled.reset()
    assert re.fullmatch(f"{start} .* {end}", " ".join(env.unwrapped.pack))
    assert pooled.unwrapped.pack == env.unwrapped.pack


@pytest.mark.parametrize(
    ("deal", "message"), [("pysol:ms32000", "another deal"), ("pysol:0", "from 1"), ("pysol:x", "a number")]
)
def test_a_bad_pysol_number_is_refused(deal, message):
    with pytest.raises(InputError, match=message):
        gym.make(KLONDIKE).reset(options={"deal": deal})


@pytest.mark.parametrize("draw", [1, 3])
def test_turning_the_stock_as_a_move_says_brings_its_card_to_the_top(draw):
    env, kinds = gym.make(KLONDIKE, draw=draw), set()
    for table in [env.unwrapped.table for deal in range(12) for _ in play(env, deal)]:
        for action in Simulator.sample(table).legal_actions():
            said = re.match(
                r"(start the stock again and )?(?:turn \D*?(once|\d+).*then )?(\S+) from the waste",
                describe_move(table, action),
            )
            if said:
                turns = int((said[2] or "0").replace("once", "1"))
                turned = min((0 if said[1] else table["turned"]) + draw * turns, table["stock_size"])
                typed = said[3].replace("10", "T").translate(str.maketrans("♣♦♥♠", "CDHS"))
                assert card_names(table["stock"][turned - 1 : turned]) == [typed]
                kinds.add((bool(said[1]), min(turns, 2)))
    assert len(kinds) == 5
    with pytest.raises(InputError, match="illegal"):
        describe_move(parse_position(WINDMILL_TEXT), 16)


def test_a_game_of_the_users_may_have_a_notation(own_game):
    env = gym.make(CARPET)
    tables = [env.unwrapped.table for _ in play(env, 1)]
    assert how_it_plays(CARPET, [parse_position(position_text(table)) for table in tables]) == how_it_plays(
        CARPET, tables
    )
    env = gym.make(own_game().ENV_ID)
    env.reset()
    with pytest.raises(InputError, match="has no NOTATION"):
        position_text(env.unwrapped.table)


@pytest.mark.parametrize("make", [lambda: gym.make(KLONDIKE).unwrapped, lambda: gym.make_vec(KLONDIKE, 1)])
def test_a_setting_takes_effect_or_is_refused(make):
    env = make()
    for name, value in [("draw", 1), ("rules", {"draw": 1})]:
        with pytest.raises(InputError, match="cannot change"):
            setattr(env, name, value)
    env.rules["draw"] = 1  # It is a copy.
    assert json.dumps(env.rules) == '{"draw": 3}'
    env.render_mode = "ansi"
    env.reset(seed=0)
    assert "cards placed" in str(env.render())


def test_skip_forced_can_be_set_on_an_env_that_is_made():
    changed, made = gym.make(WINDMILL), gym.make(WINDMILL, skip_forced=True)
    changed.set_wrapper_attr("skip_forced", True)
    with pytest.raises(InputError, match="reward cannot change"):
        changed.set_wrapper_attr("reward", "win")
    counts = [sum(1 for _ in play(env, 4)) for env in (changed, made, gym.make(WINDMILL))]
    assert counts[0] == counts[1] != counts[2]
