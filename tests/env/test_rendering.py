import itertools
import re

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

from helpers import EAGLE_WING, EVERY_GAME, KLONDIKE, MAIN_RULESETS, WINDMILL, play
from solitaire_env.core.cards import PACK, card_label
from solitaire_env.core.registry import GAMES, find_ruleset
from solitaire_env.rendering import sprites
from solitaire_env.rendering.gif import write_gif
from solitaire_env.rendering.picture import corner_of, placed_cards


def shown_at(spot):
    return [card for card in (spot.card, *spot.fan) if card > 0]


def some_positions(env):
    for _ in itertools.islice(play(env, 4), 0, None, 9):
        yield GAMES[env.spec.id].layout(env.unwrapped.table).spots


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_the_picture_has_each_visible_card_in_its_place(env_id):
    env, inside = gym.make(env_id, render_mode="rgb_array"), np.s_[6:78, 6:58, :3]
    for spots in some_positions(env):
        picture = env.render()
        for spot in spots:
            x, y = corner_of(spot)
            *covered, (card, top) = placed_cards(spot)
            assert [card for card, _ in (*covered, (card, top)) if card > 0] == shown_at(spot)
            blank = sprites.back() if spot.pile_size else sprites.empty_place()
            assert np.array_equal(
                picture[y + top :, x:][inside], np.array(sprites.face(card) if card > 0 else blank)[inside]
            )
            for card, top in covered:
                sprite, edge = (
                    (sprites.face(card, True), np.s_[6:24, 8:56, :3])
                    if card > 0
                    else (sprites.back(), np.s_[2:4, 8:56, :3])
                )
                assert np.array_equal(picture[y + top :, x:][edge], np.array(sprite)[edge])


def test_every_card_has_its_own_face():
    assert len({sprites.face(card).tobytes() for card in PACK.tolist()}) == 52


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_the_text_has_each_visible_card_and_each_piles_count(env_id):
    env = gym.make(env_id, render_mode="ansi")
    for spots in some_positions(env):
        board = re.split(r"\n(Move|\w+, from the top)", env.render())[0]
        assert sorted(re.findall(r"[\[<] ?(\w+[♣♦♥♠])", board)) == sorted(
            card_label(card) for spot in spots for card in shown_at(spot)
        )
        counts = re.findall(r"(?<!\S)\d+(?!\S)", board.partition("\nThe start")[0])
        sizes = [str(spot.pile_size) for spot in spots if spot.pile_size is not None]
        assert sorted(counts) == sorted(sizes + [spot.heading for spot in spots if spot.heading])


@pytest.mark.parametrize(
    ("env_id", "name", "dealt"), [(EAGLE_WING, "wing", slice(13, 21)), (WINDMILL, "sail", slice(1, 9))]
)
def test_the_layout_shows_the_cards_where_the_deal_put_them(env_id, name, dealt):
    env = gym.make(env_id)
    pack = [rank + suit for rank in "A23456789TJQK" for suit in "CDHS" * GAMES[env_id].PACKS]
    if env_id == EAGLE_WING:
        pack[0], pack[21] = pack[21], pack[0]  # So that no wing has the base rank.
    env.reset(options={"pack": pack})
    shown = [card_label(spot.card) for spot in GAMES[env_id].layout(env.unwrapped.table).spots if spot.name == name]
    assert shown == [card.translate(str.maketrans("CDHS", "♣♦♥♠")) for card in pack[dealt]]


@pytest.mark.parametrize(("env_id", "rules"), MAIN_RULESETS, ids=str)
def test_a_moves_route_is_where_its_card_goes(env_id, rules):
    game, env = GAMES[env_id], gym.make(env_id, **rules)
    for deal in range(3):
        for before, after in itertools.pairwise(env.unwrapped.table for _ in play(env, deal)):
            card, source, target = game.route(before, after.last_action)
            was, now = game.layout(before), game.layout(after)
            assert card in (0, after.last_card)
            assert not card or card in (*shown_at(was.spots[source]), *was.piles.get(was.spots[source].name, ()))
            assert now.spots[target] != was.spots[target]
            assert not after.last_card or after.last_card in shown_at(now.spots[target])
            assert now.landed in (None, now.spots[target])
            if was.spots[source].name in ("sail", "corner") and rules["refill"] == "optional":
                assert now.spots[source] != was.spots[source]  # And not its twin's place.


