"""Comparisons, their intervals, and the tables and plots that show them."""

import csv
import io

import numpy as np
import pytest

from helpers import WINDMILL, greedy
from solitaire_agents import evaluate
from solitaire_agents.evaluation import statistics, table
from solitaire_agents.evaluation.statistics import Comparison, compare, win_interval

NAMES = ["=cmd|x", "[a_b] & <i>50%</i> $\\x$\nnext"]


def test_compare_takes_agents_and_groups():
    report = evaluate(WINDMILL, {"greedy": "greedy", "heuristic": "heuristic", "same": [greedy] * 3}, 3000)
    alone, grouped = report.compare("heuristic", "greedy"), report.compare("heuristic", "same")
    assert alone.difference == pytest.approx(report["heuristic"].win_rate - report["greedy"].win_rate)
    assert grouped.interval == pytest.approx(alone.interval, abs=0.003)
    assert report.compare("same", "heuristic").difference == pytest.approx(-alone.difference)
    assert report.as_json()["groups"]["same"]["interval"] == pytest.approx(report["greedy"].interval, abs=0.002)
    with pytest.raises(ValueError, match=r"'heuristic'.*'same'"):
        report.compare("mine", "greedy")


def test_runs_that_won_nothing_still_get_an_interval_and_unlike_seeds_ask_for_more_runs():
    assert win_interval(np.zeros((3, 100), bool)) == (0, pytest.approx(statistics.wilson(0, 100)[1]))
    assert "more runs" in str(compare(np.arange(1000) < [[400], [500], [600]], np.arange(1000) < [[450]]))


@pytest.mark.slow
@pytest.mark.parametrize("seeds_spread", [0, 0.01, 0.05])
def test_a_groups_intervals_hold_the_truth_19_times_in_20(seeds_spread, monkeypatch):
    """A deal's hardness is the same for all runs, and each run's skill is drawn anew."""
    monkeypatch.setattr(statistics, "RESAMPLES", 200)
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        hardness = rng.random(300)
        ours, theirs = (
            np.where(rng.random((3, 300)) < 0.2, rng.random((3, 300)), hardness)
            < rng.normal(mean, seeds_spread, (3, 1))
            for mean in (0.5, 0.4)
        )
        (low, high), (least, most) = win_interval(ours), compare(ours, theirs).interval
        held.append((low <= 0.5 <= high, least <= 0.1 <= most))
        widths.append(high - low)
    assert np.mean(held, axis=0).min() >= 0.93
    assert np.mean(widths) < 1.4 * 2 * np.hypot(1.96 * 0.5 / 300**0.5, 4.3 * seeds_spread / 3**0.5)


def test_the_deals_that_are_said_to_be_needed_settle_it_about_four_times_in_five():
    rng, outcomes = np.random.default_rng(0), np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [40, 14, 10, 36], axis=0)
    seen = compare(*outcomes.T[:, None] > 0)
    assert f"about {seen.deals_needed:,} deals would settle it" in str(seen)
    again = [compare(*rng.choice(outcomes, seen.deals_needed).T[:, None] > 0) for _ in range(150)]
    assert np.mean([one.deals_needed is None for one in again]) == pytest.approx(0.8, abs=0.1)


@pytest.fixture(scope="module")
def report():
    return evaluate(WINDMILL, {NAMES[0]: greedy, NAMES[1]: "heuristic", "_low": "random", "both": [greedy] * 2}, 50)


def test_names_stay_text_in_every_kind_of_table(report):
    rows = list(csv.DictReader(io.StringIO(report.as_table("csv"))))
    assert (rows[0]["agent"], float(rows[0]["win_rate"])) == ("'=cmd|x", report[NAMES[0]].win_rate)
    assert float(rows[1]["difference_low"]) == report.compare(NAMES[1], NAMES[0]).interval[0]
    markdown, latex = report.as_table("md"), report.as_table("tex")
    assert len({line.replace("\\|", "").count("|") for line in markdown.splitlines()}) == 1
    assert r"\[a\_b\] \& \<i\>50%\</i\> \$\\x\$ next" in markdown
    assert r"{[}a\_b{]} \& \textless{}i\textgreater{}50\%" in latex
    assert "%" not in latex.replace(r"\%", "")
    assert "<i>" not in report._repr_html_()
    assert "<table>" in report._repr_html_()


def test_the_plot_goes_from_the_strongest_down_and_has_a_legend(report):
    rates, reach = (plot := report.plot()).axes
    widths = [bar.get_width() for bar in rates.containers[1::2] for bar in bar]
    assert widths == sorted(widths, reverse=True) != widths[::-1]
    assert len(reach.get_legend().texts) == len(report)
    assert plot._repr_png_().startswith(b"\x89PNG")


def test_a_difference_that_rounds_to_zero_has_no_minus_sign():
    tiny = Comparison(-1e-5, (-2e-5, -1e-6), None)
    assert table.difference_cell("greedy", tiny).text == "+0.00 (+0.00 to +0.00)"
    assert "-0.00" not in str(tiny)
