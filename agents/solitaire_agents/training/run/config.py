"""A training recipe: read from TOML, overridden by the caller, and checked before any work.

The keys here are every learner's. A learner adds its own in a subclass.
"""

import dataclasses
import importlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from solitaire_agents.networks.spec import NetworkSpec
from solitaire_env.core.checks import MAX_LISTED_DEALS, MAX_THREADS, one_of
from solitaire_env.core.errors import InputError, is_the_users
from solitaire_env.core.files import PathLike, check_format, read_lines
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset

FORMAT = 1
MAX_CONFIG_BYTES = 2**20

TRAINING = Path(__file__).parents[1]
RECIPES = TRAINING / "recipes" if (TRAINING / "recipes").is_dir() else TRAINING.parents[2] / "configs"  # In a clone.

STRICT = ConfigDict(extra="forbid")
Flag = Annotated[bool, Field(strict=True)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]


@dataclass(frozen=True, config=STRICT)
class RunConfig:
    """docs/training.md explains each key. A default must never change: stored configs rely on it."""

    PARTS: ClassVar[tuple[str, ...]] = ()
    """The keys that may name an object of the user's."""
    LEARNER: ClassVar[str]
    SPEC: ClassVar[type[NetworkSpec]] = NetworkSpec
    """The kind of network that the learner trains."""
    CHANGEABLE: ClassVar[tuple[str, ...]] = ("total_steps", "test_deals", "threads")
    """The keys that may differ when a run is resumed."""

    game: str
    learner: str = "ppo"
    rules: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: Annotated[Whole, Field(lt=2**64)] = 0
    total_steps: Count = 10_000_000
    start_from: str = ""
    train_deals: Annotated[Whole, Field(le=MAX_LISTED_DEALS)] | str = 0
    validation_deals: Annotated[Count, Field(le=10**7)] = 4000
    validations: Count = 10
    test_deals: Annotated[Whole, Field(le=10**7)] = 10_000
    checkpoint_seconds: Amount = 20.0
    threads: Annotated[Count, Field(le=MAX_THREADS)] = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", self.ruleset().options)

    def ruleset(self) -> Ruleset:
        return find_ruleset(self.game, self.rules)

    @classmethod
    def check_can_go_on_from(cls, start: NetworkSpec, ruleset: Ruleset) -> None:
        """Training on in an env asks for more than playing there does."""
        start.check_game(ruleset)
        if not isinstance(start, cls.SPEC):
            raise InputError(
                f"{start.source} was not trained by the {cls.LEARNER} learner, so that cannot go on from it"
            )

    def prefers(self, start: Any) -> bool:
        """Whether a `start_from` with no version may mean this spec's network, so that a recipe keeps its meaning."""
        return True

    def network_from(self, start: Any) -> dict[str, Any]:
        """The values that a run takes over from the spec of the network that it starts from."""
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {"format": FORMAT} | {key: list(value) if isinstance(value, tuple) else value for key, value in values}


def learner_class(name: Any) -> Any:
    """Each folder of `training` that has a learner.py is a learner, named as the folder is."""
    name = one_of("learner", name, sorted(path.parent.name for path in TRAINING.glob("*/learner.py")))
    return importlib.import_module(f"solitaire_agents.training.{name}.learner").LEARNER


def make_config(source: object, values: Mapping[str, Any]) -> RunConfig:
    values = dict(values)
    check_format(source, values.pop("format", FORMAT), FORMAT)
    config_class = learner_class(values.get("learner", "ppo")).Config
    for key in values:
        one_of(f"{source}: a key", key, [field.name for field in dataclasses.fields(config_class)])
    try:
        return config_class(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        if is_the_users(fault.get("ctx", {}).get("error")):  # The game's own module raised it.
            raise fault["ctx"]["error"] from None
        key = str(*fault["loc"][:1])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = f"{key} is missing"
        elif key:
            message = f"{key} cannot be {fault['input']!r}: {message[0].lower()}{message[1:]}"
        raise InputError(f"{source}: {message}") from None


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
        return tomllib.loads("\n".join(line for _, line in read_lines(path, MAX_CONFIG_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override of a table, such as `rules`, changes only the keys that it names."""
    return {**values} | {
        key: values[key] | value if isinstance(value, dict) and isinstance(values.get(key), dict) else value
        for key, value in overrides.items()
    }
