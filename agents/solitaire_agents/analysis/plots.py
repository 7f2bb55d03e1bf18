"""A review as a figure."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from solitaire_agents.core.figures import Plot, styled


@styled
def draw_review(chances: np.ndarray, errors: np.ndarray, lost_at: int | None) -> Plot:
    plot = Plot((8, 4))
    axes = plot.subplots()
    axes.plot(chances, color="C0", label="the chance of winning")
    moves = np.flatnonzero(errors)
    axes.vlines(moves + 1, chances[moves] - errors[moves], chances[moves], "C3", lw=3, label="given away by a choice")
    if lost_at is not None:
        axes.axvline(lost_at + 1, color="0.4", linestyle=":", label="proved lost, in hindsight")
    axes.set(xlabel="move", ylabel="chance of winning", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    plot.legend(loc="outside lower center", ncols=3)
    return plot
