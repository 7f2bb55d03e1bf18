"""A run's folder. No other module knows which files it has."""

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
"""In seconds: enough for most virus scanners. A run must not stand still for a viewer."""
FORMAT = 2
KEPT_CHECKPOINTS = 2
_OUTPUTS = re.compile(
    r"run\.json|metrics\.csv|weights\.(json|safetensors)|start\.safetensors|learning-curve\.png"
    r"|checkpoints/\d{15}\.safetensors|tensorboard/events\.out\.tfevents\.[^/\\]+"
)
"""The files that travel to a cluster and back."""


class Outbox:
    """Writes files, or keeps them for later. On Windows, a file that a viewer holds open cannot be written."""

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
        """What is still held gets its new content beside it, with a warning."""
        self.try_again()
        while self.waiting:
            create_file(*self.waiting.popitem())


class NoRunError(FileNotFoundError, InputError):
    """Callers catch it as either."""


class RunFolder:
    """It may not exist yet, or may hold a folder for each seed in place of a run of its own."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.weights = self.path / "weights.safetensors"
        self.metrics = self.path / "metrics.csv"
        self.tensorboard = self.path / "tensorboard"
        self.curve = self.path / "learning-curve.png"
        self.start = self.path / "start.safetensors"
        """A copy of the weights of `start_from`, until there is a checkpoint."""
        self.pool = self.path / "train-deals.safetensors"
        """The decks of a `train_deals` file."""
        self.entry = self.path / "entry.json"
        """A benchmark's result for this seed, until all its seeds have finished."""
        self.outbox = Outbox()
        self._record = self.path / "run.json"
        self._checkpoints = self.path / "checkpoints"
        self._lock = self.path / ".lock"

    @property
    def name(self) -> str:
        """The folder's name, even if its path is "." or ends in ".."."""
        return Path(os.path.abspath(self.path)).name  # noqa: PTH100 (`resolve` would follow a link to another name.)

    def seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> dict[int, "RunFolder"]:
        """Those that it holds, from the lowest."""
        found = (re.fullmatch(r"seed-(0|[1-9]\d*)", path.name) for path in self.path.glob("seed-*") if path.is_dir())
        numbers = [] if self.weights.exists() else sorted(int(match[1]) for match in found if match)
        return {seed: self.seed(seed) for seed in numbers}

    def is_recorded(self) -> bool:
        return self._record.exists()

    def first_run(self) -> "RunFolder | None":
        """Itself, or the first of its seeds, if any has begun."""
        return next((run for run in (self, *self.seeds().values()) if run.is_recorded()), None)

    def has_weights(self) -> bool:
        """To go on from."""
        return self.start.exists() or bool(self.checkpoints())

    def holds_runs(self) -> bool:
        return self.is_recorded() or self.weights.exists() or bool(self.seeds())

    def is_empty(self) -> bool:
        return not self.path.exists() or not set(self.path.iterdir()) - {self._lock, *self._leftovers()}

    def check_empty(self) -> None:
        if not self.is_empty():
            raise FileExistsError(f"{self.path} is not empty: choose another --out, or go on with --resume")

    def remove_if_empty(self) -> None:
        """Unless another job is using it."""
        with suppress(OSError, InputError):
            if self.path.exists() and self.is_empty():
                with self.locked():
                    pass
                self._lock.unlink(missing_ok=True)
                self.path.rmdir()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other jobs out. The system lets go of the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is using {self.path}") from None
        try:
            yield
        finally:
            for leftover in self._leftovers():
                remove_if_free(leftover)
            lock.release()

    def read_config(self) -> dict[str, Any]:
        return dict(self._read_record()["config"])

    def write_config(self, config: dict[str, Any], begins: bool = False) -> None:
        """The process that `begins` to train adds its libraries' versions."""
        record = self._read_record() if self.is_recorded() else {"versions": {}}
        versions = installed_versions()
        if begins and not record["versions"]:
            record["versions"] = versions
        elif begins and versions not in (record["versions"], *record.get("resumed_with", [])):
            record.setdefault("resumed_with", []).append(versions)
        self.outbox.put(self._record, json.dumps(record | {"format": FORMAT, "config": config}, indent=2) + "\n")

    def checkpoints(self) -> list[Path]:
        """Those that the run wrote, the newest last."""
        return sorted(self._checkpoints.glob("[0-9]" * 15 + ".safetensors"))

    def steps_taken(self) -> int:
        """Return the step of the newest checkpoint, or 0 if there is none."""
        return max((int(path.stem) for path in self.checkpoints()), default=0)

    def read_start(self) -> Weights | None:
        return Weights.read(self.start) if self.start.exists() else None

    def read_checkpoint(self) -> Weights | None:
        files = self.checkpoints()
        if not files and self.weights.exists():
            raise FileNotFoundError(f"{self.path} has no checkpoint left: begin a new run with start_from")
        try:
            return Weights.read(files[-1]) if files else None
        except InputError as error:
            advice = f"; it is left as it is. Move it away to go on from {files[-2].name}" if len(files) > 1 else ""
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
        """Those of all its seeds."""
        self._add_file("learning-curves.png", image)

    def _add_file(self, name: str, content: bytes) -> None:
        """A run that goes on makes its reports again. Each goes beside the earlier ones, unless it is one of them."""
        names = numbered_names(self.path / name)
        path = next(path for path in names if not path.exists() or path.read_bytes() == content)
        if not path.exists():
            create_file(path, content)

    def pack(self) -> bytes:
        """To be sent to another machine."""
        parcel = io.BytesIO()
        with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
            for path in filter(self._is_output, sorted(self.path.rglob("*"))):
                archive.write(path, path.relative_to(self.path))
        return parcel.getvalue()

    def unpack(self, parcel: bytes) -> None:
        self.outbox.try_again()
        with zipfile.ZipFile(io.BytesIO(parcel)) as archive:
            # The checkpoints come first, so that a folder that is cut short can still be resumed.
            for name in sorted(filter(_OUTPUTS.fullmatch, archive.namelist())):
                (self.path / name).parent.mkdir(exist_ok=True)
                write = _grow_file if name.startswith("tensorboard/") else self.outbox.put
                write(self.path / name, archive.read(name))
        self._prune()

    def _is_output(self, path: Path) -> bool:
        return _OUTPUTS.fullmatch(path.relative_to(self.path).as_posix()) is not None

    def _leftovers(self) -> list[Path]:
        """Our half-written files, which a crash leaves."""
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
            raise InputError(f"{self._record} is damaged") from None


