"""Writes reference.md, and the config tables of training.md, from the code: `python docs/make_reference.py`."""

import argparse
import ast
import dataclasses
import inspect
import json
import re
import textwrap
from itertools import pairwise
from pathlib import Path

import solitaire_agents
import solitaire_agents.toolkit
import solitaire_env
import solitaire_env.toolkit
from solitaire_agents.cli import make_parser
from solitaire_agents.training.learner import RunConfig
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.td.learner import TDConfig

PACKAGES = (solitaire_env, solitaire_agents, solitaire_env.toolkit, solitaire_agents.toolkit)
INTRODUCTION = """# Reference

This page lists every public name and command. `python docs/make_reference.py` generates it from the code.
[The glossary](glossary.md) defines the terms. `PathLike` means a string or a `pathlib.Path`.
"""
UNDOCUMENTED = "(undocumented)"
"""Stands in for a missing description, so that a test can find it."""


def definition(thing):
    """Return the syntax tree of a function or a class, which has its annotations as they were written."""
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def one_line(text):
    return " ".join(text.split())


def sections(docstring):
    """Split a Google-style docstring into its description, each argument's description, and the other sections."""
    description, *rest = re.split(r"(?m)^(Args|Returns|Yields|Raises):\n", inspect.cleandoc(docstring or UNDOCUMENTED))
    named = dict(zip(rest[::2], rest[1::2], strict=True))
    _, *arguments = re.split(r"(?m)^    \**(\w+): ", named.pop("Args", ""))
    return description.strip(), dict(zip(arguments[::2], arguments[1::2], strict=True)), named


def signature(function):
    """Return the signature without its annotations. A default that is a function is shown by its name."""
    given = inspect.signature(function).parameters.values()
    parameters = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def typed(name, annotation):
    """`Any` tells a reader nothing, so the description has to give that type."""
    written = ast.unparse(annotation).replace("'", "") if annotation else "Any"
    return name if written == "Any" else f"{name} (`{written}`)"


def function_lines(function, docstring=None):
    description, arguments, others = sections(docstring or function.__doc__)
    tree = definition(function)
    yield f"{description}\n"
    given = tree.args
    for argument in filter(None, [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]):
        if argument.arg not in ("self", "cls"):
            words = one_line(arguments.get(argument.arg, UNDOCUMENTED))
            yield f"- {typed(f'`{argument.arg}`', argument.annotation)}: {words}"
    if tree.returns and ast.unparse(tree.returns) != "None" and "Yields" not in others:
        yield f"\n{typed('**Returns**', tree.returns)}: {one_line(others.pop('Returns', UNDOCUMENTED))}"
    for heading, words in others.items():
        yield f"\n**{heading}**: {one_line(words)}"
    yield ""


def fields(kind):
    """Return each field's annotation and description. Python does not keep the string that follows a field."""
    found = {}
    for line, following in pairwise([*definition(kind).body, None]):
        if isinstance(line, ast.AnnAssign | ast.Assign):
            name = line.target.id if isinstance(line, ast.AnnAssign) else line.targets[0].id
            words = one_line(following.value.value) if isinstance(following, ast.Expr) else UNDOCUMENTED
            found[name] = getattr(line, "annotation", None), words
    return {name: facts for name, facts in found.items() if not name.startswith("_")}


def class_lines(name, kind):
    if "Args:" in kind.__doc__:
        yield from function_lines(kind.__init__, kind.__doc__)
    else:
        yield f"{inspect.cleandoc(kind.__doc__)}\n"
    attributes, methods = fields(kind), {}
    for member in (member for member in vars(kind) if not member.startswith("_") and member not in attributes):
        value = getattr(kind, member)
        if callable(value):
            methods[member] = value
        else:
            getter = getattr(value, "fget", None) or value.func
            attributes[member] = definition(getter).returns, one_line(value.__doc__ or UNDOCUMENTED)
    if attributes:
        yield "Attributes:\n"
        yield from (
            f"- {typed(f'`{field}`', annotation)}: {words}" for field, (annotation, words) in attributes.items()
        )
        yield ""
    for member, method in methods.items():
        yield f"#### `{name}.{member}{signature(method)}`\n"
        yield from function_lines(method)


def package_lines(package):
    names = {name: getattr(package, name) for name in package.__all__}
    constants = [name for name, value in names.items() if not getattr(value, "__module__", "").startswith("solitaire")]
    yield f"## {package.__name__}\n\n{inspect.cleandoc(package.__doc__)}\n"
    if constants:
        yield f"Constants and types: {', '.join(f'`{name}`' for name in constants)}.\n"
    for name, value in names.items():
        if name not in constants:
            yield f"### `{name}{'' if inspect.isclass(value) else signature(value)}`\n"
            yield from class_lines(name, value) if inspect.isclass(value) else function_lines(value)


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
            more, words = " ..." * (action.nargs in ("+", "*")), (action.help or UNDOCUMENTED) % vars(action)
            line = f"- `{usage}{more}`: {words}"
            if line in explained:
                repeated.append(f"`{(action.option_strings or [value])[0]}`")
            else:
                explained.add(line)
                yield line
        if repeated:
            yield f"- As for the commands above: {', '.join(repeated)}"
        yield ""


def reference():
    lines = [INTRODUCTION, *(line for package in PACKAGES for line in package_lines(package)), *command_lines()]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def config_table(config):
    """Return a Markdown table of the keys that this config class declares."""
    described = fields(config)
    lines = ["| Key | Default | Description |", "|---|---|---|"]
    for key in (key for key in dataclasses.fields(config) if key.name in described):
        default = key.default if key.default_factory is dataclasses.MISSING else key.default_factory()
        shown = "" if default is dataclasses.MISSING else f"`{json.dumps(default)}`"
        lines.append(f"| `{key.name}` | {shown} | {described[key.name][1]} |")
    return "\n".join(lines)


def with_config_tables(page):
    """Put each config class's table below the HTML comment that names the class."""
    for config in (RunConfig, PPOConfig, TDConfig):
        before, marker, after = page.partition(f"<!-- {config.__name__} -->\n")
        page = before + marker + f"\n{config_table(config)}\n" + re.sub(r"\A\n(\|.*\n)+", "", after)
    return page


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
    training = Path(__file__).with_name("training.md")
    training.write_text(with_config_tables(training.read_text("utf-8")), "utf-8")
