"""Tests the review's web page in a real browser."""

import dataclasses
import itertools
import re
import shutil

import gymnasium as gym
import numpy as np
import pytest

from helpers import CARPET, EAGLE_WING, KLONDIKE, SHIPPED_GAMES, WINDMILL, games_of, tables_of
from solitaire_agents import Agent, review, search_agent
from solitaire_env import GameRecord, describe_move
from solitaire_env.core.cards import card_label
from solitaire_env.core.registry import GAMES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]
NAME = "</script><img src=x onerror=\"document.title='run'\"> $data"
PHONE, SMALL_PHONE = {"width": 390, "height": 664}, {"width": 320, "height": 580}
DRAW, PARK, WASTE_TO_CENTRE = 0, 1, 17
EACH_MOVE = """(moves, look) => Array.from({ length: moves }, () => {
  const seen = look();
  document.getElementById("next").click();
  return seen;
})"""
TEXTS = """() => [...document.querySelectorAll("main *:not(.spoken, .unseen *)")]
  .filter((element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim()))
  .map((element) => {
    let ground = element;
    while (getComputedStyle(ground).backgroundColor === "rgba(0, 0, 0, 0)") ground = ground.parentElement;
    return [getComputedStyle(element).fontSize, getComputedStyle(element).color, getComputedStyle(ground).backgroundColor];
  })"""  # noqa: E501
LAYOUT_FAULTS = """() => {
  const captions = [...document.querySelectorAll(".caption.above, .caption > span")].map((element) => {
    const text = document.createRange();
    text.selectNodeContents(element);
    const { left, right, top, bottom } = text.getBoundingClientRect(), middle = (top + bottom) / 2;
    return { words: element.textContent.trim(), spot: element.closest("li"), left, right, middle };
  });
  const touch = (a, b) => Math.max(a.left - b.right, b.left - a.right) < 3 && Math.abs(a.middle - b.middle) < 10;
  const faults = captions.flatMap((a, i) =>
    captions.slice(i + 1).filter((b) => a.spot !== b.spot && touch(a, b)).map((b) => a.words + b.words));
  if (document.querySelector("nav").getBoundingClientRect().bottom > innerHeight) faults.push("buttons cut off");
  if (document.documentElement.scrollWidth > innerWidth) faults.push("too wide");
  return faults;
}"""
PROOF = "In hindsight, with every card visible, the solver proves the game lost"


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        tab.set_default_timeout(10_000)
        yield tab


@pytest.fixture
def page(tab):
    """Yield a blank, offline, phone-sized page. Afterwards, check that it raised no error and requested no resource."""
    tab.goto("about:blank")
    tab.set_viewport_size(PHONE)
    errors, requests = [], []
    listeners = {"pageerror": lambda error: errors.append(error), "request": lambda request: requests.append(request)}
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert errors == []
    assert all(request.is_navigation_request() for request in requests)


@pytest.fixture(scope="module", autouse=True)
def short_hindsight():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 20_000)
        yield


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    """Return, for each game, a recorded episode, its review, and the URL of the review's page."""
    folder, made = tmp_path_factory.mktemp("pages"), {}
    for env_id in SHIPPED_GAMES:
        (record,) = games_of(env_id, "greedy", [4 if env_id == KLONDIKE else 13], folder)
        game = review(dataclasses.replace(record, agent=NAME))
        (path := folder / f"{len(made)}.html").write_text(game.as_html(), "utf-8")
        assert path.stat().st_size < 1_000_000
        made[env_id] = record, game, path.as_uri()
    return made


def one_draw(chances):
    """Review an episode that consists of one draw. The judge gives the first move's actions `chances`, or else 0.1."""

    class Judge(Agent):
        def chances(self, tables):
            return np.array([[chances.get(action, 0.1) for action in range(19)], [0.1] * 19])[tables["moves"]]

    env, text = gym.make(WINDMILL), "Windmill\nCentre: 5\nRound: 1\nCorners: - - - -\nSails: 9 9 9 9 9 9 9 -\nWaste: 6"
    env.reset(seed=0, options={"position": text})
    return review(GameRecord(WINDMILL, {}, "me", env.unwrapped.pack, [DRAW], False, position=text), Judge())


