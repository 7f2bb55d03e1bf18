"""The `train` subcommand, which the repository's train.py also runs."""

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
        "the config to train with: a shipped recipe such as windmill-sparse-quick, a TOML file, or an earlier run's "
        "folder. Give a game's name instead to list its shipped recipes."
    )
    parser.add_argument("config", nargs="?", metavar="RECIPE", help=recipe)
    out = "the folder for the run's weights, checkpoints and metrics (default: a new folder under runs/)"
    parser.add_argument("--out", type=Path, metavar="DIR", help=out)
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="random seed (overrides the recipe's seed)")
    add_list(seeds, "--seeds", "N", "train one run per seed, in parallel, in the folders DIR/seed-N", type=int)
    steps = (
        "number of steps to train for, such as 1e6 (overrides the recipe's total_steps). A shipped recipe that is "
        "shortened also plays fewer validation and test deals."
    )
    parser.add_argument("--total-steps", type=count, metavar="N", help=steps)
    resume = "continue a run from its last checkpoint. Give the run's folder as RECIPE or with --out."
    parser.add_argument("--resume", action="store_true", help=resume)
    overrides = "override config keys of the recipe, such as learning_rate=1e-3 or network_kwargs.width=64"
    add_list(parser, "--set", "KEY=VALUE", overrides)
    add_rules(parser)
    add_cluster(parser)


def run_train(args: argparse.Namespace) -> None:
    """Train an agent from a recipe (a TOML config file), then compare it with the baselines on test deals."""
    if _asks_only_for_a_game(args) and (listed := list_recipes(args.config)):
        print(f"Recipes for {args.config}. To train one, give its name instead of the game's:\n{listed}")
        return
    flags = {"seed": args.seed, "total_steps": args.total_steps}
    overrides = read_pairs(args.set) | {key: value for key, value in flags.items() if value is not None}
    if args.rules and isinstance(overrides.setdefault("rules", {}), dict):  # The config rejects a non-dict later.
        overrides["rules"] |= read_pairs(args.rules)
    reserved = overrides.keys() & inspect.signature(train).parameters.keys()
    if reserved:
        raise InputError(f"{min(reserved)} is not a config key, so --set cannot change it: see --help for the flags")
    how = {"resume": args.resume, "seeds": args.seeds or None, "cluster": args.cluster, "progress": True}
    trained = train(args.config, args.out, **how, **overrides)
    report = (trained[0] if isinstance(trained, list) else trained).report
    if report:
        print(report)


def _asks_only_for_a_game(args: argparse.Namespace) -> bool:
    """Return whether the command line is a single word that names no file or run, so that it may be a game's name.

    With any flag, the user expects training to start. A game's name is then an error, which a script can detect.
    """
    has_lists = args.seeds or args.set or args.rules or args.module
    has_values = any(value is not None for value in (args.out, args.seed, args.total_steps, args.cluster))
    if args.config is None or has_lists or has_values or args.resume:
        return False
    return not (Path(args.config).is_file() or RunFolder(args.config).first_run())
