"""Finds the runs that a user's path means."""

import os
import re
from pathlib import Path
from typing import Any

from solitaire_agents.core.weights import WEIGHTS_FILE

RECORD_FILE = "run.json"


def runs_in(given: Any) -> list[Path]:
    """The runs in a folder that `train --seeds` made; none for anything else."""
    if not isinstance(given, str | os.PathLike):
        return []
    folder = Path(given).expanduser()
    if (folder / WEIGHTS_FILE).exists():
        return []
    runs = (path for path in folder.glob("seed-*") if re.fullmatch(r"seed-\d+", path.name) and path.is_dir())
    return sorted(runs, key=seed_of)


def seed_of(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def holds_a_run(folder: Path) -> bool:
    return (folder / RECORD_FILE).exists() or (folder / WEIGHTS_FILE).exists() or bool(runs_in(folder))
