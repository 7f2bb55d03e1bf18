"""Runs a PPO recipe in the benchmark. Each seed is an ordinary training run, whose last weights are scored."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from solitaire_agents.assembly import network_agent
from solitaire_agents.benchmarking.entrants import Learned
from solitaire_agents.benchmarking.entry_fields import MAX_NAME
from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.networks.fingerprint import read_fingerprint
from solitaire_agents.networks.in_torch.arrays import without_optimiser
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.storage.metrics import read_curve
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import config_of
from solitaire_agents.training.plan import plan_new_run
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.recipe_files import Recipe, find_recipe
from solitaire_agents.training.trainer import carry_out
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

_BARRED = {
    "sparse": "reads the table (the public game state) instead of the track's observation",
    "start_from": "starts from a trained network",
    "train_deals": "chooses its own training deals",
    "min_greedy_cards": "plays episodes outside the step budget",
    "hard_deals": "uses the solver",
    "blunder_penalty": "uses the solver",
}
"""The config keys that break the benchmark's rules when they are set, each with the reason."""
_FIXED = {
    "game": "Choose a track of the other game instead.",
    "rules": "Every track uses the game's default rules.",
    "observation": "Choose a track with that observation instead.",
    "skip_forced": "Remove this override.",
    "learner": "To enter an algorithm other than PPO, write your own training function.",
    "seed": "To choose seeds, use --seeds (seeds=).",
    "total_steps": "For a smaller budget, use --steps (steps=).",
    "test_deals": "To score on fewer deals, use --test-deals (test_deals=).",
    "validation_deals": "Remove this override.",
    "threads": "Each seed runs on one thread.",
}
"""The config keys that the benchmark sets itself, each with advice for a user who tries to override it."""
_NOT_RECORDED = {
    *_BARRED,
    *("format", "seed", "validation_deals", "test_deals", "checkpoint_seconds", "encoder", "retries"),
}
"""The config keys that an entry's hyperparameters leave out, because they do not describe the method."""


class RecipeEntrant:
    """Trains a PPO recipe (a TOML config) on a track (a benchmark task).

    The track replaces the recipe's observation and its `total_steps`, which is rounded down to whole updates.
    """

    def __init__(self, recipe: PathLike, track: Track, overrides: Mapping[str, Any]) -> None:
        _check_overrides(overrides, track)
        found = find_recipe(recipe)
        requested = _allowed_config(found, overrides, track)
        update = requested.n_envs * requested.n_steps
        if track.steps < update:
            raise InputError(
                f"steps must be at least one update of {recipe}, which is n_envs * n_steps = {update:,}, "
                f"not {track.steps:,}"
            )
        fixed = {
            "observation": track.observation,
            "total_steps": track.steps - track.steps % update,
            "skip_forced": track.skip_forced,
            "threads": 1,
            "validation_deals": track.validation_deals,
            "test_deals": 0,
        }
        self._plan = plan = plan_new_run(found, {**overrides, **fixed})
        self.network_record = read_fingerprint(plan.about.get("method"))

        config = plan.config.as_json()
        hidden = (_NOT_RECORDED | (set() if requested.network else {"network", "network_kwargs"})) - overrides.keys()
        has_custom_layers = "network" in requested.references() or requested.features_extractor
        self.defaults = {
            "name": _variant_name(str(recipe), config, overrides),
            "engineered": None if has_custom_layers else False,  # Only their author knows whether they add inputs.
            "hyperparameters": {key: value for key, value in config.items() if key not in hidden},
            "code": found.link,
            # Nothing in an entry tells two reward functions or callbacks apart, except their names.
            "entrant": next(
                (config[key] for key in ("reward", "callback") if not isinstance(overrides.get(key, ""), str)), None
            ),
        }
        self.overrides = {key: config[key] for key in overrides}

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """Reject a folder whose run has another config.

        Unlike `train`, this does not let `total_steps` change, since that would distort the learning rate's schedule.
        """
        self._plan.with_seed(seed).check_folder(folder, resume=True, may_change=())

    def learn(self, seed: int, place: Place) -> Learned:
        plan, folder = self._plan.with_seed(seed), place.folder
        plan.config.check_machine()
        plan.store(folder)
        carry_out(plan, None, place)
        checkpoint = Weights.read(folder.checkpoints()[-1])
        curve = [(int(steps), float(rate)) for steps, rate in zip(*read_curve(folder), strict=True)]

        # Training leaves the weights that did best in validation. The folder must play the ones that are scored.
        _, last_win_rate = curve[-1]
        last = Weights(without_optimiser(checkpoint.arrays), checkpoint.about | {"validation_win_rate": last_win_rate})
        last.publish(folder.weights, folder.outbox.put)
        folder.outbox.empty()
        agent = network_agent(last, folder.path, components=plan.components)
        return Learned(nullcontext(agent), last.about["decisions"], last.about["cpu_seconds"], curve)


def _check_overrides(overrides: Mapping[str, Any], track: Track) -> None:
    """Reject overrides of config keys that the benchmark sets or forbids. Turning a forbidden key off is allowed."""
    for key, value in overrides.items():
        if key in _FIXED:
            raise InputError(f"{key} cannot be overridden, because the track {track.name} fixes it. {_FIXED[key]}")
        if key in _BARRED and not (isinstance(value, str | int | float) and not value):
            raise InputError(
                f"{key} is not allowed on the track {track.name}, because a run that sets it {_BARRED[key]}. "
                "Remove this override."
            )


def _allowed_config(recipe: Recipe, overrides: Mapping[str, Any], track: Track) -> PPOConfig:
    """Return the recipe's config with the overrides applied, or raise `InputError` if it breaks the track's rules."""
    config = config_of(recipe, overrides)
    rejected = f"{recipe.name} cannot enter {track.name}"
    if not isinstance(config, PPOConfig):
        raise InputError(
            f"{rejected}: only PPO recipes can enter, and this one has learner = {config.learner!r}, "
            "which searches ahead. Choose a PPO recipe."
        )
    if (config.ruleset().env_id, config.rules) != (track.env_id, track.ruleset().options):
        raise InputError(
            f"{rejected}: the recipe is for another game or other rules ({config.ruleset().env_id} with "
            f"{config.rules}). Choose a recipe for {track.env_id} with the default rules."
        )
    for key, reason in _BARRED.items():
        if getattr(config, key):
            raise InputError(f"{rejected}: the recipe sets {key}, so it {reason}. Choose a recipe without {key}.")
    if "observation" in config.references():
        raise InputError(
            f"{rejected}: it reads {config.observation}, not {track.observation!r}. "
            "Choose a recipe without a custom observation."
        )
    return config


def _variant_name(recipe: str, config: Mapping[str, Any], overrides: Mapping[str, Any]) -> str:
    """Return the entry's default name: the recipe and its overrides, such as "klondike-quick (ent_coef=0.1)"."""
    settings: dict[str, Any] = {}
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            settings |= {f"{key}.{inner}": config[key][inner] for inner in value}
        else:
            settings[key] = config[key]
    if not settings:
        return recipe
    texts = {key: value if value and isinstance(value, str) else json.dumps(value) for key, value in settings.items()}
    name = f"{recipe} ({', '.join(f'{key}={texts[key]}' for key in sorted(texts))})"
    if len(name) <= MAX_NAME:
        return name
    digest = f"... {hashlib.sha256(name.encode()).hexdigest()[:8]})"  # Shortened names must still differ.
    return name[: MAX_NAME - len(digest)] + digest
