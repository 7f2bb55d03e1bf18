"""Writes a run's files, or keeps them for later. On Windows, a file that a viewer holds open cannot be written."""

import warnings
from contextlib import suppress
from pathlib import Path

from solitaire_env.core.files import create_file, replace_file

PATIENCE = 0.5
"""In seconds: enough for most virus scanners. A run must not stand still for a viewer."""


class Outbox:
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
