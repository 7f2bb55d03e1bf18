"""Recipes: TOML files of config keys, of which ours go by their names."""

import tomllib
from pathlib import Path
from typing import Any

from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, read_lines

MAX_BYTES = 2**20
_HERE = Path(__file__).parent
RECIPES = _HERE / "recipes" if (_HERE / "recipes").is_dir() else _HERE.parents[2] / "configs"  # In a clone.


def shipped_recipes() -> dict[str, Path]:
    """Each one's place under configs/. Those that only remake shipped weights are in a folder of their own."""
    return {path.stem: path.relative_to(RECIPES) for path in RECIPES.rglob("*.toml")}


def read_recipe(name: PathLike) -> dict[str, Any]:
    """Read a TOML file, or a shipped recipe by its name."""
    shipped = shipped_recipes()
    path = Path(name).expanduser()
    if isinstance(name, str) and name in shipped:
        if path.is_file():
            raise InputError(f"{name!r} is both a shipped recipe and a file here: write ./{name}, or rename the file")
        path = RECIPES / shipped[name]
    if not path.is_file():
        starters = ", ".join(sorted(path.stem for path in RECIPES.glob("*.toml")))
        raise FileNotFoundError(f"no config {str(name)!r}: give a TOML file, or one of {starters}")
    try:
        return tomllib.loads("\n".join(line for _, line in read_lines(path, MAX_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def recorded_run(recipe: PathLike) -> RunFolder | None:
    """The run, or the first of the seeds, in a folder that is given in place of a recipe."""
    folder = RunFolder(recipe)
    runs = [] if recipe in shipped_recipes() else [folder, *folder.seeds().values()]
    return next((run for run in runs if run.is_recorded()), None)
