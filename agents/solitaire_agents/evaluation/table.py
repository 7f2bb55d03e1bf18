"""An evaluation's figures as a table: text, HTML, CSV, Markdown or LaTeX. In each, an agent's name stays plain text."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tabulate import tabulate

from solitaire_agents.evaluation.deal_list import repeats_note
from solitaire_agents.evaluation.result import Comparison
from solitaire_agents.evaluation.winnability import percent_range
from solitaire_env.core.ruleset import describe_rules

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # At a row's start, these would be options of the line break before it.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_STYLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "simple": ("simple", str),
    "html": ("unsafehtml", html.escape),
    "md": ("pipe", lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)),
    "tex": ("latex_raw", lambda text: text.translate(_LATEX)),
}
_CSV_COLUMNS = [
    "agent",
    "deals",
    "win_rate",
    "low",
    "high",
    "mean_cards",
    "difference",
    "difference_low",
    "difference_high",
]
KINDS = ("csv", "md", "tex")


def labelled_rows(figures: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each agent's figures, and then each group's, under the name to show."""
    for name, agent in figures["agents"].items():
        yield name if agent["agent"] == name else f"{name} ({agent['agent']})", agent
    for name, group in figures["groups"].items():
        yield f"{name}: mean of {len(group['runs'])} runs", group


def as_text(figures: dict[str, Any]) -> str:
    return draw(_rows(figures), "simple")


def as_html(figures: dict[str, Any], heading: str, footnotes: list[str]) -> str:
    below = "<br>".join(map(html.escape, footnotes))
    return f"<p>{html.escape(heading)}</p>{draw(_rows(figures), 'html')}<p>{below}</p>"


def exported(figures: dict[str, Any], kind: str) -> str:
    """A CSV file has plain numbers, as shares of 1, and its notes in a column that is there only if one has any."""
    if kind != "csv":
        return export(_rows(figures), kind, list(_caveats(figures).values()))
    rows, caveats = [], _caveats(figures)
    for name, (label, row) in zip([*figures["agents"], *figures["groups"]], labelled_rows(figures), strict=True):
        paired = row["against_first"]
        difference = [paired["difference"], *paired["interval"]] if paired else [""] * 3
        cells = [label, figures["deals"]["count"], row["win_rate"], *row["interval"], row["mean_cards"], *difference]
        note = "; ".join(caveats[key] for key in (name, None) if key in caveats)
        rows.append(dict(zip(_CSV_COLUMNS, cells, strict=True)) | ({"note": note} if caveats else {}))
    return export(rows, kind)


def export(rows: list[dict[str, Any]], kind: str, footnotes: Sequence[str] = ()) -> str:
    """Any table, as one of KINDS."""
    if kind != "csv":
        escape = _STYLES[kind][1]
        return "\n\n".join([draw(rows, kind), *(escape(_one_line(note)) for note in footnotes)]) + "\n"
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({title: _no_formula(cell) for title, cell in row.items()} for row in rows)
    return text.getvalue()


def draw(rows: list[dict[str, str]], kind: str) -> str:
    style, escape = _STYLES[kind]
    escaped = [{escape(_one_line(title)): escape(_one_line(cell)) for title, cell in row.items()} for row in rows]
    return str(tabulate(escaped, "keys", style, disable_numparse=True, stralign="right", colalign=["left"]))


def points(difference: float, interval: Sequence[float]) -> str:
    return f"{100 * difference:+.2f} ({100 * interval[0]:+.2f} to {100 * interval[1]:+.2f})"


def notes(figures: dict[str, Any]) -> list[str]:
    lines = list(_caveats(figures).values())
    for label, row in labelled_rows(figures):
        paired = row["against_first"]
        if paired and paired["difference"] and paired["interval"][0] <= 0 <= paired["interval"][1]:
            doubt = Comparison(paired["difference"], paired["interval"], paired["deals_needed"])._doubt()
            lines.append(f"Between {figures['first']} and {label}, the difference is {doubt}.")
    return lines


def _caveats(figures: dict[str, Any]) -> dict[str | None, str]:
    """What a reader must know, whatever the kind of table: by the agent that it is about, or None for all."""
    caveats: dict[str | None, str] = {
        name: f"{name} was trained on other rules: {describe_rules(agent['trained_rules'])}"
        for name, agent in figures["agents"].items()
        if agent["trained_rules"] not in (None, figures["rules"])
    }
    if "distinct" in figures["deals"]:
        caveats[None] = repeats_note(figures["deals"])
    return caveats


def _rows(figures: dict[str, Any]) -> list[dict[str, str]]:
    return [_cells(label, row, figures["first"]) for label, row in labelled_rows(figures)]


def _no_formula(cell: Any) -> Any:
    """A spreadsheet would run text that starts with one of these marks."""
    return re.sub(r"^(?=\s*[-=+@])", "'", _one_line(cell)) if isinstance(cell, str) else cell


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
        cells[f"points over {first}"] = points(paired["difference"], paired["interval"])
        if "only_this_won" in paired:
            cells["won alone"] = f"{paired['only_this_won']:,} to {paired['only_first_won']:,}"
    return cells


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f]", " ", text)
