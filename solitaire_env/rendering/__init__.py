"""Draws game states as text, as images or in a window. A renderer's dependencies are imported only when it is used."""

from typing import Any

import numpy as np

from solitaire_env.core.checks import require
from solitaire_env.core.ruleset import Ruleset


class Renderer:
    """Renders game states in one of Gymnasium's render modes, and owns the window in "human" mode."""

    def __init__(self, ruleset: Ruleset, mode: str | None) -> None:
        self._ruleset, self.mode = ruleset, mode
        self._window: Any = None
        if mode == "human":
            require("pygame", "window")

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self._ruleset, self.mode)  # A copy opens its own window.

    def render(self, tables: np.ndarray, fps: float = 0) -> tuple[Any, ...]:
        """Return one frame per game state. In "human" mode, show the first state in the window and return `(None,)`."""
        if self.mode == "ansi":
            from solitaire_env.rendering.text import draw_text

            return tuple(draw_text(self._ruleset, table) for table in tables)
        if self.mode == "rgb_array":
            from solitaire_env.rendering.picture import draw_picture

            return tuple(np.array(draw_picture(self._ruleset, table)) for table in tables)
        if self.mode == "human":
            from solitaire_env.rendering.picture import draw_picture
            from solitaire_env.rendering.window import Window

            self._window = self._window or Window(self._ruleset.env_id)
            self._window.show(draw_picture(self._ruleset, tables[0]), fps)
        return (None,)

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None
