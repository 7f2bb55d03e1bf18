"""Arguments that several commands share."""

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
from solitaire_agents.core.parts import import_part, is_reference, looking_in
from solitaire_env.core import pysol
from solitaire_env.core.checks import as_whole, import_named, offer
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import read_text
from solitaire_env.core.registry import SHORT_NAMES, find_ruleset
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.notation import MAX_TEXT, check_stated
from solitaire_env.starts import read_deal


class Parser(argparse.ArgumentParser):
    """The parser of the program, and of each of its commands."""

    def format_help(self) -> str:
        return super().format_help() + closing_help(self.prog.split()[-1])

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        """Reject unknown arguments here. Argparse would leave them to the program's parser, and show its usage."""
        parsed, unknown = super().parse_known_args(*args, **kwargs)
        if unknown:
            known = [name for action in self._actions for name in action.option_strings or [str(action.metavar)]]
            self.error(explain_unknown(unknown, known))
        return parsed, unknown

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        """Argparse has no public way to word this refusal."""
        if action.choices is not None and value not in action.choices:
            raise argparse.ArgumentError(action, f"invalid choice {value!r}: {offer(value, action.choices)}")


def count(text: str) -> int:
    """For a count, which may be written as 1e6."""
    return int(str(as_whole(float(text)))) if "e" in text.lower() else int(text)


def add_command(commands: Any, name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(run=run)
    modules = "import this first, for a run or a saved game that has parts of your own; it may be repeated"
    parser.add_argument("--module", action="append", default=[], metavar="NAME", help=modules)
    return parser


def run_command(args: argparse.Namespace) -> None:
    with looking_in([import_named(module) for module in args.module]):
        args.run(args)


def add_list(parser: Any, flag: str, metavar: str, help: str, **more: Any) -> None:
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help, **more)


def add_rules(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--rules", "KEY=VALUE", "rule options, such as corner_runs=true refill=auto")


def add_game(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help=f"{', '.join(SHORT_NAMES)} or module:EnvId")
    add_rules(parser)


def add_observation(parser: argparse.ArgumentParser) -> None:
    words = "what your function or model is shown: a name, or module:function"
    parser.add_argument("--observation", metavar="NAME", help=words)


def chosen_observation(args: argparse.Namespace) -> Any:
    return import_part(args.observation) if is_reference(args.observation) else args.observation


def chosen_agent(args: argparse.Namespace, ruleset: Ruleset) -> Agent | None:
    """That of --agent, if it is given."""
    observation = chosen_observation(args)
    agents = [as_agent(args.agent, ruleset, Adapting(observation))] if args.agent else []
    check_observation_is_used(observation, agents)
    return next(iter(agents), None)


def add_cluster(parser: Any) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on the Dask scheduler at this address")


def deal_name(text: str) -> int | str:
    """For --deal, which takes a number or pysol:N."""
    return text if pysol.PREFIX.match(text) else int(text)


def read_deal_argument(args: argparse.Namespace, deal: int | str) -> int | bytes:
    ruleset = chosen_ruleset(args)
    if isinstance(deal, str):
        check_stated(ruleset, read_pairs(args.rules), deal)
    return read_deal(ruleset, deal)


def read_position_file(name: str) -> str:
    """Its text. - is standard input."""
    if name != "-":
        return read_text(name, MAX_TEXT)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")
    return sys.stdin.read(MAX_TEXT + 1)


def chosen_ruleset(args: argparse.Namespace) -> Ruleset:
    return find_ruleset(args.game, read_pairs(args.rules))


def read_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE, or TABLE.KEY=VALUE. Values are written as in TOML, but text needs no quotes."""
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"write {pair!r} as KEY=VALUE")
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
