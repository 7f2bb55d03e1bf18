"""Manages the folder of a training run. This is the only module that knows the names of the files in it."""

import io
import itertools
import json
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from solitaire_agents.core.extras import installed_versions
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import (
    PathLike,
    check_format,
    claim,
    create_file,
    naming_faults,
    numbered_names,
    remove_if_free,
    replace_file,
    unfinished_target,
)

PATIENCE = 0.5
"""How many seconds to keep trying to replace a file that another program has open.

This is long enough for most virus scanners, and short enough that an open viewer does not stall training.
"""
FORMAT = 2
KEPT_CHECKPOINTS = 2
_OUTPUTS = re.compile(
    r"run\.json|metrics\.csv|weights\.(json|safetensors)|start\.safetensors|learning-curve\.png"
    r"|checkpoints/\d{15}\.safetensors|tensorboard/events\.out\.tfevents\.[^/\\]+"
)
"""Matches the files that training writes. When a run trains on a cluster, these are copied there and back."""


class Outbox:
    """Writes files, and keeps in memory any that cannot be written yet, to try again later.

    On Windows, a file cannot be replaced while another program, such as Excel, has it open.
    """

    def __init__(self) -> None:
        self.waiting: dict[Path, str | bytes] = {}

    def put(self, path: Path, content: str | bytes) -> None:
        if path in self.waiting:
            self.waiting[path] = content
            return
        try:
            replace_file(path, content, PATIENCE)
        except PermissionError:
            self.waiting[path] = content
            warnings.warn(f"{path} cannot be written for now: close any program that has it open", stacklevel=2)

    def try_again(self) -> None:
        for path in list(self.waiting):
            with suppress(PermissionError):
                replace_file(path, self.waiting[path], PATIENCE)
                del self.waiting[path]

    def empty(self) -> None:
        """Write all waiting files. If a file is still locked, save its new content under another name, and warn."""
        self.try_again()
        while self.waiting:
            create_file(*self.waiting.popitem())


class NoRunError(FileNotFoundError, InputError):
    """A path holds no training run. The error can be caught as `FileNotFoundError` or as `InputError`."""


