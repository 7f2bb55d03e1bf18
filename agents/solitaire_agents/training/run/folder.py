"""A run's folder: its config, checkpoints and best weights."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from solitaire_agents.core.libraries import installed_versions
from solitaire_agents.core.locks import held
from solitaire_agents.core.runs import RECORD_FILE
from solitaire_agents.core.weights import WEIGHTS_FILE, Weights, checkpoint_files
from solitaire_agents.training.run.config import RunConfig, make_config
from solitaire_agents.training.run.outbox import Outbox
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import check_format, naming_faults, remove_if_free, unfinished_target

FORMAT = 1
KEPT_CHECKPOINTS = 2
CURVE_FILE = "learning-curve.png"
_OUR_FILES = re.compile(
    r"run\.json|metrics\.csv|weights\.(json|safetensors)|learning-curve\.png"
    r"|checkpoints/\d{15}\.safetensors|tensorboard/events\.out\.tfevents\.[^/\\]+"
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.weights = path / WEIGHTS_FILE
        self.tensorboard = path / "tensorboard"
        self.curve = path / CURVE_FILE
        self.outbox = Outbox()
        self._record = path / RECORD_FILE
        self._checkpoints = path / "checkpoints"
        self._lock = path / ".lock"

    def check_usable(self, config: RunConfig, resume: bool) -> None:
        """Refuse a folder that a new run would overwrite, or whose run has another config."""
        if resume and self._record.exists():
            stored = self._read_record()["config"]
            given = config.as_json()
            if stored.get("game") == config.game:  # Any other game's name could ask for an import.
                stored = make_config(self._record, stored).as_json()
            changed = [key for key in stored if stored[key] != given.get(key) and key not in config.CHANGEABLE]
            if changed:
                differences = ", ".join(f"{key} = {stored[key]!r}" for key in changed)
                raise InputError(f"cannot resume with another config: the run in {self.path} has {differences}")
            if self.weights.exists() and not self.has_checkpoint():
                raise FileNotFoundError(f"{self.path} has no checkpoint left: begin a new run with start_from")
        elif self.path.exists() and set(self.path.iterdir()) - {self._lock, *self._leftovers()}:
            raise FileExistsError(f"{self.path} is not empty: choose another --out, or go on with --resume")

    def has_begun(self) -> bool:
        return self._record.exists()

    def has_checkpoint(self) -> bool:
        return bool(checkpoint_files(self.path))

    def read_overrides(self) -> dict[str, Any]:
        """What the caller changed in the config, which need not be said again to resume."""
        return self._read_record()["overrides"]

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with held(self._lock, f"another run is using {self.path}"):
            try:
                yield
            finally:
                self.outbox.empty()

    def begin(self, config: RunConfig, overrides: dict[str, Any]) -> None:
        """Record the config, and drop the half-written files that a crash left."""
        versions = installed_versions()
        fresh: dict[str, Any] = {"format": FORMAT, "versions": versions}
        record = self._read_record() if self._record.exists() else fresh
        if versions not in (record["versions"], *record.get("resumed_with", [])):
            record.setdefault("resumed_with", []).append(versions)
        record |= {"config": config.as_json(), "overrides": overrides}
        self.outbox.put(self._record, json.dumps(record, indent=2) + "\n")
        self._checkpoints.mkdir(exist_ok=True)
        self.drop_leftovers()

    def drop_leftovers(self) -> None:
        for leftover in self._leftovers():
            remove_if_free(leftover)

    def write_checkpoint(self, checkpoint: Weights) -> None:
        self.outbox.try_again()
        checkpoint.write(self._checkpoints / f"{checkpoint.about['decisions']:015}.safetensors", self.outbox.put)
        self._prune_checkpoints()

    def read_checkpoint(self) -> Weights | None:
        files = checkpoint_files(self.path)
        try:
            return Weights.read(files[-1]) if files else None
        except InputError as error:
            advice = f"; it is left as it is. Move it away to go on from {files[-2].name}" if len(files) > 1 else ""
            raise InputError(f"the checkpoint {error}{advice}") from None

    def pack(self) -> bytes:
        """The run's own files, to be sent to another machine."""
        parcel = io.BytesIO()
        with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
            for path in filter(self._is_ours, sorted(self.path.rglob("*"))):
                archive.write(path, path.relative_to(self.path))
        return parcel.getvalue()

    def unpack(self, parcel: bytes) -> None:
        self.outbox.try_again()
        with zipfile.ZipFile(io.BytesIO(parcel)) as archive:
            # The record comes first and the checkpoints next, so that a folder cut short can still be resumed.
            for name in sorted(filter(_OUR_FILES.fullmatch, archive.namelist()), key=lambda name: name != RECORD_FILE):
                (self.path / name).parent.mkdir(exist_ok=True)
                write = _grow_file if name.startswith("tensorboard/") else self.outbox.put
                write(self.path / name, archive.read(name))
        self._prune_checkpoints()

    def _is_ours(self, path: Path | None) -> bool:
        return path is not None and _OUR_FILES.fullmatch(path.relative_to(self.path).as_posix()) is not None

    def _leftovers(self) -> list[Path]:
        partials = (*self.path.glob("*.partial"), *self.path.glob("*/*.partial"))
        return [path for path in partials if self._is_ours(unfinished_target(path))]

    def _prune_checkpoints(self) -> None:
        for old in checkpoint_files(self.path)[:-KEPT_CHECKPOINTS]:
            remove_if_free(old)

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self._record.read_text("utf-8-sig"))
            check_format(self._record, record["format"], FORMAT)
            return record | {name: {**record[name]} for name in ("config", "overrides", "versions")}
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(f"{self._record} is damaged") from None


def _grow_file(path: Path, content: bytes) -> None:
    """Add what is new. TensorBoard holds an event file open, so it would never see one that took its place."""
    with naming_faults(path), path.open("ab") as file:
        file.write(content[file.tell() :])
