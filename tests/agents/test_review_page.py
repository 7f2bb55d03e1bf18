"""The review's page, in a real browser."""

import dataclasses
import shutil

import pytest
from playwright.sync_api import sync_playwright

from helpers import KLONDIKE, SHIPPED_GAMES, games_of, tables_of
from solitaire_agents import review
from solitaire_env import describe_move
from solitaire_env.core.cards import card_label

pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]
NAME = "</script><img src=x onerror=\"document.title='run'\"> {{data}}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_the_page_steps_through_the_game_offline_on_a_phone(env_id, browser, tmp_path, monkeypatch):
    monkeypatch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 50_000)
    record = dataclasses.replace(games_of(env_id, "greedy", [4 if env_id == KLONDIKE else 13], tmp_path)[0], agent=NAME)
    game, tables, moves = review(record), tables_of(record), len(record.actions)
    (path := tmp_path / "review.html").write_text(game.as_html(), "utf-8")
    assert path.stat().st_size < 1_000_000
    page, events = browser.new_page(viewport={"width": 360, "height": 740}, offline=True), []
    page.on("pageerror", events.append)
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())

    def shows(move):
        assert page.inner_text("#where") == f"Move {move + 1} of {moves}: {round(game.chances[move], 4):.1%}"
        assert page.inner_text("tr.played td") == f"{describe_move(tables[move], record.actions[move])} (played)"

    shows(0)
    assert page.inner_text("h1").endswith(NAME)
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
    if env_id == KLONDIKE:
        felt = page.text_content("#felt")
        assert [card for card in range(64) if tables[0]["unseen"][card] and card_label(card) in felt] == []
        assert all(card_label(card) in felt for card in tables[0]["runs"][:, 0])
    page.keyboard.press("ArrowRight")
    page.click("#next")
    shows(2)
    box = page.locator("#curve").bounding_box()
    page.click("#curve", position={"x": box["width"] * (moves // 2) / moves, "y": 9})
    assert abs(int(page.inner_text("#where").split()[1]) - 1 - moves // 2) <= 1
    page.click("#luck a")
    shows(int(abs(game.luck).argmax()))
    page.keyboard.press("End")
    assert page.inner_text("#where") == f"The end: {record.won:.1%}"
    assert events == [path.as_uri()]


def test_a_notebook_shows_the_page_in_a_frame(browser, tmp_path):
    record = dataclasses.replace(games_of(KLONDIKE, "heuristic", [0], tmp_path)[0], agent=NAME)
    (page := browser.new_page()).set_content(review(record)._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text().endswith(NAME)
