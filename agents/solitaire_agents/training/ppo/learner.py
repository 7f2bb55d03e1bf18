"""The PPO learner: sb3-contrib's MaskablePPO on the native batch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule, set_random_seed

from solitaire_agents.core.observing import describe_observation, observe, probe_tables
from solitaire_agents.core.parts import name_of
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.core.rewards import probe_reward
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.sb3.model import export_arrays, import_arrays
from solitaire_agents.training.ppo.building import build_model
from solitaire_agents.training.ppo.callbacks import Collector, as_callback
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.setting_up import (
    check_extractor,
    choose_optimiser,
    share_out_sparse_layer,
    stop_spinning,
    torch_settings,
    torch_threads,
)
from solitaire_agents.training.ppo.training_env import TrainingVecEnv
from solitaire_agents.training.run.encoder_check import check_encoder
from solitaire_agents.training.run.learning import Learner
from solitaire_env.core.errors import InputError, blaming


class PPOLearner(Learner):
    Config = PPOConfig
    COUNTS = ("decisions", "moves")
    METRICS = ("learning_rate", "entropy_loss", "value_loss", "approx_kl", "explained_variance")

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
        for key in ("observation", "reward"):
            if key in parts and not callable(parts[key]):
                raise InputError(f"the {key} {name_of(parts[key])} must be a name or a function")
        self._callback = as_callback(parts.get("callback", []))
        deal_seed, torch_seed = seed.generate_state(2, np.uint64).tolist()
        self._randomness = Randomness(torch_seed)
        with self._own_torch():
            self.env = TrainingVecEnv(config, parts, pool, deal_seed)
            self._about = self._try_parts(parts)
            set_random_seed(torch_seed % 2**32)
            rate = LinearSchedule(config.learning_rate, config.final_learning_rate, 1.0)
            self.model = build_model(config, self.env, rate, parts.get("features_extractor"))
        choose_optimiser(self.model, config)
        share_out_sparse_layer(self.model, config.threads)
        self._logged = Collector()
        self.model.set_logger(Logger(None, [self._logged]))
        self.model.num_timesteps = counts["decisions"]

    @contextmanager
    def learning(self) -> Iterator[None]:
        model = self.model
        with self._own_torch():
            total, self._callback = model._setup_learn(
                self.config.total_steps - model.num_timesteps, self._callback, reset_num_timesteps=False
            )
            self._callback.on_training_start({"self": model, "total_timesteps": total}, {})
        with ThreadPoolExecutor(1) as parked:
            if torch_threads(self.config) > 1:
                with self._own_torch():
                    stop_spinning(parked)
            yield
        with self._own_torch():
            self._callback.on_training_end()

    def update(self, done: float) -> dict[str, float]:
        """One turn of MaskablePPO.learn's loop, which has no hook after an update."""
        config, model, env = self.config, self.model, self.env
        model._update_current_progress_remaining(model.num_timesteps, config.total_steps)
        model.ent_coef = config.ent_coef + done * (config.final_ent_coef - config.ent_coef)
        env.games = env.wins = 0
        env.shaping = max(1 - model.num_timesteps / config.shaped_steps, 0.0) if config.shaped_steps else 0.0
        extractor = config.features_extractor
        with self._own_torch():
            self.wants_to_stop = not model.collect_rollouts(env, self._callback, model.rollout_buffer, config.n_steps)
            if not self.wants_to_stop:
                with blaming(f"training with {extractor}") if extractor else nullcontext():
                    model.train()
        self.counts = {"decisions": model.num_timesteps, "moves": self._moves_before + env.moves}

        # A callback may have set another logger, which does not write to ours.
        self._logged.write(model.logger.name_to_value, model.logger.name_to_excluded)
        with blaming("a writer of the logger"):
            model.dump_logs(model.num_timesteps // self.steps_an_update())
        row = self._logged.numbers
        self._logged.numbers = {}
        return row | ({"train_win_rate": env.wins / env.games} if env.games else {})

    def steps_an_update(self) -> int:
        return self.config.n_envs * self.config.n_steps

    def largest_weight(self) -> float:
        trained = (weight.detach() for weight in self.model.policy.parameters() if weight.requires_grad)
        return float(torch.stack([weight.abs().max() for weight in trained]).max())

    def describe(self) -> dict[str, Any]:
        return self._about

    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        return export_arrays(self.model.policy, with_optimiser)

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        import_arrays(self.model.policy, arrays)

    @contextmanager
    def _own_torch(self) -> Iterator[None]:
        """Its generator and its threads are the whole process's, so runs in several threads take turns."""
        with self._randomness.in_force(), torch_settings(torch_threads(self.config)):
            yield

    def _try_parts(self, parts: dict[str, Any]) -> dict[str, Any]:
        """Refuse those that cannot work. Return what tells the others from another of the same name."""
        config, ruleset = self.config, self.env.ruleset
        observation = parts.get("observation", config.observation)
        observed = describe_observation(observation, ruleset)
        about: dict[str, Any] = {"observation": observed.layout}
        if "observation" in parts:
            about["observation_probe"] = observed.probe
        if "reward" in parts:
            about["reward_probe"] = probe_reward(parts["reward"], ruleset)
        if "features_extractor" in parts:
            observations = observe(observation, probe_tables(ruleset))
            check_extractor(parts["features_extractor"], config, self.env.observation_space, observations)
        if config.sparse:
            encoder = encoder_of(kit_for(ruleset), config.encoder)
            check_encoder(ruleset, encoder, reads_any_position=True)
            about["inputs"] = str(encoder)
        return about


LEARNER = PPOLearner
