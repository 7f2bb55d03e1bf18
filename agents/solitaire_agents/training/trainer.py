"""Runs MaskablePPO from a config, with validation, metrics and checkpoints."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.agent import Agent
from solitaire_agents.baselines import baseline_agents
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.networks.policy import NetworkAgent
from solitaire_agents.networks.weights import Weights, describe_game
from solitaire_agents.plots import plot_learning
from solitaire_agents.progress import progress_bar
from solitaire_agents.training.config import Config
from solitaire_agents.training.model import build_model, export_arrays, import_arrays
from solitaire_agents.training.run_folder import METRICS, RunFolder
from solitaire_agents.training.training_env import TrainingVecEnv


class Trainer:
    """Goes on from the folder's last checkpoint if it has one. The caller holds the folder's lock."""

    def __init__(self, config: Config, folder: RunFolder, start: Weights | None) -> None:
        self.config, self.folder, self.ruleset = config, folder, config.ruleset()
        checkpoint = folder.read_checkpoint()
        self.before: dict[str, Any] = checkpoint.about if checkpoint else {"decisions": 0, "moves": 0, "seconds": 0.0}
        self.started = time.monotonic()

        # Seeded with the step count too, so that a resumed run gets fresh deals.
        deal_seed, torch_seed = np.random.SeedSequence([self.before["decisions"], 1, config.seed]).generate_state(
            2, np.uint64
        )
        set_random_seed(int(torch_seed) % 2**32)
        torch.set_num_threads(config.threads)
        self.env = TrainingVecEnv(config, int(deal_seed))
        self.model: MaskablePPO = build_model(config, self.env)
        self.model.set_logger(Logger(None, []))
        self.model.num_timesteps = self.before["decisions"]
        if weights := checkpoint or start:
            weights.check_game(self.ruleset, folder.path)
            import_arrays(self.model, weights.arrays)
        self.best = Weights.read(folder.weights).about["validation_win_rate"] if folder.weights.exists() else -1.0

    def run(self, overrides: dict[str, Any], progress: bool) -> None:
        config, model, folder = self.config, self.model, self.folder
        if model.num_timesteps >= config.total_steps + config.n_envs * config.n_steps:
            raise ValueError(f"total_steps is less than the {model.num_timesteps:,} that the run has taken")
        folder.begin(config, overrides, model.num_timesteps)
        if not folder.has_checkpoint():
            folder.write_checkpoint(self._weights(with_optimiser=True))
        baselines = {name: self._validate(agent) for name, agent in baseline_agents(self.ruleset).items()}
        _, callback = model._setup_learn(config.total_steps - model.num_timesteps, reset_num_timesteps=False)
        callback.on_training_start({}, {})
        saved = time.monotonic()
        with (
            _denormals_flushed(),
            SummaryWriter(folder.tensorboard, purge_step=model.num_timesteps + 1, flush_secs=10) as board,
            progress_bar(folder.path.name, config.total_steps, "steps", progress, initial=model.num_timesteps) as bar,
        ):
            while model.num_timesteps < config.total_steps:
                row = self._update(callback)
                folder.add_metrics(row)
                for name, value in row.items():
                    board.add_scalar(name, value, model.num_timesteps)
                if model.num_timesteps >= config.total_steps or time.monotonic() - saved >= config.checkpoint_seconds:
                    folder.write_checkpoint(self._weights(with_optimiser=True))
                    saved = time.monotonic()
                if "validation_win_rate" in row:
                    rates = f"validation {row['validation_win_rate']:.2%} (greedy {baselines['greedy']:.2%})"
                    bar.set_postfix_str(rates, refresh=False)
                bar.update(min(model.num_timesteps, config.total_steps) - bar.n)
        plot_learning(f"{self.ruleset.env_id}, seed {config.seed}", folder.read_metrics(), baselines, folder.curve)

    def _update(self, callback: Any) -> dict[str, Any]:
        """One turn of MaskablePPO.learn's loop, which has no hook after an update, and a validation if one is due."""
        config, model, env = self.config, self.model, self.env
        done = model.num_timesteps / config.total_steps
        model._update_current_progress_remaining(model.num_timesteps, config.total_steps)
        model.ent_coef = config.ent_coef + done * (config.final_ent_coef - config.ent_coef)
        env.games = env.wins = 0
        model.collect_rollouts(env, callback, model.rollout_buffer, config.n_steps)
        model.train()

        logged = {name.removeprefix("train/"): value for name, value in model.logger.name_to_value.items()}
        row = self._counts() | {name: float(logged[name]) for name in METRICS if name in logged}
        if env.games:
            row["train_win_rate"] = env.wins / env.games
        if model.num_timesteps * config.validations // config.total_steps > int(done * config.validations):
            weights = self._weights()
            row["validation_win_rate"] = win_rate = self._validate(NetworkAgent(weights))
            if win_rate >= self.best:
                self.best = win_rate
                Weights(weights.arrays, weights.about | {"validation_win_rate": win_rate}).publish(self.folder.weights)
        return row

    def _counts(self) -> dict[str, Any]:
        return {
            "decisions": self.model.num_timesteps,
            "moves": self.before["moves"] + self.env.moves,
            "seconds": round(self.before["seconds"] + time.monotonic() - self.started, 2),
        }

    def _weights(self, with_optimiser: bool = False) -> Weights:
        counts = self._counts()
        if not with_optimiser:
            del counts["seconds"]  # So that the same seed gives the same file.
        about = describe_game(self.ruleset) | {"config": self.config.as_json()} | counts
        return Weights(export_arrays(self.model, with_optimiser), about)

    def _validate(self, agent: Agent) -> float:
        config = self.config
        how: dict[str, Any] = {"rules": config.rules, "bound": "none", "threads": config.threads}
        return evaluate(config.game, {"": agent}, config.validation_deals, "validation", **how)[""].win_rate


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Adam's averages for inputs that are nearly always 0 decay into denormals, which are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
