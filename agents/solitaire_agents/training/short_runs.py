"""Keeps a shortened run of a shipped recipe from spending most of its time on validation and testing."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from solitaire_agents.training.configs import config_of
from solitaire_agents.training.recipe_files import Recipe

FEWEST_DEALS = {"validation_deals": 500, "test_deals": 1000}
"""The config keys that shrink with `total_steps`, each with the value below which it does not shrink."""


def fewer_deals(recipe: Recipe, overrides: Mapping[str, Any]) -> dict[str, int]:
    """Return the deal counts that shrink because `overrides` lowers the recipe's `total_steps`, by config key.

    A count shrinks in proportion to the steps. Counts that the user chose stay as they are, whether they are in
    `overrides`, in the user's own TOML file or in an earlier run's config.
    """
    steps = overrides.get("total_steps")
    if not recipe.is_shipped or not isinstance(steps, Real):
        return {}
    full = config_of(recipe, {})
    if not 0 < float(steps) < full.total_steps:
        return {}
    share = float(steps) / full.total_steps
    counts = {key: max(round(getattr(full, key) * share), fewest) for key, fewest in FEWEST_DEALS.items()}
    return {key: count for key, count in counts.items() if key not in overrides and count < getattr(full, key)}
