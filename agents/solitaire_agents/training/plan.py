"""Works out and checks everything that a run needs: from its recipe if it is new, and from its folder if resumed."""

import dataclasses
import hashlib
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from solitaire_agents.assembly import check_fits
from solitaire_agents.core.components import imported_component
from solitaire_agents.core.observing import same_probe
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import own_network
from solitaire_agents.networks.fingerprint import are_same_method
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import LEARNERS, config_of, is_object, make_config, overridden
from solitaire_agents.training.fine_tuning import config_for_start, find_start, fitted_start
from solitaire_agents.training.learner import RunConfig
from solitaire_agents.training.pool import train_pool
from solitaire_agents.training.recipe_files import Recipe
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that a run needs. A plan depends on no file, so it can be carried out on another machine."""

    ruleset: Ruleset
    config: RunConfig
    components: dict[str, Any]
    """The custom components, such as a network's class or a reward function, by their config keys."""
    pool: np.ndarray
    """The deals to train on, each as a row of cards, or an empty array to train on all training deals."""
    start: Weights | None
    """The weights that `start_from` names. `store` copies them into each folder that has no weights yet."""
    about: dict[str, Any]
    """The facts that are stored in the header of the run's weight files, apart from the config."""

    def with_seed(self, seed: int) -> "Plan":
        return dataclasses.replace(self, config=dataclasses.replace(self.config, seed=seed))

    def check_folder(self, folder: RunFolder, resume: bool, may_change: Sequence[str]) -> None:
        """Reject a folder that a new run would overwrite, or that holds a run with another config."""
        if not (resume and folder.is_recorded()):
            folder.check_empty()
            return
        stored = make_config(folder.path, folder.read_config()).as_json()
        own = self.config.as_json()
        changed = [key for key in stored if stored[key] != own.get(key) and key not in may_change]
        if changed:
            differences = ", ".join(f"{key} = {stored[key]!r}" for key in changed)
            raise InputError(
                f"cannot resume with another config: the run in {folder.path} has {differences}. "
                "Keep those values, or begin a new run in another folder"
            )
        self.check_checkpoint(folder)

    def check_checkpoint(self, folder: RunFolder) -> None:
        """Raise `InputError` if the network, reward, deal file or auxiliary losses differ from the checkpoint's."""
        checkpoint = folder.read_checkpoint()
        if checkpoint:
            check_fits(checkpoint, folder.path, self.components)
            self.check_same_training(checkpoint, folder.path)

    def check_same_training(self, weights: Weights, source: object, apart_from: Container[str] = ()) -> None:
        """Reject weights whose reward function, deal file or auxiliary losses have changed since training."""
        probe = self.about.get("reward_probe")
        if "reward" not in apart_from and not same_probe(probe, weights.about.get("reward_probe", probe)):
            raise InputError(
                f"{source} was trained with another reward function. To resume it, restore the original function. To "
                "train with the new one, begin a new run with start_from, or pass reward=... to load_sb3_model"
            )
        deals = "train_deals_sha256"
        if "train_deals" not in apart_from and weights.about.get(deals) != self.about.get(deals):
            raise InputError(
                f"{self.config.train_deals} no longer holds the deals that the run began with: restore that file"
            )
        if not are_same_method(weights.about.get("method"), self.about.get("method")):
            raise InputError(
                f"{source} was trained by another method: the network's auxiliary losses, its postprocess_rollout or "
                "the gradients that it passes on have changed. To resume the run, undo the change. To continue "
                "training with the new code, begin a new run with start_from"
            )

    def store(self, folder: RunFolder) -> None:
        """Write the config, the initial weights and the deals into the folder, so that resuming needs nothing else."""
        if not folder.is_recorded():
            folder.write_config(self.config.as_json())
        if self.start and not folder.has_weights():
            self.start.write(folder.start)
        if isinstance(self.config.train_deals, str) and len(self.pool) and not folder.pool.exists():
            Weights({"decks": self.pool}, {}).write(folder.pool)


def plan_new_run(recipe: Recipe, given: Mapping[str, Any]) -> Plan:
    """Plan a run from a recipe. `given` overrides its keys, and may hold the user's own classes and functions."""
    config = config_of(recipe, given)
    start = find_start(config)
    if start:
        chosen = config.as_json() if recipe.run else given
        config = config_for_start(start, config, chosen, lambda candidate: _find_components(candidate, given))
    has_the_runs_deals = config.train_deals == recipe.values.get("train_deals")
    return checked_plan(config, given, train_pool(config, recipe.run if has_the_runs_deals else None), start)


def plan_resumed_run(run: RunFolder, given: Mapping[str, Any], folders: Sequence[RunFolder]) -> Plan:
    """Return the plan for resuming with the config stored in `run`. `folders` are the runs to train, new seeds too."""
    config = overridden(run.path, run.read_config(), given)
    start = None if all(folder.has_weights() for folder in folders) else find_start(config)
    return checked_plan(config, given, train_pool(config, run), start)


def checked_plan(
    config: RunConfig, given: Mapping[str, Any], pool: np.ndarray, start: Weights | None, will_train: bool = True
) -> Plan:
    """Return the `Plan` for a config, after testing its custom components and checking that `start`'s weights fit."""
    ruleset = config.ruleset()
    components = _find_components(config, given)
    learner = LEARNERS[config.learner]
    about = {"env": ruleset.env_id, "rules": config.rules}
    with torch_threads(config.threads):
        about |= learner.check_and_describe(config, components)
        if will_train:
            about |= learner.check_training(config, components)
    if len(pool):
        about["train_deals_sha256"] = hashlib.sha256(pool.data).hexdigest()
    return Plan(ruleset, config, components, pool, start and fitted_start(start, config, components), about)


def compare_with_run(recipe: Recipe, run: RunFolder, given: Mapping[str, Any]) -> None:
    """Warn about the keys in which a recipe differs from the run, because a resumed run keeps its own config."""
    wanted = config_of(recipe, given)
    stored = make_config(run.path, run.read_config())
    if (wanted.ruleset().env_id, wanted.learner) != (stored.ruleset().env_id, stored.learner):
        raise InputError(
            f"{recipe.name} is for another game or learner than {run.path}: to resume that run, give no recipe"
        )
    ours, theirs = stored.as_json(), wanted.as_json()
    left_out = [key for key in theirs if theirs[key] != ours[key] and key not in (*given, "game", "seed")]
    if left_out:
        keys = ", ".join(f"{key} = {theirs[key]!r}" for key in left_out)
        warnings.warn(f"{run.path} resumes with its own config, without {recipe.name}'s {keys}", stacklevel=5)


def _find_components(config: RunConfig, given: Mapping[str, Any]) -> dict[str, Any]:
    components = {key: value for key, value in given.items() if is_object(key, value)}
    for key, reference in config.references().items():
        if key not in components:
            components[key] = imported_component(reference)
    if "network" in config.COMPONENTS and "network" not in components:
        components |= own_network(kit_for(config.ruleset()), config.as_json()["network"])
    return components