def test_klondikes_stock_and_waste_are_drawn_as_they_lie():
    env = gym.make(KLONDIKE, render_mode="ansi")
    table = next(env.unwrapped.table for _ in play(env, 0) if env.unwrapped.table.turned > 3)
    cards, turned = [*map(card_label, table.stock[: table.stock_size])], table.turned
    names, tops, sizes, columns = env.render().splitlines()[:4]
    assert (names.split(), columns.split()) == (["stock", "waste"], [*"1234567"])
    assert tops.startswith(f"[###]  [{cards[turned - 1]:>3}]")
    assert sizes.split() == [str(len(cards) - turned), str(turned)]
    waste, stock = (re.findall(r"\w+[♣♦♥♠]", pile) for pile in env.render().split("Move")[0].split("the top:")[1:])
    assert waste[::-1] + stock == cards
    assert len(waste) == turned


def test_the_redeals_the_restriction_and_the_last_move_show():
    env = gym.make(EAGLE_WING, render_mode="ansi")
    assert {re.search(r"redeals left: (\d)", env.render())[1] for _ in play(env, 0)} == {"0", "1", "2"}
    env = gym.make(WINDMILL, render_mode="ansi")
    seen = {("One in a row" in env.render(), "corner to centre" in env.render()) for _ in play(env, 4)}
    assert seen == {(False, False), (True, True), (True, False)}


def test_the_wastes_order_is_on_view():
    text, picture = (gym.make(WINDMILL, render_mode=mode) for mode in ("ansi", "rgb_array"))
    sizes = {picture.render().shape for moves in (0, 95) if picture.reset(options={"deal": 0, "actions": [0] * moves})}
    text.reset(options={"deal": 0, "actions": [0] * 95})
    waste = text.unwrapped.table["waste"][:95].tolist()
    assert text.render().partition("from the top:")[2].partition("Move")[0].split() == [*map(card_label, waste)]
    assert len(sizes) == 1
    middle = np.s_[5:20, 2:16, :3]
    for card in waste[::47]:
        tile = np.array(sprites.tile(card))[middle]
        assert (
            (np.lib.stride_tricks.sliding_window_view(picture.render()[540:], tile.shape) == tile).all((3, 4, 5)).any()
        )


@pytest.mark.slow
@pytest.mark.parametrize("fps", [3, 7, 30])
def test_a_gif_keeps_the_pace_that_was_asked_for(fps, tmp_path):
    ruleset = find_ruleset(WINDMILL)
    write_gif(ruleset, ruleset.replay(ruleset.numbered_decks([0])[0], [0] * fps), tmp_path / "g.gif", fps, 2)
    assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(tmp_path / "g.gif"))) == 3000


def test_the_window_leaves_a_programs_own_events_and_outlives_its_quit():
    pygame = pytest.importorskip("pygame")
    pygame.init()
    env = gym.make(WINDMILL, render_mode="human")
    env.reset(seed=0)
    pygame.event.post(pygame.event.Event(pygame.USEREVENT, mine=1))
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_a))
    env.step(0)
    assert [event.type for event in pygame.event.get([pygame.USEREVENT, pygame.KEYDOWN])] == [
        pygame.USEREVENT,
        pygame.KEYDOWN,
    ]
    for start_again in (lambda: None, pygame.init):
        stale_clock = env.unwrapped._settings.renderer._window._clock
        pygame.quit()
        start_again()
        env.step(0)
        assert env.unwrapped._settings.renderer._window._clock is not stale_clock
        assert env.unwrapped._settings.renderer._window._window.get_surface().get_width() > 100
    pygame.quit()
    env.close()


def test_a_vector_env_renders_every_game():
    envs, env = gym.make_vec(WINDMILL, 2, render_mode="rgb_array"), gym.make(WINDMILL, render_mode="rgb_array")
    envs.reset(options={"deal": [0, 1]})
    env.reset(options={"deal": 1})
    assert np.array_equal(envs.render()[1], env.render())


def test_the_window_shows_the_same_picture():
    pygame = pytest.importorskip("pygame")
    window, picture = (gym.make(WINDMILL, render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (window, picture):
        env.reset(seed=0)
        env.step(0)
    surface = window.unwrapped._settings.renderer._window._window.get_surface()
    assert np.array_equal(pygame.surfarray.array3d(surface).swapaxes(0, 1), picture.render())
    window.close()


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gym.wrappers.RecordVideo(gym.make(EAGLE_WING, render_mode="rgb_array"), str(tmp_path / "videos"))
    env.reset(seed=0)
    for _ in range(7):
        env.step(0)
    env.close()
    with moviepy.VideoFileClip(next(tmp_path.rglob("*.mp4"))) as video:
        assert video.duration == pytest.approx(8 / env.metadata["render_fps"])


def test_windmills_text_names_its_places():
    env = gym.make("Solitaire/Windmill-v0", render_mode="ansi")
    env.reset(seed=0)
    assert [env.render().count(name) for name in ("centre", "corner", "sail", "stock", "waste")] == [1, 4, 7, 1, 1]
