"""An evaluation as a figure."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from solitaire_agents.core.figures import Plot, styled
from solitaire_agents.evaluation.table import labelled_rows


@styled
def draw_evaluation(figures: dict[str, Any]) -> Plot:
    """Draw `Report.as_json()`, with the strongest agent at the top."""
    games, rows = figures["deals"]["count"], sorted(labelled_rows(figures), key=lambda row: -row[1]["win_rate"])
    plot = Plot((11, max(3.4, 1.2 + 0.35 * len(rows))))
    plot.suptitle(f"{figures['env']}, {games:,} {figures['deals'].get('split', 'listed')} deals")
    rates, reach = plot.subplots(1, 2)

    curves = {}
    for place, (label, row) in enumerate(rows):
        rate, (low, high), colour = row["win_rate"], row["interval"], f"C{place}"
        rates.barh(place, rate, 0.6, color=colour, xerr=[[max(rate - low, 0)], [max(high - rate, 0)]], capsize=3)
        if "card_counts" in row:
            at_least = np.cumsum(row["card_counts"][::-1])[::-1] / games
            curves[label] = reach.plot(at_least, color=colour, drawstyle="steps-pre")[0]
    if figures["bound"]:
        rates.axvspan(*figures["bound"]["interval"], color="0.75", zorder=0, label="clairvoyant bound")
        rates.legend(loc="lower right", bbox_to_anchor=(1, 0.98))
    rates.set_yticks(range(len(rows)), [label for label, _ in rows])
    rates.invert_yaxis()
    # The figures stand in a column of their own, where neither a bar nor the bound can cover them.
    column = rates.secondary_yaxis("right")
    column.set_yticks(range(len(rows)), [f"{row['win_rate']:.2%}" for _, row in rows])
    column.tick_params(length=0)
    column.spines[:].set_visible(False)
    rates.set(xlabel="win rate, with 95% interval", xlim=(0, None))
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    reach.set(xlabel="cards on the foundations", ylabel="games that got this far", xlim=(0, None), ylim=(0, 1.02))
    reach.yaxis.set_major_formatter(PercentFormatter(1))
    reach.legend(curves.values(), curves, loc="upper left", bbox_to_anchor=(1, 1))
    return plot
