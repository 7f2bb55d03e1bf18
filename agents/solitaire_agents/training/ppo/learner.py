"""The PPO learner: sb3-contrib's MaskablePPO on the native batch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from solitaire_agents.core.observing import describe_observation, observe, probe_tables
from solitaire_agents.core.parts import name_of
from solitaire_agents.training.ppo import model as models
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.training_env import TrainingVecEnv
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
        self.config, self.counts, self._moves_before = config, counts, counts["moves"]
        for key in ("observation", "reward"):
            if key in parts and not callable(parts[key]):
                raise InputError(f"the {key} {name_of(parts[key])} must be a name or a function")
        self._observation = parts.get("observation", config.observation)
        self._callback = _as_callback(parts.get("callback", []))
        deal_seed, torch_seed = seed.generate_state(2, np.uint64).tolist()
        self.env = TrainingVecEnv(config, parts, pool, deal_seed)
        self._try_parts(parts)
        set_random_seed(torch_seed % 2**32)
        self.model = models.build_model(config, self.env, parts.get("features_extractor"))
        models.choose_optimiser(self.model, config)
        self.model.set_logger(Logger(None, []))
        self.model.num_timesteps = counts["decisions"]

    @contextmanager
    def learning(self) -> Iterator[None]:
        model, threads = self.model, torch.get_num_threads()
        torch.set_num_threads(self.config.threads)
        # Adam's averages for inputs that are nearly always 0 decay into denormals, which are slow.
        torch.set_flush_denormal(True)
        try:
            total, self._callback = model._setup_learn(
                self.config.total_steps - model.num_timesteps, self._callback, reset_num_timesteps=False
            )
            self._callback.on_training_start({"self": model, "total_timesteps": total}, {})
            yield
            self._callback.on_training_end()
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)

    def update(self, done: float) -> dict[str, float]:
        """One turn of MaskablePPO.learn's loop, which has no hook after an update."""
        config, model, env = self.config, self.model, self.env
        model._update_current_progress_remaining(model.num_timesteps, config.total_steps)
        model.ent_coef = config.ent_coef + done * (config.final_ent_coef - config.ent_coef)
        env.games = env.wins = 0
        self.wants_to_stop = not model.collect_rollouts(env, self._callback, model.rollout_buffer, config.n_steps)
        if not self.wants_to_stop:
            with blaming(f"training with {config.features_extractor}") if config.features_extractor else nullcontext():
                model.train()
        self.counts = {"decisions": model.num_timesteps, "moves": self._moves_before + env.moves}
        logged = {name.removeprefix("train/"): value for name, value in model.logger.name_to_value.items()}
        row = {name: float(value) for name, value in logged.items() if isinstance(value, int | float | np.number)}
        return row | ({"train_win_rate": env.wins / env.games} if env.games else {})

    def steps_an_update(self) -> int:
        return self.config.n_envs * self.config.n_steps

    def largest_weight(self) -> float:
        trained = (weight.detach() for weight in self.model.policy.parameters() if weight.requires_grad)
        return float(torch.stack([weight.abs().max() for weight in trained]).max())

    def describe_input(self) -> dict[str, Any]:
        return describe_observation(self._observation, self.env.ruleset)

    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        return models.export_arrays(self.model, with_optimiser)

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        models.import_arrays(self.model, arrays)

    def _try_parts(self, parts: dict[str, Any]) -> None:
        ruleset = self.env.ruleset
        tables = probe_tables(ruleset)
        if "reward" in parts:
            decks = ruleset.sampled_decks(tables, np.zeros(len(tables), np.uint64))
            after, parents, _ = ruleset.expand(tables, decks)
            self.env.own_rewards(tables.take(parents), after)
        if "features_extractor" in parts:
            observations = observe(self._observation, tables)
            models.check_extractor(parts["features_extractor"], self.config, self.env.observation_space, observations)


class _Blamed(CallbackList):
    """What the user's callbacks raise is noted as theirs."""

    def _on_training_start(self) -> None:
        with blaming("the callback"):
            super()._on_training_start()

    def _on_rollout_start(self) -> None:
        with blaming("the callback"):
            super()._on_rollout_start()

    def _on_step(self) -> bool:
        with blaming("the callback"):
            return super()._on_step()

    def _on_rollout_end(self) -> None:
        with blaming("the callback"):
            super()._on_rollout_end()

    def _on_training_end(self) -> None:
        with blaming("the callback"):
            super()._on_training_end()


def _as_callback(given: Any) -> BaseCallback:
    """SB3 takes a callback, a list of them or a function. A config can also name a callback's class."""
    callbacks = []
    for one in given if isinstance(given, list | tuple) else [given]:
        if isinstance(one, type) and issubclass(one, BaseCallback):
            with blaming("the callback"):
                one = one()
        if not (isinstance(one, BaseCallback) or callable(one)):
            raise InputError(f"the callback {name_of(one)} is not an SB3 callback")
        callbacks.append(one if isinstance(one, BaseCallback) else ConvertCallback(one))
    return _Blamed(callbacks)


LEARNER = PPOLearner
