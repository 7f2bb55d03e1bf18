"""What every plot shares. Import it through `require_plotting`."""

import io
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

# Agents' names are users' text, in which a $ must not start a formula.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
styled = mpl.rc_context(_STYLE)
"""A decorator for the functions that draw."""


class Plot(Figure):
    """A figure that a notebook shows even if pyplot has never been used."""

    def __init__(self, figsize: Any = None, **options: Any) -> None:
        super().__init__(figsize, **{"layout": "constrained", **options})

    def image(self, kind: str) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format=kind, dpi=130)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.image("png")