class RunFolder:
    """The paths and files of one training run.

    The folder need not exist yet. When several seeds are trained together, the top folder has no run of its own, and
    holds one `seed-N` folder for each seed.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.weights = self.path / "weights.safetensors"
        self.metrics = self.path / "metrics.csv"
        self.tensorboard = self.path / "tensorboard"
        self.curve = self.path / "learning-curve.png"
        self.start = self.path / "start.safetensors"
        """A copy of the weights that `start_from` names. It is deleted once the first checkpoint is written."""
        self.pool = self.path / "train-deals.safetensors"
        """A copy of the deals in the `train_deals` file, so that the run can resume without that file."""
        self.entry = self.path / "entry.json"
        """This seed's benchmark result. It is kept here until all of the benchmark's seeds have finished."""
        self.outbox = Outbox()
        self._record = self.path / "run.json"
        self._checkpoints = self.path / "checkpoints"
        self._lock = self.path / ".lock"

    @property
    def name(self) -> str:
        """The folder's real name, even when its path is written as `.` or `..`."""
        return Path(os.path.abspath(self.path)).name  # noqa: PTH100 (`resolve` would follow a link to another name.)

    def seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> dict[int, "RunFolder"]:
        """Return the `seed-N` folders inside this folder, by seed, in increasing order."""
        found = (re.fullmatch(r"seed-(0|[1-9]\d*)", path.name) for path in self.path.glob("seed-*") if path.is_dir())
        numbers = [] if self.weights.exists() else sorted(int(match[1]) for match in found if match)
        return {seed: self.seed(seed) for seed in numbers}

    def is_recorded(self) -> bool:
        """Return whether a run has started in this folder, which means that run.json exists."""
        return self._record.exists()

    def first_run(self) -> "RunFolder | None":
        """Return this folder if it holds a run, or else its first seed folder that does, or else None."""
        return next((run for run in (self, *self.seeds().values()) if run.is_recorded()), None)

    def has_weights(self) -> bool:
        """Return whether the folder has weights to train from: a checkpoint, or the copy of `start_from`."""
        return self.start.exists() or bool(self.checkpoints())

    def holds_runs(self) -> bool:
        return self.is_recorded() or self.weights.exists() or bool(self.seeds())

    def is_empty(self) -> bool:
        """Return whether the folder holds nothing but its lock file and any half-written files from a crash."""
        return not self.path.exists() or not set(self.path.iterdir()) - {self._lock, *self._leftovers()}

    def check_empty(self) -> None:
        if not self.is_empty():
            raise FileExistsError(f"{self.path} is not empty: choose another --out, or continue its run with --resume")

    def remove_if_empty(self) -> None:
        """Delete the folder if it is empty and no other job has locked it."""
        with suppress(OSError, InputError):
            if self.path.exists() and self.is_empty():
                with self.locked():
                    pass
                self._lock.unlink(missing_ok=True)
                self.path.rmdir()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other jobs. The operating system releases the lock if this process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is using {self.path}: wait for it to end, or choose another --out") from None
        try:
            yield
        finally:
            for leftover in self._leftovers():
                remove_if_free(leftover)
            lock.release()

    def read_config(self) -> dict[str, Any]:
        return dict(self._read_record()["config"])

    def write_config(self, config: dict[str, Any], begins: bool = False) -> None:
        """Write the config to run.json.

        The process that does the training passes `begins=True`, which also records the versions of its libraries.
        """
        record = self._read_record() if self.is_recorded() else {"versions": {}}
        versions = installed_versions()
        if begins and not record["versions"]:
            record["versions"] = versions
        elif begins and versions not in (record["versions"], *record.get("resumed_with", [])):
            record.setdefault("resumed_with", []).append(versions)
        self.outbox.put(self._record, json.dumps(record | {"format": FORMAT, "config": config}, indent=2) + "\n")

    def checkpoints(self) -> list[Path]:
        """Return the paths of the checkpoints that training wrote, oldest first. Renamed copies are ignored."""
        return sorted(self._checkpoints.glob("[0-9]" * 15 + ".safetensors"))

    def steps_taken(self) -> int:
        """Return the step of the newest checkpoint, or 0 if there is none."""
        return max((int(path.stem) for path in self.checkpoints()), default=0)

    def read_start(self) -> Weights | None:
        return Weights.read(self.start) if self.start.exists() else None

    def read_checkpoint(self) -> Weights | None:
        """Return the newest checkpoint, or None if the run has not written one yet."""
        files = self.checkpoints()
        if not files and self.weights.exists():
            raise FileNotFoundError(
                f"{self.path} has no checkpoint left, so it cannot resume. "
                f"To train its weights further, start a new run with start_from={self.path}"
            )
        try:
            return Weights.read(files[-1]) if files else None
        except InputError as error:
            advice = f". Move that file away to resume from the older {files[-2].name}" if len(files) > 1 else ""
            raise InputError(f"the checkpoint {error}{advice}") from None

    def write_checkpoint(self, checkpoint: Weights) -> None:
        self.outbox.try_again()
        self._checkpoints.mkdir(exist_ok=True)
        checkpoint.write(self._checkpoints / f"{checkpoint.about['decisions']:015}.safetensors", self.outbox.put)
        self._prune()

    def add_report(self, text: str, as_json: str) -> None:
        self._add_file("report.json", as_json.encode())
        self._add_file("report.txt", text.encode())

    def add_curves(self, image: bytes) -> None:
        """Save the PNG image that shows the learning curves of all the seeds."""
        self._add_file("learning-curves.png", image)

    def _add_file(self, name: str, content: bytes) -> None:
        """Write a report or a plot without overwriting an earlier version.

        A resumed run makes these files again. New content gets a numbered name, such as report-2.txt. Content that is
        already stored is not written twice.
        """
        names = numbered_names(self.path / name)
        path = next(path for path in names if not path.exists() or path.read_bytes() == content)
        if not path.exists():
            create_file(path, content)

    def pack(self) -> bytes:
        """Return the run's files as a zip archive, to be sent to another machine."""
        parcel = io.BytesIO()
        with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
            for path in filter(self._is_output, sorted(self.path.rglob("*"))):
                archive.write(path, path.relative_to(self.path))
        return parcel.getvalue()

    def unpack(self, parcel: bytes) -> None:
        """Update this folder from an archive that `pack` made."""
        self.outbox.try_again()
        with zipfile.ZipFile(io.BytesIO(parcel)) as archive:
            # Sorting puts the checkpoints first, so that the run can resume even if unpacking is interrupted.
            for name in sorted(filter(_OUTPUTS.fullmatch, archive.namelist())):
                (self.path / name).parent.mkdir(exist_ok=True)
                write = _grow_file if name.startswith("tensorboard/") else self.outbox.put
                write(self.path / name, archive.read(name))
        self._prune()

    def _is_output(self, path: Path) -> bool:
        return _OUTPUTS.fullmatch(path.relative_to(self.path).as_posix()) is not None

    def _leftovers(self) -> list[Path]:
        """Return the half-written temporary files that a crash of this package has left in the folder."""
        partials = (*self.path.glob("*.partial"), *self.path.glob("*/*.partial"))
        targets = {path: unfinished_target(path) for path in partials}
        return [path for path, target in targets.items() if target and (target == self.pool or self._is_output(target))]

    def _prune(self) -> None:
        checkpoints = self.checkpoints()
        for old in [*checkpoints[:-KEPT_CHECKPOINTS], self.start] if checkpoints else []:
            remove_if_free(old)

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self._record.read_text("utf-8-sig"))
            check_format(self._record, record["format"], FORMAT)
            return record | {name: {**record[name]} for name in ("config", "versions")}
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(
                f"{self._record} is damaged, so the run's config cannot be read: restore it from a backup"
            ) from None


