"""The help texts, and the errors for flags that a command does not have."""

import re

import pytest

from solitaire_agents.cli import make_parser

COMMANDS = re.findall(r"^    (\w+)\s", make_parser().format_help(), re.MULTILINE)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_help_lists_the_games_and_ends_with_examples_that_parse(cli, command):
    text, _, examples = cli(f"{command} --help").out.partition("\nexamples:\n")
    assert "games: eagle-wing, windmill, klondike" in text
    lines = re.findall(r"^  solitaire-rl (.*)", examples, re.MULTILINE)
    commands = {make_parser().parse_args(line.split()).command for line in lines}
    assert commands == {command} if command else len(commands) > 1


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("train --env Solitaire/Windmill-v0 --algo ppo", "Instead of --env and --algo, give a RECIPE"),
        ("train --config mine.toml", "Instead of --config, give a RECIPE"),
        ("train windmill-quick -n 1000", "Instead of -n, use --total-steps"),
        ("train windmill-quick --total_timesteps=1000", "use --total-steps"),
        ("train windmill-quick --learning-rate 0.1", "use --set learning_rate=VALUE"),
        ("evaluate --env windmill -n 5", "Instead of -n, use --deals"),
        ("evaluate windmill --agent greedy", "use --agents"),
        ("play windmill extra", "unrecognized arguments: extra"),
    ],
)
def test_an_unknown_flag_gets_the_commands_usage_and_our_spelling(cli, line, advice):
    done = cli(line)
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith(f"usage: solitaire-rl {line.split()[0]} ")
    assert advice in done.err
