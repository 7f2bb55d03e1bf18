"""The review's page, in a real browser."""

import dataclasses
import re
import shutil

import numpy as np
import pytest

from helpers import CARPET, KLONDIKE, SHIPPED_GAMES, WINDMILL, games_of, tables_of
from solitaire_agents import review, search_agent
from solitaire_env import describe_move
from solitaire_env.core.cards import card_label
from solitaire_env.core.registry import GAMES

pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]
NAME = "</script><img src=x onerror=\"document.title='run'\"> $data"
PHONE = {"width": 390, "height": 664}
EACH_MOVE = """(moves, look) => Array.from({ length: moves }, () => {
  const seen = look();
  document.getElementById("next").click();
  return seen;
})"""
TEXTS = """() => [...document.querySelectorAll("main *:not(.spoken)")]
  .filter((element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim()))
  .map((element) => {
    let ground = element;
    while (getComputedStyle(ground).backgroundColor === "rgba(0, 0, 0, 0)") ground = ground.parentElement;
    return [getComputedStyle(element).fontSize, getComputedStyle(element).color, getComputedStyle(ground).backgroundColor];
  })"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    """For each game: a record, its review, and the address of its page."""
    folder, made = tmp_path_factory.mktemp("pages"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 20_000)
        for env_id in SHIPPED_GAMES:
            (record,) = games_of(env_id, "greedy", [4 if env_id == KLONDIKE else 13], folder)
            game = review(dataclasses.replace(record, agent=NAME))
            (path := folder / f"{len(made)}.html").write_text(game.as_html(), "utf-8")
            assert path.stat().st_size < 1_000_000
            made[env_id] = record, game, path.as_uri()
    return made


@pytest.fixture
def page(browser):
    """On a phone, and offline. It must raise no error, and ask for nothing but pages."""
    page, events = browser.new_page(viewport=PHONE, offline=True), []
    page.on("pageerror", events.append)
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    yield page
    page.close()
    assert events == []


def at_each_move(page, moves, look):
    return page.evaluate(f"({EACH_MOVE})({moves}, {look})")


def contrast(*colours):
    """As WCAG 2 defines it."""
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
        assert page.inner_text("#where") == f"Move {move + 1} of {moves}: {round(game.chances[move], 4):.1%} to win"
        assert page.inner_text("#played") == f"Played {describe_move(tables[move], record.actions[move])}"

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
    assert abs(int(page.inner_text("#where").split()[1]) - 1 - moves / 2) <= 1
    page.click("#luck a")
    shows(int(abs(game.luck).argmax()))
    page.keyboard.press("End")
    assert page.inner_text("#where") == f"The end: {record.won:.1%} to win"


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_on_a_phone_all_is_in_view_and_readable_and_nothing_shifts(env_id, page, reviews):
    record, game, address = reviews[env_id]
    page.goto(address)
    look = """() => [
      [...document.querySelectorAll("button, a, #room")].map((element) => element.getBoundingClientRect().bottom),
      document.getElementById("verdict").scrollHeight - document.getElementById("verdict").clientHeight,
    ]"""
    bottoms, cut_off = zip(*at_each_move(page, len(record.actions) + 1, look), strict=True)
    assert len(set(map(tuple, bottoms))) == 1
    assert max(bottoms[0][:5]) <= PHONE["height"]
    assert not any(cut_off)
    page.goto(f"{address}#move-{game.errors.argmax() + 1}")
    for size, ink, ground in set(map(tuple, page.evaluate(TEXTS))):
        assert float(size.removesuffix("px")) >= 12
        assert contrast(ink, ground) >= 4.5


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_the_marks_are_on_the_move_that_the_words_describe_and_on_the_better_one(env_id, page, reviews):
    record, game, address = reviews[env_id]
    page.goto(address)
    look = """() => ["played", "better"].map((kind) => {
      const marked = document.querySelector(`[data-marks~=${kind}]`);
      return marked && Number(marked.dataset.card ?? 0);
    })"""
    marks, route = at_each_move(page, len(record.actions), look), GAMES[env_id].route
    for move, (table, (played, better)) in enumerate(zip(tables_of(record), marks, strict=False)):
        assert (better is None) == (game.errors[move] < 0.0005)
        assert played is not None
        assert route(table, record.actions[move])[0] in (0, played)
        assert better is None or route(table, game.best_actions[move])[0] in (0, better)


@pytest.mark.parametrize("size", [PHONE, {"width": 1200, "height": 720}], ids=["phone", "desktop"])
@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_cards_keep_their_shape_and_lie_on_the_felt(env_id, size, page, reviews):
    page.set_viewport_size(size)
    page.goto(reviews[env_id][2])
    felt = page.locator("#felt").bounding_box()
    cards = [card.bounding_box() for card in page.locator(".card").all()]
    assert {round(card["height"] / card["width"], 1) for card in cards} == {1.3}
    assert max(card["y"] + card["height"] for card in cards) <= felt["y"] + felt["height"]


def test_on_a_small_phone_no_pile_s_size_covers_a_column_s_number(page, reviews):
    page.set_viewport_size({"width": 320, "height": 580})
    page.goto(reviews[KLONDIKE][2])
    size, number = (page.locator(f".caption.{side}").first.bounding_box() for side in ("below", "above"))
    assert size["y"] + size["height"] <= number["y"]


def test_the_address_follows_the_move_and_the_move_the_address(page, reviews):
    address = reviews[WINDMILL][2]

    def shows(words):
        page.wait_for_selector(f"#where:text-matches('^{words}')", timeout=5000)

    page.goto(f"{address}#move-7")
    page.click("#next")
    page.reload()
    shows("Move 8 ")
    page.go_back()
    shows("Move 7 ")
    for edited, words in {"move-2.5": "Move 2 ", "move-9999": "The end", "nonsense": "Move 1 "}.items():
        page.goto(f"{address}#{edited}")
        shows(words)


def test_a_screen_reader_gets_the_cards_and_the_tables_headers(page, reviews):
    page.goto(reviews[KLONDIKE][2])
    spoken = page.locator("main").aria_snapshot()
    assert re.search(r"column 3: 2 face down, \w+ of \w+s", spoken)
    assert "stock: 24 face down" in spoken
    assert spoken.count(", within reach") == 8
    assert page.get_by_role("columnheader").all_inner_texts() == ["Move", "Chance", "Points lost"]


def test_a_notebook_steps_through_a_game_with_no_routes_and_keeps_its_own_history(page, tmp_path):
    record = dataclasses.replace(games_of(CARPET, "greedy", [0], tmp_path)[0], agent=NAME)
    page.set_content(review(record, search_agent(lambda tables: tables["foundation_cards"] / 53))._repr_html_())
    frame, visited = page.frame_locator("iframe"), page.evaluate("history.length")
    frame.locator("#next").click()
    assert frame.locator("#where").inner_text().startswith("Move 2 ")
    assert NAME in frame.locator("#about").inner_text()
    assert page.evaluate("history.length") == visited
