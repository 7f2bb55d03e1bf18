"""The `solitaire-rl` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

import solitaire_env
from solitaire_agents.cli import evaluate, play, train, watch

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("solitaire-rl", description="Train, evaluate, solve, play and watch solitaire.")
    parser.add_argument("--version", action="version", version=solitaire_env.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (train, evaluate, play, watch):
        module.add_commands(commands)
    args = parser.parse_args(arguments)

    sys.path.append("")  # So that `module:object` finds the user's files, as it would under `python`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has suit marks.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"solitaire-rl: warning: {message}", file=sys.stderr)
            args.run(args)
            sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        print(
            f"\nsolitaire-rl: stopped{''.join(f'; {advice}' for advice in interrupt.args)}", file=sys.stderr, flush=True
        )
        os._exit(INTERRUPTED)  # A normal exit would wait for the threads that are in compiled code.
    except BrokenPipeError:
        os._exit(1)  # The reader, such as `head`, has seen enough.
    except (ValueError, OSError, ImportError, MemoryError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"solitaire-rl: error: {cause}", file=sys.stderr)
        sys.exit(1)
