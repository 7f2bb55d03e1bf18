"""The entry point of the `solitaire-rl` command: parses the command line, runs a subcommand and reports errors."""

import argparse
import os
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress

import solitaire_env
from solitaire_agents.cli import advise, benchmark, evaluate, play, train, watch
from solitaire_agents.cli.arguments import Parser, run_command
from solitaire_agents.cli.examples import PROGRAM
from solitaire_agents.cli.terminal import spell_out_suits, stopping_on_sigterm
from solitaire_agents.core.extras import WAIT_POLICY
from solitaire_env.core.errors import InputError, MissingExtraError, is_the_users
from solitaire_env.core.files import NameTakenWarning

INTERRUPTED = 130
THREAD_PATIENCE = 2
"""The seconds for which an interrupted command waits for its threads."""
_EXPECTED_ERRORS = (InputError, MissingExtraError, OSError, MemoryError)


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(PROGRAM, description="Train and evaluate reinforcement learning agents for solitaire games.")
    parser.add_argument("--version", action="version", version=solitaire_env.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in (train, evaluate, benchmark, advise, play, watch):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, which is `sys.argv` unless `arguments` is given.

    Rejected input and file errors print a short message and exit with status 1. An exception from the user's own code,
    or from a bug in this package, keeps its traceback. Ctrl-C and SIGTERM exit with status 130.
    """
    args = make_parser().parse_args(arguments)
    os.environ.setdefault(WAIT_POLICY, "PASSIVE")  # Set this before any --module can import torch.
    spell_out_suits()
    try:
        _run(args)
    except KeyboardInterrupt as interrupt:
        _say(" ".join(["stopped.", *getattr(interrupt, "__notes__", ())]), start="\n")
        if args.command not in ("train", "benchmark"):  # These two always exit normally, to flush open files.
            _exit_if_threads_are_stuck()
        sys.exit(INTERRUPTED)
    except _EXPECTED_ERRORS as error:
        if is_the_users(error):
            raise
        if isinstance(error, BrokenPipeError):
            os._exit(1)  # The program that reads our output, such as `head`, has closed the pipe.
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        _say(" ".join([f"error: {cause}", *getattr(error, "__notes__", ())]))
        sys.exit(1)


def _exit_if_threads_are_stuck() -> None:
    """End the process at once if other threads are still running after `THREAD_PATIENCE` seconds.

    A normal exit waits for every thread, and a solver's thread may stay in compiled code for hours.
    """
    threads = [thread for thread in threading.enumerate() if not thread.daemon and thread != threading.current_thread()]
    deadline = time.monotonic() + THREAD_PATIENCE
    with suppress(KeyboardInterrupt):
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
    if any(thread.is_alive() for thread in threads):
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(INTERRUPTED)


def _run(args: argparse.Namespace) -> None:
    """Run the subcommand, and print each warning as one line."""
    warned: set[type[Warning]] = set()

    def show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        warned.add(category)
        _say(f"warning: {message}")

    with warnings.catch_warnings(), stopping_on_sigterm():
        warnings.simplefilter("always", NameTakenWarning)
        warnings.showwarning = show_warning
        run_command(args)
        sys.stdout.flush()
    if NameTakenWarning in warned:
        sys.exit(1)  # An output had to take another name, so a script must not read the file that it asked for.


def _say(message: str, start: str = "") -> None:
    print(f"{start}{PROGRAM}: {message}", file=sys.stderr)
