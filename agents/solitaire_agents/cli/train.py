"""The `train` command."""

import argparse
from pathlib import Path
from typing import Any

from solitaire_agents.cli.arguments import add_cluster, add_command, add_list, add_rules, read_pairs
from solitaire_agents.core.shell import pasteable
from solitaire_agents.training.api import chosen_folder, run_training


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", run_train)
    parser.add_argument("config", metavar="CONFIG", help="a TOML file, or a recipe such as windmill-sparse-quick")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one under runs/)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="in place of the config's")
    add_list(seeds, "--seeds", "N", "train one run for each, side by side, in DIR/seed-N", type=int)
    parser.add_argument("--total-steps", type=int, metavar="N", help="in place of the config's")
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    add_list(parser, "--set", "KEY=VALUE", "override the config, such as n_envs=256 start_from=ppo device=cuda")
    add_rules(parser)
    add_cluster(parser)


def run_train(args: argparse.Namespace) -> None:
    """Train an agent from a config, and evaluate it on test deals."""
    flags = {"seed": args.seed, "total_steps": args.total_steps, "rules": read_pairs(args.rules) or None}
    overrides = read_pairs(args.set) | {key: value for key, value in flags.items() if value is not None}
    with chosen_folder(args.config, args.out, args.resume) as out:
        try:
            runs = run_training(args.config, out, args.resume, args.seeds or None, args.cluster, True, overrides)
        except KeyboardInterrupt:
            advice = f"to go on from the last checkpoint, add {pasteable('--out', out, '--resume')}"
            raise KeyboardInterrupt(advice) from None
    if runs[0].report:
        print(runs[0].report)