def wordy_page(record):
    """Return a review page with the longest kind of verdict: one move is an error, and also loses the game."""

    class PrefersLowActions(Agent):
        def chances(self, tables):
            return np.tile(np.linspace(0.9, 0.1, len(GAMES[record.env].ACTIONS)), (len(tables), 1))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("solitaire_agents.analysis.reviewing._hindsight", lambda *_: (None, None))
        game = review(record, PrefersLowActions())
    move = int(game.errors.argmax())
    story = game._story._replace(rescue=int(game.best_actions[move]))
    return dataclasses.replace(game, lost_at=move, _story=story).as_html()


def verdict(page):
    return page.locator("#verdict p:not(:empty)").all_inner_texts()


def rows(page, section):
    return [re.split(r"\s*\t", row) for row in page.locator(f"#{section} tr").all_inner_texts()]


def marked(page, kind):
    cards = page.locator(f"[data-marks~={kind}]").evaluate_all("cards => cards.map((card) => card.dataset.card)")
    return {card_label(int(card)) for card in cards}


def cards_in(words):
    return set(re.findall(r"\w+[♣♦♥♠]", words))


def at_each_move(page, moves, look):
    return page.evaluate(f"({EACH_MOVE})({moves}, {look})")


def contrast(*colours):
    """Return the contrast ratio of two colours, as WCAG 2 defines it."""
    channels = np.array([re.findall(r"\d+", colour)[:3] for colour in colours], float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_the_page_steps_through_the_game(env_id, page, reviews):
    record, game, address = reviews[env_id]
    tables, moves = tables_of(record), len(record.actions)
    page.goto(address)

    def shows(move):
        assert verdict(page)[:2] == [
            f"Move {move + 1} of {moves}: {game.chances[move]:.1%} to win",
            f"Played {describe_move(tables[move], record.actions[move])}",
        ]

    shows(0)
    assert re.fullmatch(r"(Eagle Wing|Windmill|Klondike): (won|lost) after \d+ moves", page.inner_text("h1"))
    assert NAME in page.inner_text("#about")
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, PHONE["width"]]
    if env_id == KLONDIKE:
        felt = page.text_content("#felt")
        assert [card for card in range(64) if tables[0]["unseen"][card] and card_label(card) in felt] == []
        assert all(card_label(card) in felt for card in tables[0]["runs"][:, 0])
    page.keyboard.press("ArrowRight")
    page.click("#next")
    shows(2)
    page.click("#curve")
    assert abs(int(verdict(page)[0].split()[1]) - 1 - moves / 2) <= 1
    page.click("#luck a")
    shows(int(abs(game.luck).argmax()))
    page.keyboard.press("End")
    assert verdict(page) == ["The end", f"{'Won' if record.won else 'Lost'} after {moves} moves."]


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_on_a_phone_each_move_is_marked_and_readable_and_nothing_shifts(env_id, page, reviews):
    record, game, address = reviews[env_id]
    page.goto(address)
    look = """() => [
      [...document.querySelectorAll("nav button, #room, a")].map((element) => element.getBoundingClientRect().bottom),
      ["played", "better"].map((kind) =>
        [...document.querySelectorAll(`[data-marks~=${kind}]`)].map((card) => Number(card.dataset.card ?? 0))),
    ]"""
    bottoms, marks = zip(*at_each_move(page, len(record.actions) + 1, look), strict=True)
    assert len(set(map(tuple, bottoms))) == 1
    assert max(bottoms[0][:5]) <= PHONE["height"]
    route = GAMES[env_id].route
    for move, (table, (played, better)) in enumerate(zip(tables_of(record), marks[:-1], strict=False)):
        assert bool(better) == (game.errors[move] >= 0.0005)
        assert played
        assert route(table, record.actions[move])[0] in (0, *played)
        assert not better or route(table, game.best_actions[move])[0] in (0, *better)
    page.goto(f"{address}#move-{game.errors.argmax() + 1}")
    for size, ink, ground in set(map(tuple, page.evaluate(TEXTS))):
        assert float(size.removesuffix("px")) >= 12
        assert contrast(ink, ground) >= 4.5


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_cards_keep_their_shape_and_lie_on_the_felt(env_id, page, reviews):
    page.goto(reviews[env_id][2])
    for size in PHONE, {"width": 1200, "height": 720}:
        page.set_viewport_size(size)
        felt = page.locator("#felt").bounding_box()
        cards = page.locator(".card").evaluate_all("cards => cards.map((card) => card.getBoundingClientRect())")
        assert {round(card["height"] / card["width"], 1) for card in cards} == {1.3}
        assert max(card["bottom"] for card in cards) <= felt["y"] + felt["height"]


