"""The `train` command."""

import argparse
import itertools
from pathlib import Path
from typing import Any

from solitaire_agents.cli.arguments import add_cluster, add_command, add_list, add_rules, read_pairs
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_env.checks import require


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", run_train)
    parser.add_argument("config", metavar="CONFIG", help="a TOML file, or eagle-wing, windmill or either with -quick")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run's folder (default: a new one under runs/)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N")
    add_list(seeds, "--seeds", "N", "train one run for each, in DIR/seed-N", type=int)
    parser.add_argument("--total-steps", type=int, metavar="N")
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    add_list(parser, "--set", "KEY=VALUE", "override the config, such as n_envs=256 start_from=ppo device=cuda")
    add_rules(parser)
    add_cluster(parser)


def run_train(args: argparse.Namespace) -> None:
    """Train MaskablePPO from a config, and evaluate it on test deals."""
    training = require("solitaire_agents.training.runs", "train")
    flags = {"seed": args.seed, "total_steps": args.total_steps, "rules": read_pairs(args.rules) or None}
    overrides = read_pairs(args.set) | {key: value for key, value in flags.items() if value is not None}
    out = args.out or _default_folder(Path(args.config).stem, args.resume)
    if args.resume and not out.is_dir():
        raise FileNotFoundError(f"there is no run to resume in {out}")
    if len(set(args.seeds)) < len(args.seeds):
        raise ValueError("--seeds lists a seed twice")
    changes = {out / f"seed-{seed}": {"seed": seed} for seed in args.seeds} or {out: {}}
    runs = [
        training.plan_run(args.config, overrides | change, folder, args.resume) for folder, change in changes.items()
    ]

    print(f"Training in {out}", flush=True)
    try:
        training.train(runs, args.cluster, progress=True)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"to go on from the last checkpoint, add --out {out} --resume") from None

    config, trained = runs[0].config, list(changes) if len(runs) > 1 else next(iter(changes))
    label = f"./{out}" if str(out) in ("greedy", "random", "heuristic") else str(out)
    agents = {"greedy": "greedy", "random": "random", "heuristic": "heuristic", label: trained}
    print(evaluate(config.game, agents, config.test_deals, rules=config.rules, progress=True))


def _default_folder(name: str, resume: bool) -> Path:
    """runs/NAME, runs/NAME-2 and so on: the first that is free or, to resume, the last that is taken."""
    folder = lambda number: Path("runs", f"{name}-{number}" if number > 1 else name)  # noqa: E731
    free = next(number for number in itertools.count(1) if not folder(number).exists())
    return folder(free - resume)
