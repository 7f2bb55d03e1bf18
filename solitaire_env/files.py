"""Reading users' text files, and writing files so that a crash never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

MAX_LINE = 2**16
MAX_FILE_BYTES = 2**36


def read_lines(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> Iterator[tuple[int, str]]:
    """Yield a UTF-8 file's lines, stripped, with their numbers."""
    if Path(path).stat().st_size > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    with Path(path).open(encoding="utf-8-sig") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise ValueError(f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters")
                yield number, line.strip()
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def check_format(what: object, found: Any, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise ValueError(f"{what} has no valid format number")
    if found > newest:
        raise ValueError(f"{what} has format {found}, newer than this version reads ({newest}): upgrade solitaire-env")


def check_new_files(*paths: PathLike | None) -> None:
    """Refuse, before any work, outputs that would overwrite a file or each other, or that cannot be written."""
    chosen = [Path(path) for path in paths if path is not None]
    if len({path.resolve() for path in chosen}) < len(chosen):
        raise ValueError("give each output a file of its own")
    for path in chosen:
        if path.exists():
            raise FileExistsError(f"{path} already exists: remove it or choose another name")
        if not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(f"cannot write {path}: its folder is read-only")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only when all is on the disk."""
    partial = Path(f"{path}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
