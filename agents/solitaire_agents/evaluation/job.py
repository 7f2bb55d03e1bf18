"""The work that `evaluate` and `solve` share: running a function over chunks of the deals, and writing output files."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeVar

import numpy as np

import solitaire_env
from solitaire_agents.core.console import progress_bar
from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.parallel.cluster import Cluster
from solitaire_agents.parallel.workers import Threads, map_chunks, open_workers
from solitaire_env.core.checks import whole_number
from solitaire_env.core.files import PathLike, check_new_files, creating
from solitaire_env.core.ruleset import Ruleset, describe_rules
from solitaire_env.notation import notation_of

FORMAT = 1
MAX_CHUNK_SIZE = 2**16
R = TypeVar("R")
Work = Callable[[Deals], tuple[np.ndarray, str]]
"""A function that takes a chunk of deals, and returns one result for each deal and the text of the saved games."""


@dataclass
class Job:
    """One call of `evaluate` or `solve` in progress, with its deals, its workers and its open output file."""

    deals: Deals
    workers: Threads | Cluster
    games_file: BinaryIO | None
    chunk_size: int | None
    progress: bool
    result: Any = None
    """The finished report. If the saved games then cannot be written, the `OSError` carries it as `finished`."""

    def run(self, name: str, function: Work, results: np.ndarray, chunk_size: int, thread_safe: bool = True) -> float:
        """Run `function` on every chunk, store each deal's result in `results`, and return the total CPU seconds."""
        size = self.chunk_size or whole_number(f"{name}'s chunk_size", chunk_size, 1, sys.maxsize)
        done = 0
        all_seconds = 0.0
        chunks = map_chunks(self.workers, partial(_timed, function), self.deals.chunks(size), thread_safe)
        with progress_bar(name, len(self.deals), "deals", self.progress, leave=False) as bar:
            for places, (result, games), seconds in chunks:
                if self.games_file:
                    self.games_file.write(games.encode())
                results[places.start : places.stop] = result
                bar.update(len(places))
                done += len(places)
                all_seconds += seconds
        if done != len(self.deals):
            raise RuntimeError(f"{name} finished only {done:,} of {len(self.deals):,} deals")
        return all_seconds


@contextmanager
def open_job(
    ruleset: Ruleset,
    deals: Deals,
    save_games: PathLike | None,
    threads: int | None,
    cluster: str | None,
    chunk_size: int | None,
    progress: bool,
) -> Iterator[Job]:
    """Check the options before any work starts, then open the workers and the file for saved games."""
    if chunk_size is not None:
        whole_number("chunk_size", chunk_size, 1, MAX_CHUNK_SIZE)
    check_new_files(save_games)
    if save_games is not None and "positions" in deals.about:
        notation_of(ruleset)  # Raises if the game has no text form, which saving a position needs.
    with open_workers(threads, cluster) as workers:
        job = Job(deals, workers, None, chunk_size, progress)
        try:
            with nullcontext() if save_games is None else creating(save_games) as job.games_file:
                yield job
        except OSError as error:
            error.finished = job.result  # type: ignore[attr-defined]
            raise


def _timed(function: Callable[[Deals], R], chunk: Deals) -> tuple[range, R, float]:
    started = time.thread_time()
    result = function(chunk)
    return chunk.places, result, time.thread_time() - started


def heading(ruleset: Ruleset, deals: Deals) -> str:
    return f"{ruleset.env_id} {describe_rules(ruleset.options)}".strip() + f", {deals}"


def json_heading(ruleset: Ruleset, deals: Deals) -> dict[str, Any]:
    package = {"format": FORMAT, "version": solitaire_env.__version__}
    return package | {"env": ruleset.env_id, "rules": ruleset.options, "deals": deals.about}


def as_json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"