@contextmanager
def locked(folders: Iterable[RunFolder]) -> Iterator[None]:
    with ExitStack() as locks:
        for folder in folders:
            locks.enter_context(folder.locked())
        yield


def read_weights(path: PathLike) -> Weights:
    """Read a weight file, such as a checkpoint. Given a run's folder, read its weights.safetensors."""
    run = RunFolder(path)
    if run.path.is_file():
        return Weights.read(run.path)
    if run.weights.exists():
        return Weights.read(run.weights)
    if run.checkpoints():
        raise FileNotFoundError(
            f"the run in {run.path} has not been validated yet, so it has no {run.weights.name}: "
            "resume it, or give the path of a file in its checkpoints folder"
        )
    if run.path.is_dir():
        raise FileNotFoundError(f"the folder {run.path} holds no run: it has no {run.weights.name}")
    raise FileNotFoundError(f"there is no run's folder or weight file at {run.path}")


def only_default_folder(name: str) -> RunFolder:
    """Return the folder to resume when the user names a recipe but no folder.

    That is whichever of runs/NAME, runs/NAME-2 and so on exists, or runs/NAME if none does. If several exist,
    `InputError` is raised, since only the user knows which was meant.
    """
    pattern = re.compile(rf"{re.escape(name)}(-([2-9]|[1-9]\d+))?")
    found = [path for path in Path("runs").glob("*") if pattern.fullmatch(path.name) and path.is_dir()]
    if len(found) > 1:
        listed = ", ".join(sorted(map(str, found), key=lambda text: (len(text), text)))
        raise InputError(f"several runs could be meant: {listed}. Choose the one to resume with --out (out=)")
    return RunFolder(found[0] if found else next(_default_names(name)))


@contextmanager
def new_default_folder(name: str) -> Iterator[RunFolder]:
    """Create and yield the first of runs/NAME, runs/NAME-2 and so on that does not exist.

    The folder is created at once, so that a run that starts at the same time gets another name. It is deleted if it is
    still empty when the block ends.
    """
    Path("runs").mkdir(exist_ok=True)
    path = claim(_default_names(name), Path.mkdir)
    try:
        yield RunFolder(path)
    finally:
        with suppress(OSError):
            os.removedirs(path)


def _default_names(name: str) -> Iterator[Path]:
    """Yield runs/NAME, runs/NAME-2, runs/NAME-3 and so on."""
    return (Path("runs", name + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))


def _grow_file(path: Path, content: bytes) -> None:
    """Append the part of `content` that the file does not have yet.

    TensorBoard keeps an event file open, so it would not notice if the file were replaced.
    """
    with naming_faults(path), path.open("ab") as file:
        file.write(content[file.tell() :])
