"""Exception types that separate bad input, which needs only a message, from bugs, which need a traceback."""


class InputError(ValueError):
    """An argument, file or request is invalid. This is a `ValueError` whose message says what is wrong."""


class BadOutputError(InputError):
    """A user's function returned an unusable value. The message names the function, so no traceback is needed."""


class MissingExtraError(ModuleNotFoundError):
    """An optional dependency is not installed. The message says how to install it."""


class blaming:
    """A context manager for calls to a user's code, which notes on any exception where the exception came from.

    The exception keeps its type and traceback, and gains the note "This came from {culprit}." This is a class because
    `contextlib.contextmanager` would let a StopIteration through.
    """

    def __init__(self, culprit: str) -> None:
        self._culprit = culprit

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, StopIteration | SystemExit):  # These would silently end a loop or the program.
            fault = RuntimeError(f"{self._culprit} raised {error!r}")
            self._blame(fault)
            raise fault from error
        if isinstance(error, Exception) and not isinstance(error, BadOutputError):
            self._blame(error)

    def _blame(self, error: Exception) -> None:
        error.add_note(f"This came from {self._culprit}.")
        vars(error)["is_the_users"] = True  # An attribute survives pickling between processes.


def is_the_users(error: object) -> bool:
    """Return whether the error was raised inside a `blaming` block, and so came from a user's code."""
    return getattr(error, "is_the_users", False)
