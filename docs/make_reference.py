"""Writes reference.md from the docstrings and the commands' help: `python docs/make_reference.py`."""

import argparse
import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

import solitaire_agents
import solitaire_agents.toolkit
import solitaire_env
import solitaire_env.toolkit
from solitaire_agents.cli import make_parser

PACKAGES = (solitaire_env, solitaire_agents, solitaire_env.toolkit, solitaire_agents.toolkit)
INTRODUCTION = (
    "# Reference\n\nEvery public name and command. `python docs/make_reference.py` makes this page from the code.\n"
)


def signature(function):
    """Without annotations, and with a function that is a default given by its name."""
    given = inspect.signature(function).parameters.values()
    parameters = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def field_notes(kind):
    """The string that follows a field is its note, though Python keeps it nowhere."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    notes = {}
    for line, following in pairwise([*body, None]):
        if isinstance(line, ast.AnnAssign | ast.Assign):
            name = line.target.id if isinstance(line, ast.AnnAssign) else line.targets[0].id
            notes[name] = following.value.value if isinstance(following, ast.Expr) else ""
    return notes


def members(kind):
    """Each public field, property and method, with what it says of itself."""
    notes = field_notes(kind)
    yield from ((name, note) for name, note in notes.items() if not name.startswith("_"))
    for name in vars(kind):
        if not name.startswith("_") and name not in notes:
            member = getattr(kind, name)
            yield name + (signature(member) if callable(member) else ""), member.__doc__


def prose(docstring):
    """Lines of the form `name: words` become a list."""
    return re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"- `\1`: ", re.sub(r"(?m)^ +", "  ", inspect.cleandoc(docstring)))


def package_lines(package):
    names = {name: getattr(package, name) for name in package.__all__}
    constants = [name for name, value in names.items() if not getattr(value, "__module__", "").startswith("solitaire")]
    yield f"## {package.__name__}\n\n{prose(package.__doc__)}\n"
    if constants:
        yield f"Constants and types: {', '.join(f'`{name}`' for name in constants)}.\n"
    for name, value in names.items():
        if name not in constants:
            yield f"### `{name}{'' if inspect.isclass(value) else signature(value)}`\n\n{prose(value.__doc__)}\n"
            for member, note in members(value) if inspect.isclass(value) else ():
                yield f"- `{member}`: {' '.join(note.split())}".removesuffix(": ")
            yield ""


def command_lines():
    yield "## Commands\n"
    (commands,) = (action for action in make_parser()._actions if isinstance(action, argparse._SubParsersAction))
    explained = set()
    for name, parser in commands.choices.items():
        repeated = []
        yield f"### `solitaire-rl {name}`\n\n{parser.description}\n"
        for action in parser._actions[1:]:
            value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
            usage = " ".join([*action.option_strings, *([value] if action.nargs != 0 else [])])
            more, words = " ..." * (action.nargs in ("+", "*")), (action.help or "") % vars(action)
            line = f"- `{usage}{more}`: {words}".removesuffix(": ")
            if line in explained:
                repeated.append(f"`{(action.option_strings or [value])[0]}`")
            else:
                explained.add(line)
                yield line
        if repeated:
            yield f"- As above: {', '.join(repeated)}"
        yield ""


def reference():
    lines = [INTRODUCTION, *(line for package in PACKAGES for line in package_lines(package)), *command_lines()]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
