"""An evaluation as a figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from solitaire_agents.core.figures import Plot, styled
from solitaire_agents.evaluation.report import Standing
from solitaire_agents.evaluation.winnability import Winnability


@styled
def draw_evaluation(title: str, standings: Sequence[Standing], bound: Winnability | None) -> Plot:
    """With the strongest agent at the top."""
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
        rates.axvspan(*bound.interval, color="0.75", zorder=0, label="clairvoyant bound")
        rates.legend(loc="lower right", bbox_to_anchor=(1, 0.98))
    rates.set_yticks(range(len(rows)), [row.label for row in rows])
    rates.invert_yaxis()
    # The figures stand in a column of their own, where neither a bar nor the bound can cover them.
    column = rates.secondary_yaxis("right")
    column.set_yticks(range(len(rows)), [f"{row.win_rate:.2%}" for row in rows])
    column.tick_params(length=0)
    column.spines[:].set_visible(False)
    rates.set(xlabel="win rate, with 95% interval", xlim=(0, None))
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    reach.set(xlabel="cards on the foundations", ylabel="games that got this far", xlim=(0, None), ylim=(0, 1.02))
    reach.yaxis.set_major_formatter(PercentFormatter(1))
    reach.legend(curves.values(), curves, loc="upper left", bbox_to_anchor=(1, 1))
    return plot
