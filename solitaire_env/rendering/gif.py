"""A game as an animated GIF."""

import numpy as np
from PIL import Image

from solitaire_env.core.files import PathLike, creating
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.picture import draw_picture


def write_gif(ruleset: Ruleset, tables: np.ndarray, path: PathLike, fps: int, last_seconds: int) -> None:
    # With one palette throughout, the file holds only what changes between frames.
    samples = [np.array(draw_picture(ruleset, tables[i])) for i in (0, len(tables) // 2, -1)]
    palette = Image.fromarray(np.vstack(samples)).quantize(48, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (
        draw_picture(ruleset, table).quantize(palette=palette, dither=Image.Dither.NONE) for table in tables
    )
    # A GIF counts in hundredths of a second. Rounding the frames' starts, not their lengths, keeps the pace true.
    starts = [10 * round(100 * frame / fps) for frame in range(len(tables))]
    durations = [*np.diff(starts).tolist(), 1000 * last_seconds]
    with creating(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