def test_on_a_small_phone_the_piles_keep_their_names_and_cover_no_column_s_number(page, reviews):
    page.set_viewport_size(SMALL_PHONE)
    page.goto(reviews[KLONDIKE][2])
    assert " ".join(page.locator(".caption.below").all_inner_texts()).split() == ["stock", "24", "waste", "0"]
    caption, number = (page.locator(f".caption.{side}").first.bounding_box() for side in ("below", "above"))
    assert caption["y"] + caption["height"] <= number["y"]


@pytest.mark.parametrize("text_size", ["100%", "150%"])
def test_on_a_small_phone_no_verdict_is_cut_off(text_size, page, reviews):
    record, _, address = reviews[KLONDIKE]
    page.set_viewport_size(SMALL_PHONE)
    page.goto(address)
    page.add_style_tag(content=f":root {{ font-size: {text_size} }}")
    look = """() => {
      const box = (selector) => document.querySelector(selector).getBoundingClientRect();
      return box("#verdict > :last-child").bottom - Math.min(box("#verdict").bottom, box("nav").top);
    }"""
    assert max(at_each_move(page, len(record.actions), look)) <= 0
    assert page.evaluate("document.documentElement.scrollWidth") == SMALL_PHONE["width"]


@pytest.mark.parametrize(("env_id", "deal"), [(KLONDIKE, 3), (WINDMILL, 13), (EAGLE_WING, 13)])
def test_at_every_phone_size_the_buttons_are_in_view_and_the_captions_are_apart(env_id, deal, page, tmp_path):
    (record,) = games_of(env_id, "heuristic", [deal], tmp_path)  # Klondike's has long columns.
    page.set_content(wordy_page(record))
    faults = {}
    for width, height in itertools.product((320, 360, 412), (560, 576, 600, 640, 659, 660, 740)):
        page.set_viewport_size({"width": width, "height": height})
        if found := page.evaluate(LAYOUT_FAULTS):
            faults[width, height] = found
    assert faults == {}


@pytest.mark.parametrize(
    ("lost_at", "rescue", "beside_the_board", "summary"),
    [
        (
            0,
            PARK,
            "The game is proved lost after this move.",
            [
                f"{PROOF} after move 1: draw a card.",
                "This move would have kept the game winnable: 6 from the waste to a gap.",
            ],
        ),
        (
            0,
            None,
            "The game is proved lost after this move.",
            [
                f"{PROOF} after move 1: draw a card.",
                "The solver could not decide whether the game was winnable before that move.",
            ],
        ),
        (-1, None, "The game is proved lost from the start.", [f"{PROOF} from the start."]),
    ],
    ids=["a move wins instead", "undecided before", "lost from the start"],
)
def test_a_proved_loss_is_stated_beside_the_board_and_in_separate_sentences_below(
    lost_at, rescue, beside_the_board, summary, page
):
    game = one_draw({PARK: 0.7, DRAW: 0.5})
    page.set_content(dataclasses.replace(game, lost_at=lost_at, _story=game._story._replace(rescue=rescue)).as_html())
    assert beside_the_board in page.inner_text("#verdict")
    assert page.locator("#hindsight p").all_inner_texts() == summary
    page.click("#next")
    assert "proved lost" not in page.inner_text("#verdict")


