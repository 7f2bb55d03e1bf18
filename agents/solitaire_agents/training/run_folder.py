"""A run's folder: its config, metrics, checkpoints and best weights."""

import csv
import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from solitaire_agents.networks.weights import WEIGHTS_FILE, Weights
from solitaire_agents.training.config import Config, make_config
from solitaire_env.files import check_format, write_file

FORMAT = 1
KEPT_CHECKPOINTS = 2
LIBRARIES = ("solitaire-env", "gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")
METRICS = (
    "decisions",
    "moves",
    "seconds",
    "train_win_rate",
    "validation_win_rate",
    "learning_rate",
    "entropy_loss",
    "value_loss",
    "approx_kl",
    "explained_variance",
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.weights = path / WEIGHTS_FILE
        self.tensorboard = path / "tensorboard"
        self.curve = path / "learning-curve.png"
        self._record = path / "run.json"
        self._metrics = path / "metrics.csv"
        self._checkpoints = path / "checkpoints"
        self._lock = path / ".lock"

    def check_usable(self, config: Config, resume: bool) -> None:
        """Refuse a folder that a new run would overwrite, or whose run has another config."""
        if resume and self._record.exists():
            stored, given = make_config(self._record, self._read_record()["config"]).as_json(), config.as_json()
            changed = [
                key for key in given if given[key] != stored[key] and key not in ("threads", "device", "total_steps")
            ]
            if changed:
                differences = ", ".join(f"{key} = {stored[key]!r}" for key in changed)
                raise ValueError(f"cannot resume with another config: the run in {self.path} has {differences}")
            if self.weights.exists() and not self.has_checkpoint():
                raise FileNotFoundError(f"{self.path} has no checkpoint left: begin a new run with start_from")
        elif self.path.exists() and any(
            path != self._lock and path.suffix != ".partial" for path in self.path.iterdir()
        ):
            raise FileExistsError(f"{self.path} is not empty: choose another --out, or go on with --resume")

    def has_checkpoint(self) -> bool:
        return bool(self._checkpoint_files())

    def read_overrides(self) -> dict[str, Any]:
        """What the command line changed in the config, which need not be said again to resume."""
        return self._read_record()["overrides"] if self._record.exists() else {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. The system lets go of the lock when the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise ValueError(f"another run is using {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def begin(self, config: Config, overrides: dict[str, Any], decisions: int) -> None:
        """Record the config, and drop what a crash left from beyond `decisions`."""
        kept = [row.values() for row in self.read_metrics() if int(row["decisions"]) <= decisions]
        versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
        fresh: dict[str, Any] = {"format": FORMAT, "versions": versions}
        record = self._read_record() if self._record.exists() else fresh
        if versions not in (record["versions"], *record.get("resumed_with", [])):
            record.setdefault("resumed_with", []).append(versions)
        record |= {"config": config.as_json(), "overrides": overrides}
        write_file(self._record, json.dumps(record, indent=2) + "\n")
        self._checkpoints.mkdir(exist_ok=True)
        for partial in self.path.rglob("*.partial"):
            partial.unlink()
        write_file(self._metrics, "".join(",".join(row) + "\n" for row in (METRICS, *kept)))

    def add_metrics(self, row: dict[str, Any]) -> None:
        with self._metrics.open("a", newline="") as file:
            csv.DictWriter(file, METRICS, lineterminator="\n").writerow(row)

    def read_metrics(self) -> list[dict[str, str]]:
        lines = self._metrics.read_text("utf-8-sig").splitlines(keepends=True) if self._metrics.exists() else []
        if lines and lines[0].strip() != ",".join(METRICS):
            raise ValueError(f"{self._metrics} has other columns than training wrote: restore it, or move it away")
        return list(csv.DictReader(line for line in lines if line.endswith("\n")))  # A kill may cut the last one short.

    def write_checkpoint(self, checkpoint: Weights) -> None:
        checkpoint.write(self._checkpoints / f"{checkpoint.about['decisions']:015}.safetensors")
        self._prune_checkpoints()

    def read_checkpoint(self) -> Weights | None:
        files = self._checkpoint_files()
        try:
            return Weights.read(files[-1]) if files else None
        except ValueError as error:
            advice = f"; it is left as it is. Move it away to go on from {files[-2].name}" if len(files) > 1 else ""
            raise ValueError(f"the checkpoint {error}{advice}") from None

    def pack(self) -> dict[str, bytes]:
        """Every file, to be sent to another machine."""
        files = (path for path in sorted(self.path.rglob("*")) if path.is_file() and path != self._lock)
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in files}

    def unpack(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            write_file(self.path / name, content)
        self._prune_checkpoints()

    def _prune_checkpoints(self) -> None:
        for old in self._checkpoint_files()[:-KEPT_CHECKPOINTS]:
            old.unlink()

    def _checkpoint_files(self) -> list[Path]:
        return sorted(self._checkpoints.glob("[0-9]" * 15 + ".safetensors"))

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self._record.read_text("utf-8-sig"))
            check_format(self._record, record["format"], FORMAT)
            return record | {name: {**record[name]} for name in ("config", "overrides", "versions")}
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise ValueError(f"{self._record} is damaged") from None
