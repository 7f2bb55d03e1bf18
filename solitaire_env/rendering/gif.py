"""Saves an episode as an animated GIF."""

import numpy as np
from PIL import Image

from solitaire_env.core.files import PathLike, creating
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.picture import draw_picture


def write_gif(ruleset: Ruleset, tables: np.ndarray, path: PathLike, fps: int, last_seconds: int) -> None:
    """Write one frame per game state to a new GIF file. The last frame stays on screen for `last_seconds`."""
    # If all frames share one palette, the file stores only what changes between them.
    samples = [np.array(draw_picture(ruleset, tables[i])) for i in (0, len(tables) // 2, -1)]
    palette = Image.fromarray(np.vstack(samples)).quantize(48, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (
        draw_picture(ruleset, table).quantize(palette=palette, dither=Image.Dither.NONE) for table in tables
    )
    # GIF times are in hundredths of a second. Rounding start times, not durations, keeps the frame rate accurate.
    starts = [10 * round(100 * frame / fps) for frame in range(len(tables))]
    durations = [*np.diff(starts).tolist(), 1000 * last_seconds]
    with creating(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
