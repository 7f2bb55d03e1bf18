"""Learning curves: of one run, or of several together."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.core.figures import Plot, styled
from solitaire_agents.training.run.metrics import read_metrics
from solitaire_env.core.errors import InputError

LEGEND_WIDTH = 80  # In characters.


@styled
def draw_run(title: str, folder: Path, baselines: Mapping[str, float]) -> Plot:
    plot, axes = _new_plot(title, "decisions")
    axes.plot(
        *_curve(folder, "train_win_rate"), color="C0", alpha=0.3, linewidth=0.8, label="training games, exploring"
    )
    axes.plot(*_curve(folder, "validation_win_rate"), color="C0", marker="o", label="validation deals")
    for place, (name, rate) in enumerate(baselines.items(), 1):
        axes.axhline(rate, color=f"C{place}", linestyle="--", label=name)
    plot.legend(loc="outside lower center", ncols=3)
    return plot


def draw_groups(groups: Mapping[str, Sequence[Path]]) -> Plot:
    curves = [(name, [_curve(folder, "validation_win_rate") for folder in folders]) for name, folders in groups.items()]
    return draw_bands("Validation deals", curves, "decisions", {})


@styled
def draw_bands(
    title: str, groups: Sequence[tuple[str, Sequence[Any]]], unit: str, baselines: Mapping[str, float]
) -> Plot:
    """Each group's mean, in a band from its worst run to its best. A run is its steps and its win rates.

    It counts only over the steps that it covers.
    """
    plot, axes = _new_plot(title, unit)
    lines, labels = [], []
    for name, curves in groups:
        if not curves or not all(len(steps) for steps, _ in curves):
            raise InputError(f"{name} has no curve yet: each of its runs needs a validation")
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
    """Below the axes. The figure grows to hold it."""
    legend = plot.legend(lines, [textwrap.fill(label, LEGEND_WIDTH) for label in labels], loc="outside lower center")
    width, height = np.array(legend.get_window_extent().size) / plot.dpi
    plot.set_size_inches(max(plot.get_figwidth(), width + 0.3), plot.get_figheight() + height)


def _curve(folder: Path, column: str) -> tuple[np.ndarray, np.ndarray]:
    metrics = read_metrics(folder)
    rates = metrics.get(column, np.empty(0))
    return metrics["decisions"][np.isfinite(rates)], rates[np.isfinite(rates)]


def _new_plot(title: str, unit: str) -> tuple[Plot, Any]:
    plot = Plot((7, 4))
    axes = plot.subplots()
    axes.set(title=title, xlabel=unit, ylabel="win rate")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return plot, axes