def test_a_better_move_that_also_wins_in_hindsight_has_one_arrow_and_an_undecided_game_says_so(page):
    game = one_draw({PARK: 0.7, DRAW: 0.5})
    for rescue, arrows, heading in [
        (PARK, 0, "where the game was lost"),
        (WASTE_TO_CENTRE, 1, "where the game was lost"),
        (None, 0, "lost by this move, or sooner"),
    ]:
        story = game._story._replace(rescue=rescue)
        page.goto("about:blank")
        page.set_content(dataclasses.replace(game, lost_at=0, _story=story).as_html())
        assert [page.locator(f"#arrows .{kind}").count() for kind in ("better", "hindsight")] == [1, arrows]
        assert page.inner_text("#hindsight h2") == f"Hindsight: {heading}"


def test_on_a_phone_a_button_in_view_leads_to_the_summary(page, reviews):
    page.goto(reviews[KLONDIKE][2])
    button = page.get_by_role("button", name="Summary")
    assert button.bounding_box()["y"] < PHONE["height"] / 2
    button.click()
    assert 0 <= page.locator("#summary").bounding_box()["y"] < PHONE["height"] / 2


def test_the_costliest_moves_are_a_table_whose_links_are_their_numbers(page, reviews):
    record, game, address = reviews[KLONDIKE]
    page.goto(address)
    move = game.errors.argmax()
    actions = record.actions[move], game.best_actions[move]
    words = [GAMES[KLONDIKE].describe_briefly(tables_of(record)[move], action) for action in actions]
    assert rows(page, "costliest")[:2] == [
        ["Move", "Cost", "Played", "Better"],
        [str(move + 1), f"{100 * game.errors[move]:.1f}", *words],
    ]
    assert page.inner_text("#costliest a") == str(move + 1)


def test_the_hindsight_link_leads_to_the_move_that_wins_named_and_marked(page, tmp_path):
    game = review(games_of(KLONDIKE, "greedy", [5], tmp_path)[0])
    page.set_content(game.as_html())
    page.click("#hindsight a")
    winning = str(game).partition("kept the game winnable: ")[2].removesuffix(".")
    assert verdict(page)[2].startswith("No move was better, given what the player knew.")
    assert verdict(page)[3:] == ["The game is proved lost after this move.", f"Wins in hindsight {winning}"]
    assert marked(page, "hindsight") == cards_in(winning)
    page.click("#next")
    assert not marked(page, "hindsight")


@pytest.mark.parametrize(("move", "kind"), [(23, "played"), (25, "better")])
def test_both_cards_of_a_double_move_are_marked(move, kind, page, reviews):
    page.goto(f"{reviews[KLONDIKE][2]}#move-{move}")
    cards = cards_in(page.inner_text(f"#verdict .{kind}"))
    assert len(cards) == page.locator(f"#arrows .{kind}").count() == 2
    assert marked(page, kind) == cards


def test_starting_the_stock_again_is_explained_where_a_move_says_it(page, reviews):
    page.goto(reviews[KLONDIKE][2])
    assert "To “start the stock again”, turn" in page.inner_text("#notes")
    assert "stock again" not in reviews[EAGLE_WING][1].as_html()


def test_a_game_with_no_error_says_so(reviews):
    flawless, flawed = reviews[EAGLE_WING][1], reviews[KLONDIKE][1]
    assert "no error" in str(flawless)
    assert "no error" in flawless.as_html()
    assert "no error" not in str(flawed) + flawed.as_html()


def test_a_figure_is_rounded_once(page):
    page.set_content(one_draw({PARK: 0.94446, DRAW: 0.5}).as_html())
    assert set(re.findall(r"94\.\d", page.inner_text("main"))) == {"94.4"}


