"""A training recipe: read from TOML, overridden from the command line, and checked before any work."""

import dataclasses
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from solitaire_agents.solver import solver_for
from solitaire_env.checks import MAX_ENVS, MAX_THREADS, one_of
from solitaire_env.files import check_format, read_lines
from solitaire_env.registry import find_ruleset
from solitaire_env.ruleset import Ruleset
from solitaire_env.settings import Settings

FORMAT = 1
MAX_CONFIG_BYTES = 2**20
MAX_ROLLOUT = 2**21

_HERE = Path(__file__).parent
RECIPES = _HERE / "recipes" if (_HERE / "recipes").is_dir() else _HERE.parents[2] / "configs"  # Installed, or a clone.

Count = Annotated[int, Field(strict=True, ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]
Layers = Annotated[tuple[Annotated[Count, Field(le=4096)], ...], Field(max_length=8)]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Config:
    """docs/training.md explains each key. A default must never change: stored configs rely on it."""

    game: str
    rules: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**64)] = 0
    total_steps: Count = 10_000_000
    start_from: str = ""

    reward: Literal["cards", "win"] = "cards"
    skip_forced: Annotated[bool, Field(strict=True)] = True
    min_greedy_cards: Annotated[int, Field(strict=True, ge=0)] = 0
    hard_deals: Share = 0.0
    blunder_penalty: Amount = 0.0
    retries: Annotated[Amount, Field(lt=1)] = 0.0
    n_envs: Annotated[Count, Field(le=MAX_ENVS)] = 1024

    shared_layers: Layers = (128,)
    policy_layers: Layers = (64,)
    value_layers: Layers = (64,)

    n_steps: Count = 32
    batch_size: Annotated[Count, Field(ge=2)] = 2048
    n_epochs: Count = 1
    learning_rate: Positive = 2e-3
    final_learning_rate: Amount = 0.0
    ent_coef: Amount = 0.01
    final_ent_coef: Amount = 0.0
    gamma: Share = 1.0
    gae_lambda: Share = 0.85
    clip_range: Positive = 0.2
    vf_coef: Amount = 0.5
    max_grad_norm: Positive = 0.5

    validation_deals: Annotated[Count, Field(le=10**7)] = 4000
    validations: Count = 10
    test_deals: Annotated[Count, Field(le=10**7)] = 10_000
    checkpoint_seconds: Amount = 20.0
    threads: Annotated[Count, Field(le=MAX_THREADS)] = 2
    device: str = "cpu"

    def __post_init__(self) -> None:
        rollout = self.n_envs * self.n_steps
        if rollout > MAX_ROLLOUT:
            raise ValueError(f"n_envs * n_steps is {rollout:,}, above the limit of {MAX_ROLLOUT:,}")
        if rollout % self.batch_size == 1:
            raise ValueError(
                f"batch_size {self.batch_size} leaves a last minibatch of one sample "
                f"from n_envs * n_steps = {rollout}, which gives NaN"
            )
        ruleset = self.ruleset()
        if self.min_greedy_cards > ruleset.cards:
            raise ValueError(f"min_greedy_cards cannot be above the game's {ruleset.cards} cards")
        if (self.hard_deals or self.blunder_penalty) and not solver_for(ruleset).is_quick:
            raise ValueError("hard_deals and blunder_penalty need a game that is quick to solve, as Eagle Wing is")
        if self.retries and not self.blunder_penalty:
            raise ValueError("retries needs a blunder_penalty, which finds the positions to try again")
        object.__setattr__(self, "rules", ruleset.options)

    def ruleset(self) -> Ruleset:
        return find_ruleset(self.game, self.rules)

    def settings(self) -> Settings:
        return Settings(self.ruleset().game.__name__, self.reward, skip_forced=self.skip_forced, **self.rules)

    def as_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {"format": FORMAT} | {key: list(value) if isinstance(value, tuple) else value for key, value in values}


def make_config(source: object, values: Mapping[str, Any]) -> Config:
    values = dict(values)
    check_format(source, values.pop("format", FORMAT), FORMAT)
    for key in values:
        one_of(f"{source}: a key", key, [field.name for field in dataclasses.fields(Config)])
    try:
        return Config(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        key, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = f"{key} is missing"
        elif key:
            message = f"{key} cannot be {fault['input']!r}: {message[0].lower()}{message[1:]}"
        raise ValueError(f"{source}: {message}") from None


def load_config(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read a TOML file, or a shipped recipe by its name."""
    shipped = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = Path(name) if Path(name).is_file() else shipped.get(str(name))
    if path is None:
        raise FileNotFoundError(f"no config {str(name)!r}: give a TOML file, or one of {', '.join(shipped)}")
    try:
        values = tomllib.loads("\n".join(line for _, line in read_lines(path, MAX_CONFIG_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    return make_config(name, overridden(values, overrides or {}))


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override of a table, such as `rules`, changes only the keys that it names."""
    return {**values} | {
        key: values[key] | value if isinstance(value, dict) and isinstance(values.get(key), dict) else value
        for key, value in overrides.items()
    }
