"""Figures: an evaluation, and a run's learning curve."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.evaluation.table import agent_label
from solitaire_env.checks import one_of
from solitaire_env.files import PathLike, replacing

# Agents' names are users' text, in which a $ must not start a formula.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}


def plot_format(path: PathLike) -> str:
    return one_of("a plot's file type", Path(path).suffix.lower().removeprefix("."), ["png", "svg", "pdf", "jpg"])


@mpl.rc_context(_STYLE)
def plot_evaluation(figures: dict[str, Any], path: PathLike) -> None:
    """Draw `Report.as_json()`."""
    agents, games = figures["agents"], figures["deals"]["count"]
    rows = [(agent_label(name, agent), agent) for name, agent in agents.items()]
    rows += [(f"{name} (mean)", group) for name, group in figures["groups"].items()]
    figure = Figure((10, max(3.4, 1.2 + 0.35 * len(rows))), layout="constrained")
    figure.suptitle(f"{figures['env']}, {games:,} {figures['deals'].get('split', 'listed')} deals")
    rates, reach = figure.subplots(1, 2)

    for place, (_, row) in enumerate(rows):
        rate, (low, high), colour = row["win_rate"], row["interval"], f"C{place}"
        rates.barh(place, rate, 0.6, color=colour, xerr=[[max(rate - low, 0)], [max(high - rate, 0)]], capsize=3)
        rates.annotate(f"{rate:.2%}", (high, place), (4, 0), textcoords="offset points", va="center")
        if "card_counts" in row:
            at_least = np.cumsum(row["card_counts"][::-1])[::-1] / games
            reach.plot(at_least, color=colour, drawstyle="steps-pre")
    if figures["bound"]:
        rates.axvspan(*figures["bound"]["interval"], color="0.75", zorder=0, label="clairvoyant bound")
        rates.legend(loc="lower right", bbox_to_anchor=(1, 0.98))
    rates.set_yticks(range(len(rows)), [label for label, _ in rows])
    rates.invert_yaxis()
    rates.margins(x=0.16)
    rates.set_xlabel("win rate, with 95% interval")
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    reach.set(xlabel="cards on the foundations", ylabel="games that got this far", xlim=(0, None), ylim=(0, 1.02))
    reach.yaxis.set_major_formatter(PercentFormatter(1))
    _save(figure, path)


@mpl.rc_context(_STYLE)
def plot_learning(
    title: str, metrics: Sequence[Mapping[str, str]], baselines: Mapping[str, float], path: PathLike
) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    curves: dict[str, dict[str, Any]] = {
        "train_win_rate": {"label": "training games, exploring", "alpha": 0.3, "linewidth": 0.8},
        "validation_win_rate": {"label": "validation deals", "marker": "o"},
    }
    for name, style in curves.items():
        rows = [row for row in metrics if row[name]]
        axes.plot([int(row["decisions"]) for row in rows], [float(row[name]) for row in rows], color="C0", **style)
    for place, (name, rate) in enumerate(baselines.items(), 1):
        axes.axhline(rate, color=f"C{place}", linestyle="--", label=name)
    axes.set(title=title, xlabel="decisions", ylabel="win rate")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3)
    _save(figure, path)


def _save(figure: Figure, path: PathLike) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=plot_format(path), dpi=130)
