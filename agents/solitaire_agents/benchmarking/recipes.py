"""One of our PPO recipes as an entrant."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.core.parts import import_part
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.run.config import make_config, read_recipe, shipped_recipes
from solitaire_agents.training.run.learning import run_seed
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

_BARRED = {
    "sparse": "reads the table",
    "start_from": "starts from a trained network",
    "train_deals": "chooses its deals",
    "min_greedy_cards": "plays games outside the budget",
    "hard_deals": "uses the solver",
    "blunder_penalty": "uses the solver",
}
_NOT_SHOWN = {*_BARRED, "format", "seed", "validation_deals", "test_deals", "checkpoint_seconds", "encoder", "retries"}
"""The keys that play no part in a benchmark."""


class RecipeEntrant:
    """The track sets the recipe's observation, and its steps, rounded down to whole updates."""

    def __init__(self, recipe: PathLike, track: Track) -> None:
        own = make_config(recipe, read_recipe(recipe))
        if not isinstance(own, PPOConfig):
            raise InputError(f"{recipe} cannot enter {track.name}: only PPO learns without a search")
        if (own.ruleset().env_id, own.rules) != (track.env_id, track.ruleset().options):
            raise InputError(f"{recipe} cannot enter {track.name}: it is for another game, or other rules")
        for key, fault in _BARRED.items():
            if getattr(own, key):
                raise InputError(f"{recipe} cannot enter {track.name}: with {key}, it {fault}")
        steps = track.steps - track.steps % (own.n_envs * own.n_steps)
        self.config = dataclasses.replace(
            own, observation=track.observation, total_steps=steps, skip_forced=True, threads=1
        )
        shipped = shipped_recipes().get(recipe) if isinstance(recipe, str) else None
        self.description = {
            "engineered": None if own.features_extractor else False,  # Only its author knows what an extractor adds.
            "hyperparameters": {key: value for key, value in self.config.as_json().items() if key not in _NOT_SHOWN},
            "code": f"configs/{shipped.as_posix()}" if shipped else Path(recipe).name,
        }

    def __call__(self, trial: Trial) -> Iterator[Any]:
        config = dataclasses.replace(self.config, seed=trial.seed)
        parts = {key: import_part(getattr(config, key)) for key in config.PARTS if ":" in getattr(config, key)}
        learner = PPOLearner(
            config, parts, config.ruleset().no_pool, dict.fromkeys(PPOLearner.COUNTS, 0), run_seed(config, 0)
        )
        with closing(learner.updates()) as updates:
            for update in updates:
                trial._spending(learner.steps - trial.steps)
                if update.is_validated:
                    yield learner.model
