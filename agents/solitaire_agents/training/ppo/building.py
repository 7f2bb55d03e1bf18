"""Builds MaskablePPO from a config: for a run, or with stored weights for the user."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from solitaire_agents.assembly import network_agent
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.parts import stored_part
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.core.rewards import probe_reward
from solitaire_agents.core.weights import Weights
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.reading import reader_for, table_bytes
from solitaire_agents.networks.spec import PolicySpec
from solitaire_agents.sb3.model import import_arrays, policy_arguments, without_optimiser
from solitaire_agents.sb3.policy import LeanBuffer, LeanPolicy
from solitaire_agents.sb3.sparse_policy import MovesBuffer, MovesPolicy
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.run.config import make_config
from solitaire_agents.training.run.pool import check_same_pool, train_pool
from solitaire_env.core.errors import InputError

ADAM: dict[str, Any] = {"eps": 1e-5, "fused": True}
FINE_TUNING_RATE = 1e-4
"""A recipe's own rate is for a new network, and often for Muon. With Adam it would wreck a trained one."""


def build_model(config: PPOConfig, env: SolitaireVecEnv, learning_rate: Any, extractor: Any) -> MaskablePPO:
    reader = None
    if config.sparse:
        kit = kit_for(env.ruleset)
        reader = reader_for(config.shape(), env.ruleset, encoder_of(kit, config.encoder), kit.turns)
    return MaskablePPO(
        MovesPolicy if config.sparse == "moves" else LeanPolicy,
        env,
        learning_rate,
        n_steps=config.n_steps,
        batch_size=config.batch_size,
        n_epochs=config.n_epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        ent_coef=config.ent_coef,
        vf_coef=config.vf_coef,
        max_grad_norm=config.max_grad_norm,
        rollout_buffer_class=MovesBuffer if config.sparse == "moves" else LeanBuffer,
        rollout_buffer_kwargs={"value_lambda": config.value_lambda},
        policy_kwargs=policy_arguments(config.shape(), extractor, reader) | {"optimizer_kwargs": ADAM},
        device=_device(config),
    )


def own_functions(config: PPOConfig, parts: dict[str, Any]) -> dict[str, Any]:
    """What a `SolitaireVecEnv` is to give in place of its own observation and reward."""
    observation = table_bytes if config.sparse else parts.get("observation")
    return {"own_observation": observation, "own_reward": parts.get("reward")}


def revive_model(weights: Weights, spec: PolicySpec, device: str, reward: Any, train_deals: Any) -> MaskablePPO:
    """The model that trained these weights, on a new batch of its env, set to go on gently from where it ended."""
    changes = {"game": spec.ruleset.env_id, "device": device, "ent_coef": weights.config["final_ent_coef"]}
    changes |= {"reward": reward} if isinstance(reward, str) else {}
    changes |= {} if train_deals is None else {"train_deals": train_deals}
    config = make_config(spec.source, weights.config | changes)
    assert isinstance(config, PPOConfig)

    parts = {"reward": reward} if callable(reward) else {}
    for key in ("observation", "reward", "features_extractor"):
        if ":" in getattr(config, key):
            parts[key] = stored_part(key, getattr(config, key), parts)
    network_agent(weights, spec.source, parts=parts)  # It refuses weights that no longer fit.
    pool = train_pool(config)
    if reward is None and "reward" in parts:
        _check_same_reward(parts["reward"], weights, spec)
    if train_deals is None:
        check_same_pool(pool, weights, config)

    env = SolitaireVecEnv(_settings_with(pool, config), config.n_envs, None, **own_functions(config, parts))
    with Randomness(0).in_force():  # The first weights are thrown away, and must not use up the caller's draws.
        model = build_model(config, env, FINE_TUNING_RATE, parts.get("features_extractor"))
    import_arrays(model.policy, without_optimiser(weights.arrays))
    return model


def _check_same_reward(reward: Any, weights: Weights, spec: PolicySpec) -> None:
    probe = probe_reward(reward, spec.ruleset)
    if not same_probe(probe, weights.about.get("reward_probe", probe)):
        raise InputError(f"{spec.source}'s own reward gives other numbers than in training: choose one with reward=")


def _settings_with(pool: np.ndarray, config: PPOConfig) -> Any:
    settings = config.settings()
    settings.pool = settings.pool._replace(decks=pool)
    return settings


def _device(config: PPOConfig) -> str:
    """SB3 falls back to the CPU in silence; a user who asks for a GPU should hear that there is none."""
    if config.device == "auto":
        return "cpu" if config.sparse else "auto"  # The sparse layer is on the CPU in any case.
    try:
        torch.empty(0, device=config.device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {config.device!r} cannot be used: {str(error).splitlines()[0]}") from None
    return config.device
