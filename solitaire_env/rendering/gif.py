"""A game as an animated GIF."""

import numpy as np
from PIL import Image

from solitaire_env.files import PathLike, replacing
from solitaire_env.rendering.picture import draw_picture
from solitaire_env.ruleset import Ruleset


def write_gif(ruleset: Ruleset, tables: np.ndarray, path: PathLike, fps: int, last_seconds: int) -> None:
    # With one palette throughout, the file holds only what changes between frames.
    samples = [np.array(draw_picture(ruleset, tables[i])) for i in (0, len(tables) // 2, -1)]
    palette = Image.fromarray(np.vstack(samples)).quantize(48, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (
        draw_picture(ruleset, table).quantize(palette=palette, dither=Image.Dither.NONE) for table in tables
    )
    durations = [1000 // fps] * len(rest) + [1000 * last_seconds]
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
