"""Draws all of the package's Matplotlib figures. Import this module inside `with extra("plot")`."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.storage.metrics import Curve
from solitaire_env.core.errors import InputError

LEGEND_WIDTH = 80  # In characters.
# Users choose the agents' names, so a $ in a label must not start a Matplotlib formula.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
styled = mpl.rc_context(_STYLE)
"""A decorator that applies the package's Matplotlib style while a function draws."""


class Plot(Figure):
    """A Matplotlib figure that a notebook can display even if pyplot has never been imported."""

    def __init__(self, figsize: Any = None, **options: Any) -> None:
        super().__init__(figsize, **{"layout": "constrained", **options})

    def image(self, kind: str) -> bytes:
        """Return the figure as the bytes of an image file. `kind` is the file type, such as "png"."""
        content = io.BytesIO()
        self.savefig(content, format=kind, dpi=130)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.image("png")


@styled
def draw_evaluation(title: str, standings: Sequence[Any], bound: Any) -> Plot:
    """Draw each agent's win rate, with the best agent at the top, and how many cards its episodes placed.

    `standings` holds a report's `Standing` for each agent. `bound` is the `Winnability` that gives the upper bound, or
    None.
    """
    rows = sorted(standings, key=lambda row: -row.win_rate)
    plot = Plot((11, max(3.4, 1.2 + 0.35 * len(rows))))
    plot.suptitle(title)
    rates, reach = plot.subplots(1, 2)

    curves = {}
    for place, row in enumerate(rows):
        colour = f"C{place}"
        low, high = row.interval
        margins = [[max(row.win_rate - low, 0)], [max(high - row.win_rate, 0)]]
        rates.barh(place, row.win_rate, 0.6, color=colour, xerr=margins, capsize=3)
        if row.result:
            at_least = np.cumsum(row.result.card_counts[::-1])[::-1] / row.result.games
            curves[row.label] = reach.plot(at_least, color=colour, drawstyle="steps-pre")[0]
    if bound:
        rates.axvspan(*bound.interval, color="0.75", zorder=0, label="upper bound (every card visible)")
        rates.legend(loc="lower right", bbox_to_anchor=(1, 0.98))
    rates.set_yticks(range(len(rows)), [row.label for row in rows])
    rates.invert_yaxis()
    # The win rates are printed in a separate column, so that neither a bar nor the upper bound covers them.
    column = rates.secondary_yaxis("right")
    column.set_yticks(range(len(rows)), [f"{row.win_rate:.2%}" for row in rows])
    column.tick_params(length=0)
    column.spines[:].set_visible(False)
    rates.set(xlabel="win rate, with 95% interval", xlim=(0, None))
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    reach.set(xlabel="cards on the foundations", ylabel="episodes that got this far", xlim=(0, None), ylim=(0, 1.02))
    reach.yaxis.set_major_formatter(PercentFormatter(1))
    reach.legend(curves.values(), curves, loc="upper left", bbox_to_anchor=(1, 1))
    return plot


@styled
def draw_review(chances: np.ndarray, errors: np.ndarray, lost_at: int | None) -> Plot:
    """Draw the win probability over one episode, and mark how much win probability each mistake cost.

    `lost_at` is the index of the move after which the solver proved the episode lost, or None.
    """
    plot = Plot((8, 4))
    axes = plot.subplots()
    axes.plot(chances, color="C0", label="win probability")
    moves = np.flatnonzero(errors)
    axes.vlines(moves + 1, chances[moves] - errors[moves], chances[moves], "C3", lw=3, label="lost by a mistake")
    if lost_at is not None:
        axes.axvline(lost_at + 1, color="0.4", linestyle=":", label="proved lost, in hindsight")
    axes.set(xlabel="move", ylabel="win probability", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    plot.legend(loc="outside lower center", ncols=3)
    return plot


@styled
def draw_run(title: str, training: Curve, validation: Curve, baselines: Mapping[str, float]) -> Plot:
    """Draw one run's training and validation win rates, with a dashed line for each baseline's win rate."""
    plot, axes = _new_plot(title, "decisions")
    axes.plot(*training, color="C0", alpha=0.3, linewidth=0.8, label="training episodes (with exploration)")
    axes.plot(*validation, color="C0", marker="o", label="validation deals")
    for place, (name, rate) in enumerate(baselines.items(), 1):
        axes.axhline(rate, color=f"C{place}", linestyle="--", label=name)
    plot.legend(loc="outside lower center", ncols=3)
    return plot


@styled
def draw_bands(
    title: str, groups: Sequence[tuple[str, Sequence[Any]]], unit: str, baselines: Mapping[str, float]
) -> Plot:
    """Draw the mean learning curve of each group of runs, inside a band from its worst run to its best.

    Each item of `groups` is a name and a list of curves. A curve is an array of steps and an array of win rates. A run
    counts towards the mean only between its first and last validation.
    """
    plot, axes = _new_plot(title, unit)
    lines, labels = [], []
    for name, curves in groups:
        if not curves or not all(len(steps) for steps, _ in curves):
            raise InputError(f"{name} has no curve yet: train each of its runs until its first validation")
        steps = np.unique(np.concatenate([steps for steps, _ in curves]))
        rates = np.array([np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in curves])
        lines += axes.plot(steps, np.nanmean(rates, axis=0), marker=".")
        if len(curves) > 1:
            worst, best = np.nanmin(rates, axis=0), np.nanmax(rates, axis=0)
            axes.fill_between(steps, worst, best, color=lines[-1].get_color(), alpha=0.2, lw=0)
        labels.append(f"{name}: mean and range of {len(curves)} runs" if len(curves) > 1 else name)
    lines += [axes.axhline(rate, color="0.4", linestyle="--") for rate in baselines.values()]
    _add_legend(plot, lines, [*labels, *baselines])
    return plot


def _add_legend(plot: Plot, lines: list[Any], labels: list[str]) -> None:
    """Add a legend below the axes, and enlarge the figure to make room for it."""
    legend = plot.legend(lines, [textwrap.fill(label, LEGEND_WIDTH) for label in labels], loc="outside lower center")
    width, height = np.array(legend.get_window_extent().size) / plot.dpi
    plot.set_size_inches(max(plot.get_figwidth(), width + 0.3), plot.get_figheight() + height)


def _new_plot(title: str, unit: str) -> tuple[Plot, Any]:
    plot = Plot((7, 4))
    axes = plot.subplots()
    axes.set(title=title, xlabel=unit, ylabel="win rate")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return plot, axes