@contextmanager
def locked(folders: Iterable[RunFolder]) -> Iterator[None]:
    with ExitStack() as locks:
        for folder in folders:
            locks.enter_context(folder.locked())
        yield


def read_weights(path: PathLike) -> Weights:
    """Read a weight file, such as a checkpoint, or the best weights in a run's folder."""
    run = RunFolder(path)
    if run.path.is_file():
        return Weights.read(run.path)
    if run.weights.exists():
        return Weights.read(run.weights)
    if run.checkpoints():
        raise FileNotFoundError(f"the run in {run.path} has not been validated yet: resume it, or give a checkpoint")
    if run.path.is_dir():
        raise FileNotFoundError(f"the folder {run.path} holds no run: it has no {run.weights.name}")
    raise FileNotFoundError(f"there is no run's folder or weight file at {run.path}")


def only_default_folder(name: str) -> RunFolder:
    """Return the one default folder of this name that exists, or runs/NAME if none does. Several raise `InputError`."""
    pattern = re.compile(rf"{re.escape(name)}(-([2-9]|[1-9]\d+))?")
    found = [path for path in Path("runs").glob("*") if pattern.fullmatch(path.name) and path.is_dir()]
    if len(found) > 1:
        listed = ", ".join(sorted(map(str, found), key=lambda text: (len(text), text)))
        raise InputError(f"several runs could be meant: {listed}. Choose the one to resume with --out (out=)")
    return RunFolder(found[0] if found else next(_default_names(name)))


@contextmanager
def new_default_folder(name: str) -> Iterator[RunFolder]:
    """It is made at once, since another run may start beside this one, and removed if it is left empty."""
    Path("runs").mkdir(exist_ok=True)
    path = claim(_default_names(name), Path.mkdir)
    try:
        yield RunFolder(path)
    finally:
        with suppress(OSError):
            os.removedirs(path)


def _default_names(name: str) -> Iterator[Path]:
    """runs/NAME, runs/NAME-2 and so on."""
    return (Path("runs", name + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))


def _grow_file(path: Path, content: bytes) -> None:
    """Add what is new. TensorBoard holds an event file open, so it would never see one that took its place."""
    with naming_faults(path), path.open("ab") as file:
        file.write(content[file.tell() :])
