"""Lets Ctrl-C and SIGTERM stop training between two updates, so that no progress and no output is lost."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

IsStopping = Callable[[], bool]
"""A function that returns whether a stop has been requested."""

REPEAT_SECONDS = 0.5
"""A second signal within this many seconds of the first is ignored, since launchers such as `timeout` send two."""
_NOTICE = b"\nStopping after the current update. To stop at once, press Ctrl-C again.\n"


@contextmanager
def deferred_stop() -> Iterator[IsStopping]:
    """Postpone the effect of Ctrl-C or SIGTERM until the block ends. A second signal takes effect at once.

    The block should call the yielded function often, and finish when it returns True. `KeyboardInterrupt` is then
    raised, or `SystemExit` if the signal would have killed the process. A signal that the program ignores or handles
    itself is left alone. Outside the main thread, where Python delivers no signals, nothing is postponed.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    replaced = {number: old for number, old in handlers.items() if old in (signal.SIG_DFL, signal.default_int_handler)}
    received: signal.Signals | None = None
    received_at = 0.0

    def restore_handlers() -> None:
        for number, old in replaced.items():
            if signal.getsignal(number) is on_signal:  # A callback may have installed a handler meanwhile.
                signal.signal(number, old)

    def on_signal(number: int, _: object) -> None:
        nonlocal received, received_at
        if received is None:
            received, received_at = signal.Signals(number), time.monotonic()
            with suppress(OSError):
                os.write(2, _NOTICE)  # `print` fails in a handler that has interrupted another `print`.
        elif time.monotonic() - received_at > REPEAT_SECONDS:
            restore_handlers()
            signal.raise_signal(number)

    for number in replaced:
        signal.signal(number, on_signal)
    try:
        yield lambda: received is not None
    finally:
        restore_handlers()
    if received is not None:
        raise SystemExit(128 + received) if replaced[received] == signal.SIG_DFL else KeyboardInterrupt


class WorkerStop:
    """Stops the job in a seed's process, by raising `KeyboardInterrupt` in the main thread.

    Only the first request counts, because a scheduler such as Slurm signals the seed's process as well as its parent,
    which passes the request on. After a second signal, the parent kills the process.
    """

    def __init__(self) -> None:
        self._is_requested = False
        self._may_interrupt = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Let a stop request interrupt the code in the `with` block. A request that arrives afterwards is ignored."""
        signal.signal(signal.SIGTERM, self._on_signal)
        self._may_interrupt = True
        try:
            yield
        finally:
            self._may_interrupt = False

    @contextmanager
    def deferred(self) -> Iterator[IsStopping]:
        """Postpone the interruption until the block ends, as `deferred_stop` does in the parent."""
        self._may_interrupt = False
        try:
            yield lambda: self._is_requested
        finally:
            self._may_interrupt = True
        if self._is_requested:
            raise KeyboardInterrupt

    @staticmethod
    def request() -> None:
        """Ask the job in the main thread to stop. Call this from another thread."""
        if sys.platform == "win32":
            _thread.interrupt_main(signal.SIGTERM)
        else:  # A real signal also wakes a main thread that is sleeping.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    def _on_signal(self, *_: object) -> None:
        is_first = not self._is_requested
        self._is_requested = True
        if is_first and self._may_interrupt:
            raise KeyboardInterrupt
