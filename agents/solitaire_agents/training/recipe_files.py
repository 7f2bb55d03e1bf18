"""Finds a recipe (a training config), which may be a shipped recipe's name, a TOML file or a run's folder."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.checks import offer
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, read_lines
from solitaire_env.core.registry import SHORT_NAMES

MAX_BYTES = 2**20
_HERE = Path(__file__).parent
RECIPES = _HERE / "recipes" if (_HERE / "recipes").is_dir() else _HERE.parents[2] / "configs"
"""The folder of the shipped recipes: inside the package when installed from a wheel, or configs/ in a clone."""


class Recipe(NamedTuple):
    """A training config that has been found and read, but not yet checked."""

    name: str
    """The name or path of the recipe, as the user wrote it."""
    values: dict[str, Any]
    """The recipe's config keys and their values."""
    link: str
    """Where the recipe can be found. A benchmark entry records this as the link to its code."""
    run: RunFolder | None = None
    """The run that the config was read from, or None if it came from a TOML file."""
    is_shipped: bool = False
    """Whether the recipe comes with this package."""

    @property
    def folder_name(self) -> str:
        """The name of the default folder, under runs/, for a new run of this recipe."""
        return (RunFolder(self.name).name if self.run else Path(self.name).stem) or "run"


def find_recipe(given: PathLike) -> Recipe:
    """Read the recipe that `given` names: a shipped recipe, a TOML file or a run's folder."""
    path = Path(given).expanduser()
    if isinstance(given, str) and given in our_recipes():
        if path.is_file():
            raise InputError(f"{given!r} is both a shipped recipe and a file here: write ./{given}, or rename the file")
        return Recipe(given, _read_toml(our_recipes()[given]), f"configs/{given}.toml", is_shipped=True)
    if path.is_file():
        return Recipe(str(given), _read_toml(path), path.name)
    run = RunFolder(path).first_run()
    if run:
        return Recipe(str(given), run.read_config(), RunFolder(path).name, run)
    raise FileNotFoundError(_no_recipe(str(given)))


def our_recipes() -> dict[str, Path]:
    """Return the file of each shipped recipe, by the recipe's name.

    A name is the file's path under configs/, without ".toml". The long recipes, which reproduce the shipped weights,
    are named shipped/NAME.
    """
    return {path.relative_to(RECIPES).with_suffix("").as_posix(): path for path in sorted(RECIPES.rglob("*.toml"))}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(line for _, line in read_lines(path, MAX_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def list_recipes(game: str) -> str | None:
    """Return a line for each quick recipe of a game, or None if `game` is not the name or env id of a game."""
    env_id = SHORT_NAMES.get(game.lower(), game)
    found = {name: path for name, path in _quick_recipes().items() if SHORT_NAMES[_read_toml(path)["game"]] == env_id}
    width = max(map(len, found), default=0)
    return "\n".join(f"  {name:{width}}  {_headline(path)}" for name, path in found.items()) or None


def _quick_recipes() -> dict[str, Path]:
    return {name: path for name, path in our_recipes().items() if "/" not in name}


def _no_recipe(name: str) -> str:
    """Return the error message for a name that is not a recipe."""
    if listed := list_recipes(name):
        return f"{name} is a game. Give one of its recipes:\n{listed}"
    if f"shipped/{name}" in our_recipes():
        return f"there is no recipe {name!r}: the long recipe that reproduces the shipped weights is shipped/{name}"
    return f"there is no recipe, TOML file or run's folder {name!r}: {offer(name, _quick_recipes())}"


def _headline(path: Path) -> str:
    """Return the first line of a quick recipe, a comment that says what the recipe trains and how long it takes."""
    return path.read_text("utf-8").partition("\n")[0].removeprefix("# ")
