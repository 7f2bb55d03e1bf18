"""Tells our refusals, which need one line, from faults in code, which need their traceback."""


class InputError(ValueError):
    """A request was refused, and the message says why."""


class BadOutputError(InputError):
    """A user's function returned something unusable. The message names the function, so it needs no traceback."""


class MissingExtraError(ModuleNotFoundError):
    """An optional library is not installed, and the message says how to get it."""


class blaming:
    """Surrounds the user's code. What that raises keeps its class and traceback, and gets a note that names `part`.

    It is a class, because contextlib's decorator would let a StopIteration through.
    """

    def __init__(self, part: str) -> None:
        self._part = part

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, StopIteration | SystemExit):  # These would end a loop, or the program, as if all was well.
            fault = RuntimeError(f"{self._part} raised {error!r}")
            self._blame(fault)
            raise fault from error
        if isinstance(error, Exception) and not isinstance(error, BadOutputError):
            self._blame(error)

    def _blame(self, error: Exception) -> None:
        error.add_note(f"This came from {self._part}.")
        vars(error)["is_the_users"] = True  # An attribute survives the way back from another process.


def is_the_users(error: object) -> bool:
    """Whether the error came out of a `blaming` block."""
    return getattr(error, "is_the_users", False)