@pytest.mark.parametrize(
    ("chances", "remark", "first"),
    [
        (
            {PARK: 0.7, WASTE_TO_CENTRE: 0.7, DRAW: 0.5},
            "Better 6 from the waste to the centre",
            "6 from the waste to the centre",
        ),
        ({PARK: 0.7002, DRAW: 0.7}, "No move was better", "draw a card (played)"),
        ({PARK: 0.7006, DRAW: 0.7004}, "It cost under 0.1 points", "6 from the waste to a gap"),
    ],
    ids=["a tie", "the same figure", "just another figure"],
)
def test_the_first_choice_agrees_with_the_verdict(chances, remark, first, page):
    page.set_content(one_draw(chances).as_html())
    assert remark in page.inner_text("#verdict")
    assert rows(page, "choices")[1][0] == first


def test_luck_that_rounds_to_zero_has_no_minus_sign():
    game = one_draw({DRAW: 0.1001})
    assert game.luck.sum() < 0
    assert "by +0.0 points" in str(game)


def test_a_position_typed_without_suits_shows_none(page):
    game = one_draw({DRAW: 0.5})
    page.set_content(game.as_html())
    assert "waste: 6, in a pile of 1" in page.locator("main").aria_snapshot()
    assert not re.search("[♣♦♥♠]|clubs", page.inner_html("main") + str(game))


def test_only_a_link_adds_to_the_history(page, reviews):
    address = reviews[KLONDIKE][2]
    page.goto(address)
    page.click("#next")
    page.keyboard.press("ArrowRight")
    page.click("#curve")
    before, where = page.url, verdict(page)[0]
    page.click("#costliest a")
    page.click("#previous")
    page.go_back()
    assert page.url == before != f"{address}#move-3"
    page.wait_for_selector(f"#verdict :text('{where}')")
    page.go_back()
    assert page.url == "about:blank"


def test_the_address_follows_the_move_and_the_move_the_address(page, reviews):
    address = reviews[KLONDIKE][2]

    def shows(words):
        page.wait_for_selector(f"#verdict :text-matches('^{words}')")

    page.goto(f"{address}#move-7")
    page.click("#next")
    page.reload()
    shows("Move 8 ")
    for edited, words in {"move-2.5": "Move 2 ", "move-9999": "The end", "nonsense": "Move 1 "}.items():
        page.goto(f"{address}#{edited}")
        shows(words)


def test_a_screen_reader_gets_the_cards_and_the_tables_headers(page, reviews):
    page.goto(reviews[KLONDIKE][2])
    spoken = page.locator("main").aria_snapshot()
    assert re.search(r"column 3: 2 face down, \w+ of \w+s", spoken)
    assert "stock: 24 face down" in spoken
    assert spoken.count(", within reach") == 8
    assert page.locator("#choices").get_by_role("columnheader").all_inner_texts() == [
        "Move",
        "Win probability",
        "Points lost",
    ]


def test_a_notebook_steps_through_a_game_with_no_routes_and_keeps_its_own_history(page, tmp_path):
    record = dataclasses.replace(games_of(CARPET, "greedy", [0], tmp_path)[0], agent=NAME)
    page.context.new_cdp_session(page).send("Page.resetNavigationHistory")  # history.length is capped at 50.
    page.set_content(review(record, search_agent(lambda tables: tables["foundation_cards"] / 53))._repr_html_())
    frame, visited = page.frame_locator("iframe"), page.evaluate("history.length")
    frame.locator("#next").click()
    assert verdict(frame)[0].startswith("Move 2 ")
    frame.locator("#curve").click()
    assert NAME in frame.locator("#about").inner_text()
    assert page.evaluate("history.length") == visited


def test_in_a_notebook_a_laptop_shows_the_board_and_the_buttons_together(page, reviews):
    height, notebooks_bars = 650, 150
    page.set_viewport_size({"width": 1000, "height": height})
    page.set_content(reviews[KLONDIKE][1]._repr_html_())
    frame = page.locator("iframe").bounding_box()
    assert frame["height"] <= height - notebooks_bars
    for selector in "#felt", "nav":
        box = page.frame_locator("iframe").locator(selector).bounding_box()
        assert box["y"] + box["height"] <= frame["y"] + frame["height"]
