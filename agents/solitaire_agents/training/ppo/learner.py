"""The PPO learner: sb3-contrib's MaskablePPO on the native batch."""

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
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy
from solitaire_agents.networks.in_torch.probing import probe_for, record_of
from solitaire_agents.networks.in_torch.sparse import SparseLayers
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.training.learner import Learner
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.curriculum import CurriculumVecEnv
from solitaire_agents.training.ppo.env import TrainingVecEnv
from solitaire_agents.training.ppo.model import build_model, choose_optimiser
from solitaire_agents.training.ppo.parts import as_callback, try_parts
from solitaire_env.core.errors import blaming


class Collector(TensorBoardOutputFormat):
    """Keeps the numbers of every dump until the update's row is written. All else goes to the board as in SB3."""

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
        """The board is the trainer's."""


class PPOLearner(Learner):
    Config = PPOConfig
    COUNTS = ("decisions", "moves")
    METRICS = ("learning_rate", "entropy_loss", "value_loss", "approx_kl", "explained_variance")

    check_and_describe = staticmethod(try_parts)

    def __init__(
        self,
        config: PPOConfig,
        parts: dict[str, Any],
        pool: np.ndarray,
        counts: dict[str, int],
        seed: np.random.SeedSequence,
    ) -> None:
        self.config: PPOConfig = config
        self.counts = counts
        self._moves_before = counts["moves"]
        running = [
            f"the {key.replace('_', ' ')}" for key in ("network", "features_extractor", "callback") if key in parts
        ]
        self._blame = blaming(f"training with {' and '.join(running)}") if running else nullcontext()
        deal_seed, torch_seed = seed.generate_state(2, np.uint64).tolist()
        self._randomness = Randomness(torch_seed)
        with self._own_torch():
            self._callback: Any = as_callback(parts.get("callback", []))
            env_class = CurriculumVecEnv if config.has_curriculum() else TrainingVecEnv
            self.env = env_class(config, parts, pool, deal_seed)
            set_random_seed(torch_seed % 2**32)
            self._rate = LinearSchedule(config.learning_rate, config.final_learning_rate, 1.0)
            self.model = build_model(config, self.env, self._rate, parts)
        choose_optimiser(self.model, config)
        if isinstance(self.model.policy.features_extractor, SparseLayers):
            self.model.policy.features_extractor.threads = config.threads
        if isinstance(self.model.policy, OwnLayersPolicy):
            self._probe = probe_for(config.ruleset(), parts.get("observation", config.observation))
        self.model.num_timesteps = counts["decisions"]

    @contextmanager
    def learning(self, board: SummaryWriter) -> Iterator[None]:
        model = self.model
        self._logged = Collector(board)
        model.set_logger(Logger(None, [self._logged]))
        with self._own_torch():
            # SB3's public way to this is `learn`, which cannot pause between updates.
            total, self._callback = model._setup_learn(
                self.config.total_steps - model.num_timesteps, self._callback, reset_num_timesteps=False
            )
            self._callback.on_training_start({"self": model, "total_timesteps": total}, {})
        yield
        with self._own_torch():
            self._callback.on_training_end()

    def update(self, share_done: float) -> dict[str, float]:
        """One turn of MaskablePPO.learn's loop, which has no hook after an update."""
        config, model, env = self.config, self.model, self.env
        model.lr_schedule = ConstantSchedule(self._rate(1 - share_done))
        model.ent_coef = config.ent_coef + share_done * (config.final_ent_coef - config.ent_coef)
        env.games = env.wins = 0
        env.shaping = max(1 - model.num_timesteps / config.shaped_steps, 0.0) if config.shaped_steps else 0.0
        with self._own_torch():
            self.wants_to_stop = not model.collect_rollouts(env, self._callback, model.rollout_buffer, config.n_steps)
            if not self.wants_to_stop:
                model.train()
        self.counts = {"decisions": model.num_timesteps, "moves": self._moves_before + env.moves}

        logger = model.logger
        with blaming("a writer of the logger"):
            if self._logged not in logger.output_formats:  # A callback has set another logger.
                self._logged.write(logger.name_to_value, logger.name_to_excluded, model.num_timesteps)
            model.dump_logs(model.num_timesteps // self.steps_an_update())
        row = self._logged.numbers
        self._logged.numbers = {}
        return row | ({"train_win_rate": env.wins / env.games} if env.games else {})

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
            return {"record": record_of(self.model.policy, self._probe).as_json()}

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        import_arrays(self.model.policy, arrays)

    @contextmanager
    def _own_torch(self) -> Iterator[None]:
        """Its generator and its threads are the whole process's, so runs in several threads take turns.

        The user's torch modules and callbacks run only in here. Even first weights depend on the number of threads.
        """
        # Beside a sparse layer, torch's own work is too small to be worth waking every thread for.
        threads = max(self.config.threads // 2, 1) if self.config.sparse else self.config.threads
        with self._randomness.in_force(), torch_threads(threads), _flushing_denormals(), self._blame:
            yield


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Adam's averages for inputs that are nearly always 0 decay into denormals, which are slow."""
    flushed_before = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
