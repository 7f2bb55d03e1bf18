"""Finds a learner's modules. Each folder of `training` that has a learner.py is a learner, named as the folder is."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

from solitaire_env.core.checks import one_of

TRAINING = Path(__file__).parents[1] / "training"


def learner_module(learner: Any, module: str) -> ModuleType:
    """Its `learner`, which names its class as LEARNER; or its `playing`, which has `agent_for` and needs no torch."""
    learner = one_of("learner", learner, sorted(path.parent.name for path in TRAINING.glob("*/learner.py")))
    return importlib.import_module(f"solitaire_agents.training.{learner}.{module}")
