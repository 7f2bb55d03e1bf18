"""The `train` command."""

import argparse
import inspect
from pathlib import Path
from typing import Any

from solitaire_agents.cli.arguments import add_cluster, add_command, add_list, add_rules, count, read_pairs
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.training.recipe_files import list_recipes
from solitaire_agents.training.train import train
from solitaire_env.core.errors import InputError


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", run_train)
    recipe = (
        "one of ours, such as windmill-sparse-quick, a TOML file or a run's folder; a game's name lists its recipes"
    )
    parser.add_argument("config", nargs="?", metavar="RECIPE", help=recipe)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one under runs/)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="in place of the config's")
    add_list(seeds, "--seeds", "N", "train one run for each, side by side, in DIR/seed-N", type=int)
    parser.add_argument("--total-steps", type=count, metavar="N", help="in place of the config's")
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    add_list(parser, "--set", "KEY=VALUE", "override the config, such as start_from=ppo or network_kwargs.width=64")
    add_rules(parser)
    add_cluster(parser)


def run_train(args: argparse.Namespace) -> None:
    """Train an agent by a recipe, and evaluate it on test deals."""
    if _asks_only_for_a_game(args) and (listed := list_recipes(args.config)):
        print(f"Recipes for {args.config}. To train one, give its name instead of the game's:\n{listed}")
        return
    flags = {"seed": args.seed, "total_steps": args.total_steps}
    overrides = read_pairs(args.set) | {key: value for key, value in flags.items() if value is not None}
    if args.rules and isinstance(overrides.setdefault("rules", {}), dict):  # The config refuses any other.
        overrides["rules"] |= read_pairs(args.rules)
    reserved = overrides.keys() & inspect.signature(train).parameters.keys()
    if reserved:
        raise InputError(f"{min(reserved)} is not a config key")
    how = {"resume": args.resume, "seeds": args.seeds or None, "cluster": args.cluster, "progress": True}
    trained = train(args.config, args.out, **how, **overrides)
    report = (trained[0] if isinstance(trained, list) else trained).report
    if report:
        print(report)


def _asks_only_for_a_game(args: argparse.Namespace) -> bool:
    """With any flag, the user expects training, so a game's name must be an error that a script can detect."""
    has_lists = args.seeds or args.set or args.rules or args.module
    has_values = any(value is not None for value in (args.out, args.seed, args.total_steps, args.cluster))
    if args.config is None or has_lists or has_values or args.resume:
        return False
    return not (Path(args.config).is_file() or RunFolder(args.config).first_run())
