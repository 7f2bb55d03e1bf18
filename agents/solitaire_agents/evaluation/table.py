"""An evaluation's figures as a table: text, HTML, CSV, Markdown or LaTeX. In each, an agent's name stays plain text."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from tabulate import tabulate

from solitaire_agents.evaluation.job import describe_rules
from solitaire_agents.evaluation.result import Comparison
from solitaire_agents.evaluation.winnability import percent_range

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # At a row's start, these would be options of the line break before it.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def labelled_rows(figures: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each agent's figures, and then each group's, under the name to show."""
    for name, agent in figures["agents"].items():
        yield name if agent["agent"] == name else f"{name} ({agent['agent']})", agent
    for name, group in figures["groups"].items():
        yield f"{name}: mean of {len(group['runs'])} runs", group


def as_text(figures: dict[str, Any]) -> str:
    return _draw(figures, "simple", str)


def as_html(figures: dict[str, Any], heading: str, footnotes: list[str]) -> str:
    below = "<br>".join(map(html.escape, footnotes))
    return f"<p>{html.escape(heading)}</p>{_draw(figures, 'unsafehtml', html.escape)}<p>{below}</p>"


def as_markdown(figures: dict[str, Any]) -> str:
    return _draw(figures, "pipe", lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)) + "\n"


def as_latex(figures: dict[str, Any]) -> str:
    return _draw(figures, "latex_raw", lambda text: text.translate(_LATEX)) + "\n"


def as_csv(figures: dict[str, Any]) -> str:
    """Plain numbers, as shares of 1. The differences are from the first agent."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(
        ["agent", "deals", "win_rate", "low", "high", "mean_cards", "difference", "difference_low", "difference_high"]
    )
    for label, row in labelled_rows(figures):
        paired = row["against_first"]
        difference = [paired["difference"], *paired["interval"]] if paired else [""] * 3
        name = re.sub(r"^(?=\s*[-=+@])", "'", _one_line(label))  # A spreadsheet would run these as formulas.
        writer.writerow(
            [name, figures["deals"]["count"], row["win_rate"], *row["interval"], row["mean_cards"], *difference]
        )
    return text.getvalue()


KINDS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}


def notes(figures: dict[str, Any]) -> list[str]:
    lines = [
        f"{name} was trained on other rules: {describe_rules(agent['trained_rules'])}"
        for name, agent in figures["agents"].items()
        if agent["trained_rules"] not in (None, figures["rules"])
    ]
    for label, row in labelled_rows(figures):
        paired = row["against_first"]
        if paired and paired["difference"] and paired["interval"][0] <= 0 <= paired["interval"][1]:
            doubt = Comparison(paired["difference"], paired["interval"], paired["deals_needed"])._doubt()
            lines.append(f"Between {next(iter(figures['agents']))} and {label}, the difference is {doubt}.")
    return lines


def _draw(figures: dict[str, Any], style: str, escape: Callable[[str], str]) -> str:
    first = next(iter(figures["agents"]))
    rows = [
        {escape(_one_line(title)): escape(_one_line(cell)) for title, cell in _cells(label, row, first).items()}
        for label, row in labelled_rows(figures)
    ]
    return str(tabulate(rows, "keys", style, disable_numparse=True, stralign="right", colalign=["left"]))


def _cells(label: str, row: dict[str, Any], first: str) -> dict[str, str]:
    cells = {
        "agent": label,
        "win rate": f"{row['win_rate']:.2%}",
        "95% interval": percent_range(row["interval"]),
        "cards": f"{row['mean_cards']:.1f}",
    }
    if row.get("share_of_winnable"):
        cells["of winnable"] = percent_range(row["share_of_winnable"])
    if paired := row["against_first"]:
        low, high = (100 * end for end in paired["interval"])
        cells[f"points over {first}"] = f"{100 * paired['difference']:+.2f} ({low:+.2f} to {high:+.2f})"
        if "only_this_won" in paired:
            cells["won alone"] = f"{paired['only_this_won']:,} to {paired['only_first_won']:,}"
    return cells


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f]", " ", text)
