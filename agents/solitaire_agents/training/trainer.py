"""Runs MaskablePPO from a config, with validation, metrics and checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.agent import Agent, game_seeds, play_games
from solitaire_agents.baselines import baseline_agents
from solitaire_agents.networks.policy import NetworkAgent
from solitaire_agents.networks.weights import Weights, describe_game, policy_weights
from solitaire_agents.training.config import Config
from solitaire_agents.training.model import build_model, export_arrays, import_arrays
from solitaire_agents.training.run_folder import METRICS, RunFolder
from solitaire_agents.training.vec_env import TrainingVecEnv
from solitaire_env import deal_numbers
from solitaire_env.settings import Settings

Watcher = Callable[[dict[str, Any], dict[str, float]], None]
"""Is told each row of metrics, and the baselines' validation win rates."""


def train(config: Config, out: Path, resume: bool = False, watcher: Watcher | None = None) -> None:
    folder = RunFolder(out)
    folder.check_usable(config, resume)
    torch.set_num_threads(config.threads)
    torch.set_flush_denormal(True)  # Adam's averages for inputs that are nearly always 0 decay into slow denormals.
    try:
        trainer = Trainer(config, folder, resume)
        with folder.locked():
            folder.check_usable(config, resume)  # Another run may have come and gone while this one was set up.
            trainer.run(watcher)
    finally:
        torch.set_flush_denormal(False)


def training_settings(config: Config) -> Settings:
    return Settings(config.ruleset().game.__name__, config.reward, skip_forced=config.skip_forced, **config.rules)


class Trainer:
    def __init__(self, config: Config, folder: RunFolder, resume: bool) -> None:
        self.config, self.folder, self.ruleset = config, folder, config.ruleset()
        checkpoint = folder.read_checkpoint() if resume else None
        self.before = checkpoint.about if checkpoint else {"decisions": 0, "moves": 0, "seconds": 0.0}
        self.started = time.monotonic()

        # Seeded with the step count too, so that a resumed run gets fresh deals.
        deal_seed, torch_seed = np.random.SeedSequence([self.before["decisions"], 1, config.seed]).generate_state(2, np.uint64)
        set_random_seed(int(torch_seed) % 2**32)
        self.env = TrainingVecEnv(training_settings(config), config.n_envs, [int(deal_seed)], config.min_greedy_cards)
        self.model: MaskablePPO = build_model(config, self.env)
        self.model.set_logger(Logger(None, []))
        self.model.num_timesteps = self.before["decisions"]
        if checkpoint:
            checkpoint.check_game(self.ruleset, folder.path)
            import_arrays(self.model, checkpoint.arrays)
        elif config.start_from:
            import_arrays(self.model, policy_weights(self.ruleset, config.start_from).arrays)
        self.best = Weights.read(folder.weights).about["validation_win_rate"] if folder.weights.exists() else -1.0

    def run(self, watcher: Watcher | None) -> None:
        config, model = self.config, self.model
        self.folder.begin(config, model.num_timesteps)
        baselines = {name: self._validate(agent) for name, agent in baseline_agents(self.ruleset).items()}
        _, callback = model._setup_learn(config.total_steps - model.num_timesteps, reset_num_timesteps=False)
        callback.on_training_start({}, {})
        saved = time.monotonic()
        with SummaryWriter(self.folder.tensorboard, purge_step=model.num_timesteps + 1) as board:
            while model.num_timesteps < config.total_steps:
                row = self._update(callback)
                self.folder.add_metrics(row)
                for name, value in row.items():
                    board.add_scalar(name, value, model.num_timesteps)
                if model.num_timesteps >= config.total_steps or time.monotonic() - saved >= config.checkpoint_seconds:
                    self.folder.write_checkpoint(self._weights(with_optimiser=True))
                    saved = time.monotonic()
                if watcher:
                    watcher(row, baselines)
        #PLOT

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
        wins, count = 0, self.config.validation_deals
        with threadpool_limits(1):
            for start in range(0, count, 1024):
                places = range(start, min(start + 1024, count))
                decks = self.ruleset.numbered_decks(deal_numbers("validation", len(places), start))
                tables = play_games(self.ruleset, "", agent, decks, game_seeds(0, places), np.empty((len(decks), 0), np.int8))
                wins += int((tables["foundation_cards"] == self.ruleset.cards).sum())
        return wins / count
