"""Defines and reads the command-line arguments that several subcommands share."""

import argparse
import io
import sys
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

from solitaire_agents.catalogue import Adapting, as_agent, check_observation_is_used
from solitaire_agents.cli.examples import closing_help
from solitaire_agents.cli.unknown_flags import explain_unknown
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.components import findable_reference, import_component, looking_in
from solitaire_env.core import pysol
from solitaire_env.core.checks import as_whole, import_named, offer
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import read_text
from solitaire_env.core.registry import SHORT_NAMES, find_ruleset
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.notation import MAX_TEXT, check_stated
from solitaire_env.starts import read_deal


class Parser(argparse.ArgumentParser):
    """The argument parser of the program and of each subcommand. It adds examples and more helpful errors."""

    def format_help(self) -> str:
        return super().format_help() + closing_help(self.prog.split()[-1])

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        """Reject unknown arguments with this subcommand's usage. Argparse would show the top-level usage instead."""
        parsed, unknown = super().parse_known_args(*args, **kwargs)
        if unknown:
            known = [name for action in self._actions for name in action.option_strings or [str(action.metavar)]]
            self.error(explain_unknown(unknown, known))
        return parsed, unknown

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        """Suggest the nearest valid choice for a wrong value. Argparse has no public hook for this message."""
        if action.choices is not None and value not in action.choices:
            raise argparse.ArgumentError(action, f"invalid choice {value!r}: {offer(value, action.choices)}")


def count(text: str) -> int:
    """Parse a whole number, which may be written with an exponent, such as 1e6."""
    return int(str(as_whole(float(text)))) if "e" in text.lower() else int(text)


def add_command(commands: Any, name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
    """Add a subcommand and return its parser.

    The docstring of `run` becomes the subcommand's description. The subcommand also needs an entry in `EXAMPLES`, in
    cli/examples.py.
    """
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(run=run)
    modules = (
        "import this Python module first. Use it when a run or a saved game needs your own code, such as a custom "
        "network or game. May be repeated."
    )
    parser.add_argument("--module", action="append", default=[], metavar="NAME", help=modules)
    return parser


def run_command(args: argparse.Namespace) -> None:
    """Import the modules that --module names, and run the chosen subcommand."""
    with looking_in([import_named(module) for module in args.module]):
        args.run(args)


def add_list(parser: Any, flag: str, metavar: str, help: str, **more: Any) -> None:
    """Add a flag that takes one or more values, and that may be repeated."""
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help, **more)


def add_rules(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--rules", "KEY=VALUE", "set the game's rule options, such as corner_runs=true refill=auto")


def add_game(parser: argparse.ArgumentParser) -> None:
    games = f"the game: {', '.join(SHORT_NAMES)}, or module:EnvId for a game of your own"
    parser.add_argument("game", metavar="GAME", help=games)
    add_rules(parser)


def add_observation(parser: argparse.ArgumentParser) -> None:
    words = "the observation that your own policy function or model receives: a name such as cards, or module:function"
    parser.add_argument("--observation", metavar="NAME", help=words)


def chosen_observation(args: argparse.Namespace) -> Any:
    """Return the value of --observation: an observation's name, the imported function, or None."""
    reference = findable_reference(args.observation)
    return import_component(reference) if reference else args.observation


def chosen_agent(args: argparse.Namespace, ruleset: Ruleset) -> Agent | None:
    """Return the agent that --agent names, or None if the flag was not given."""
    observation = chosen_observation(args)
    agents = [as_agent(args.agent, ruleset, Adapting(observation))] if args.agent else []
    check_observation_is_used(observation, agents)
    return next(iter(agents), None)


def add_cluster(parser: Any) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on the Dask cluster whose scheduler has this address")


def deal_name(text: str) -> int | str:
    """Parse the value of --deal, which is a deal number or pysol:N."""
    return text if pysol.PREFIX.match(text) else int(text)


def read_deal_argument(args: argparse.Namespace, deal: int | str) -> int | bytes:
    """Return the deal that --deal names, as a deal number or as the cards of a PySol deal."""
    ruleset = chosen_ruleset(args)
    if isinstance(deal, str):
        check_stated(ruleset, read_pairs(args.rules), deal)
    return read_deal(ruleset, deal)


def read_position_file(name: str) -> str:
    """Return the text of a position file. The name "-" means standard input."""
    if name != "-":
        return read_text(name, MAX_TEXT)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")
    return sys.stdin.read(MAX_TEXT + 1)


def chosen_ruleset(args: argparse.Namespace) -> Ruleset:
    return find_ruleset(args.game, read_pairs(args.rules))


def read_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse KEY=VALUE arguments into a dict. OUTER.KEY=VALUE sets one key of the nested dict OUTER.

    Values are written as in TOML, except that strings need no quotes.
    """
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"a setting needs a value: write {pair!r} as KEY=VALUE")
        table, dot, name = key.partition(".")
        if dot and isinstance(values.setdefault(table, {}), dict):
            values[table][name] = _read_value(text)
        else:
            values[key] = _read_value(text)
    return values


def _read_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower() if text.isalpha() else text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
