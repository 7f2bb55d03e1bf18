"""A benchmark's `out`. Until the entry is saved there, the seeds that have finished wait in a file beside it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from solitaire_agents.benchmarking.entry import Entry, SeedRun, check_alike
from solitaire_agents.benchmarking.reading import read_entry
from solitaire_agents.core.locks import held
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_new_files, create_file, remove_if_free, replace_file


class Output:
    def __init__(self, out: PathLike) -> None:
        self._out = Path(out).expanduser()
        self._unfinished = self._out.with_name(f"{self._out.name}.unfinished")
        self._lock = self._out.with_name(f".{self._out.name}.lock")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        check_new_files(self._out)
        with held(self._lock, f"another benchmark is writing {self._out}"):
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes it on release instead.
                    self._lock.unlink()

    def kept_runs(self, entry: Entry, deals: int, seeds: list[int], resume: bool) -> list[SeedRun]:
        """Those of an interrupted call. Only the user can know whether the entrant has changed since."""
        if not self._unfinished.exists():
            return []
        if not resume:
            raise FileExistsError(
                f"{self._unfinished} holds the seeds of an interrupted benchmark. If the entrant has not changed, "
                "go on with --resume (resume=True); to start afresh, remove that file"
            )
        kept = read_entry(self._unfinished)
        check_alike(entry, deals, kept, f"this benchmark cannot go on from the one in {self._unfinished}")
        if not set(kept.seeds) <= set(seeds):
            raise InputError(f"{self._unfinished} has the seeds {kept.seeds}: to go on from it, ask for those too")
        return kept._runs

    def keep(self, entry: Entry) -> None:
        with suppress(OSError):  # A full disk must not end the other seeds. It may have room again by the end.
            replace_file(self._unfinished, entry._text())

    def save(self, entry: Entry) -> None:
        try:
            create_file(self._out, entry._text())
        except OSError as error:
            error.finished = entry  # type: ignore[attr-defined]
            if self._unfinished.exists():
                error.add_note(f"Finished seeds are in {self._unfinished}: make room, and add --resume (resume=True).")
            raise
        remove_if_free(self._unfinished)
