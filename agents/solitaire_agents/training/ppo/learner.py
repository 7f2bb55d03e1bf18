"""Connects PPO (algorithm.py) to the trainer: it builds the env and the model, and runs one update at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat, filter_excluded_keys
from stable_baselines3.common.utils import ConstantSchedule, LinearSchedule, set_random_seed
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.in_torch.arrays import export_arrays, import_arrays
from solitaire_agents.networks.in_torch.fingerprinting import Probe, fingerprint_of
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy
from solitaire_agents.networks.in_torch.sparse import SparseLayers
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.training.learner import Learner
from solitaire_agents.training.ppo.components import as_callback, try_components
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.curriculum import CurriculumVecEnv
from solitaire_agents.training.ppo.env import TrainingVecEnv
from solitaire_agents.training.ppo.layers_check import check_consistency, method_of
from solitaire_agents.training.ppo.model import build_model, use_configured_optimiser
from solitaire_env.core.errors import blaming


class Collector(TensorBoardOutputFormat):
    """An SB3 log writer that keeps numbers for the update's row of metrics, and sends anything else to TensorBoard."""

    def __init__(self, board: SummaryWriter) -> None:
        self.writer = board
        self._is_closed = False
        self.numbers: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        others = {}
        for name, value in filter_excluded_keys(key_values, key_excluded, "tensorboard").items():
            if isinstance(value, int | float | np.number):
                self.numbers[name.removeprefix("train/")] = float(value)
            else:
                others[name] = value
        if others:
            super().write(others, {name: key_excluded[name] for name in others}, step)

    def close(self) -> None:
        """Do nothing, because the trainer owns the TensorBoard writer."""


class PPOLearner(Learner):
    Config = PPOConfig
    COUNTS = ("decisions", "moves", "episodes")
    METRICS: tuple[str, ...] = ("learning_rate", "entropy_loss", "value_loss", "approx_kl", "explained_variance")

    check_and_describe = staticmethod(try_components)

    @staticmethod
    def check_training(config: PPOConfig, components: dict[str, Any]) -> dict[str, Any]:
        if not (config.network or config.features_extractor):
            return {}
        check_consistency(config, components, will_train=True)
        return {"method": method_of(config, components).as_json()}

    def __init__(
        self,
        config: PPOConfig,
        components: dict[str, Any],
        pool: np.ndarray,
        counts: dict[str, int],
        seed: np.random.SeedSequence,
    ) -> None:
        self.config: PPOConfig = config
        self.counts = counts
        self._counts_before = counts
        config.check_machine()
        running = [
            f"the {key.replace('_', ' ')}" for key in ("network", "features_extractor", "callback") if key in components
        ]
        self._blame = blaming(f"training with {' and '.join(running)}") if running else nullcontext()
        deal_seed, torch_seed = seed.generate_state(2, np.uint64).tolist()
        self._randomness = Randomness(torch_seed)
        with self._own_torch():
            self._callback: Any = as_callback(components.get("callback", []))
            env_class = CurriculumVecEnv if config.has_curriculum() else TrainingVecEnv
            self.env = env_class(config, components, pool, deal_seed)
            set_random_seed(torch_seed % 2**32)
            self._rate = LinearSchedule(config.learning_rate, config.final_learning_rate, 1.0)
            self.model = build_model(config, self.env, self._rate, components, config.device)
            use_configured_optimiser(self.model, config, components)
        if isinstance(self.model.policy.features_extractor, SparseLayers):
            self.model.policy.features_extractor.threads = config.threads
        if isinstance(self.model.policy, OwnLayersPolicy):
            self._probe = Probe(config.ruleset(), components.get("observation", config.observation))
        self.model.num_timesteps = counts["decisions"]

    @contextmanager
    def learning(self, board: SummaryWriter) -> Iterator[None]:
        model = self.model
        self._logged = Collector(board)
        model.set_logger(Logger(None, [self._logged]))
        with self._own_torch():
            # SB3's public way to call this is `learn`, which cannot pause between updates.
            total, self._callback = model._setup_learn(
                self.config.total_steps - model.num_timesteps, self._callback, reset_num_timesteps=False
            )
            self._callback.on_training_start({"self": model, "total_timesteps": total}, {})
        yield
        with self._own_torch():
            self._callback.on_training_end()

    def update(self, share_done: float) -> dict[str, float]:
        """Collect one rollout and learn from it, as one pass of the loop in SB3's `learn` does."""
        config, model, env = self.config, self.model, self.env
        model.lr_schedule = ConstantSchedule(self._rate(1 - share_done))
        model.ent_coef = config.ent_coef + share_done * (config.final_ent_coef - config.ent_coef)
        env.shaping = max(1 - model.num_timesteps / config.shaped_steps, 0.0) if config.shaped_steps else 0.0
        with self._own_torch():
            self.wants_to_stop = not model.collect_rollouts(env, self._callback, model.rollout_buffer, config.n_steps)
            if not self.wants_to_stop:
                model.train()
        self.counts = {
            "decisions": model.num_timesteps,
            "moves": self._counts_before["moves"] + env.moves,
            "episodes": self._counts_before["episodes"] + env.episodes,
        }

        # Each auxiliary loss gets a column of its own.
        self.METRICS += tuple(name for name in model.loss_names if name not in (*self.METRICS, "policy_gradient_loss"))
        logger = model.logger
        with blaming("a writer of the logger"):
            if self._logged not in logger.output_formats:  # A callback has set another logger.
                self._logged.write(logger.name_to_value, logger.name_to_excluded, model.num_timesteps)
            model.dump_logs(model.num_timesteps // self.steps_an_update())
        row = self._logged.numbers
        self._logged.numbers = {}
        win_rate = env.win_rate.measure()
        return row if win_rate is None else row | {"train_win_rate": win_rate}

    def steps_an_update(self) -> int:
        return self.config.n_envs * self.config.n_steps

    def largest_weight(self) -> float:
        trained = (
            weight.detach() for weight in self.model.policy.parameters() if weight.requires_grad and weight.numel()
        )
        return float(torch.stack([weight.abs().max() for weight in trained]).max())

    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        return export_arrays(self.model.policy, with_optimiser)

    def describe_network(self) -> dict[str, Any]:
        if not isinstance(self.model.policy, OwnLayersPolicy):
            return {}
        with self._own_torch():
            return {"record": fingerprint_of(self.model.policy, self._probe).as_json()}

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        import_arrays(self.model.policy, arrays)

    @contextmanager
    def _own_torch(self) -> Iterator[None]:
        """Give this run its own random state and thread count. Both are global, so runs in several threads take turns.

        The user's modules and callbacks run only inside this block. Even initial weights depend on the thread count.
        """
        # With a sparse layer, torch has too little work left to be worth waking every thread for.
        threads = max(self.config.threads // 2, 1) if self.config.sparse else self.config.threads
        with self._randomness.in_force(), torch_threads(threads), _flushing_denormals(), self._blame:
            yield


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Treat denormal floats as 0. They are slow, and Adam's averages for rarely active inputs decay into them."""
    flushed_before = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
