"""Reads users' text files, and writes files atomically, so that a crash never leaves a half-written file."""

import itertools
import os
import re
import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from solitaire_env.core.errors import InputError, is_the_users

PathLike: TypeAlias = str | os.PathLike[str]

MAX_LINE = 2**16
MAX_FILE_BYTES = 2**36
PATIENCE = 5.0
"""How many seconds to keep retrying a rename.

Windows cannot rename or replace a file that is open, and virus scanners briefly open every new file.
"""


class NameTakenWarning(UserWarning):
    """An output was saved under a different name, because another program created or locked the requested file."""


def read_lines(path: PathLike, max_bytes: int = MAX_FILE_BYTES, strip: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line of a UTF-8 file, stripped of `strip` (by default, white space)."""
    with _reading(path, max_bytes) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path}, line {number}: the line is longer than the limit of {MAX_LINE:,} characters")
            yield number, line.strip(strip)


def read_text(path: PathLike, max_bytes: int) -> str:
    """Read a whole UTF-8 file, up to `max_bytes`.

    The read itself is limited too, because a pipe has no size to check.
    """
    with _reading(path, max_bytes) as file:
        text = file.read(max_bytes + 1)
    if len(text) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    return text


@contextmanager
def _reading(path: PathLike, max_bytes: int) -> Iterator[TextIO]:
    if (found := Path(path).expanduser()).stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    with found.open(encoding="utf-8-sig") as file:
        try:
            yield file
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def check_format(what: object, found: Any, newest: int) -> None:
    """Raise InputError unless `found` is a file format number from 1 to `newest`."""
    if type(found) is not int or found < 1:
        raise InputError(f"{what} has no valid format number: it is damaged, or was not written by solitaire-env")
    if found > newest:
        raise InputError(f"{what} has format {found}, newer than this version reads ({newest}): upgrade solitaire-env")


def check_new_files(*paths: PathLike | None) -> None:
    """Raise an error unless each output path is writable, does not exist yet, and differs from the other paths.

    Call this before any work starts. A path that is None is ignored.
    """
    chosen = [Path(path).expanduser() for path in paths if path is not None]
    if len({path.resolve() for path in chosen}) < len(chosen):
        raise InputError(
            f"two outputs have the same path ({', '.join(map(str, chosen))}): give each output a file of its own"
        )
    for path in chosen:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists: remove it or choose another name")
        if not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(f"cannot write {path}: its folder is read-only")


def creating(path: PathLike) -> AbstractContextManager[BinaryIO]:
    """Open a new output file for writing.

    The file appears only once it is complete, and never replaces another file.
    """
    return _writing(Path(path).expanduser(), is_new=True, patience=PATIENCE)


def create_file(path: PathLike, content: str | bytes) -> None:
    with creating(path) as file:
        file.write(_as_bytes(content))


def replace_file(path: PathLike, content: str | bytes, patience: float = PATIENCE) -> None:
    """Create or atomically overwrite a file that this package maintains, such as a run's weights."""
    with _writing(Path(path), is_new=False, patience=patience) as file:
        file.write(_as_bytes(content))


def unfinished_target(path: Path) -> Path | None:
    """If `path` is named like one of our temporary .partial files, return the path that it was meant to become."""
    match = re.fullmatch(r"(.+)\.\d+\.partial", path.name)
    return path.with_name(match[1]) if match else None


@contextmanager
def naming_faults(path: PathLike) -> Iterator[None]:
    """Add `path` to any OSError raised in the block. Some errors, such as a full disk, would otherwise name no file."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and not is_the_users(error):
            error.filename = str(path)
        raise


@contextmanager
def _writing(path: Path, is_new: bool, patience: float) -> Iterator[BinaryIO]:
    unfinished = path.with_name(f"{path.name}.{secrets.randbelow(10**9)}.partial")
    try:
        with naming_faults(path):
            with unfinished.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            target = claim(numbered_names(path), partial(Path.touch, exist_ok=False)) if is_new else path
            try:
                _move(unfinished, target, patience)
            except BaseException:
                # `target` is still only the empty placeholder that reserved the name.
                if is_new and unfinished.exists():
                    remove_if_free(target)
                raise
    finally:
        remove_if_free(unfinished)
    if target != path:
        warnings.warn(f"another program has taken {path}, so the result is in {target}", NameTakenWarning, stacklevel=2)


def _move(source: Path, target: Path, patience: float) -> Path:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return source.replace(target)
        time.sleep(0.05)
    return source.replace(target)


def remove_if_free(path: Path) -> None:
    """Delete a file, but do nothing if permission is denied, as on Windows while another program has it open."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def numbered_names(path: Path) -> Iterator[Path]:
    """Yield `path` and then numbered alternatives to it: p.json, p-2.json, p-3.json and so on."""
    return itertools.chain([path], (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2)))


def claim(names: Iterator[Path], create: Callable[[Path], None]) -> Path:
    """Create the first of the paths that does not exist, and return it. Two programs can never claim the same path."""
    while True:
        with suppress(FileExistsError):
            create(name := next(names))
            return name
