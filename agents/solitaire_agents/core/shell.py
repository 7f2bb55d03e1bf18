"""Commands that are printed for the user to paste."""

import re
import shlex
import sys


def pasteable(*words: object) -> str:
    quote = _for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes, which no file's name can hold there."""
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"'
