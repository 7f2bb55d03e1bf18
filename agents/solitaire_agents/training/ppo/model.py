"""Builds MaskablePPO from a config: for a run, or with stored weights for the user."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import nn

from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.in_torch.arrays import import_arrays, without_optimiser
from solitaire_agents.networks.in_torch.building import Spaces, blueprint_for
from solitaire_agents.networks.in_torch.lean import LeanBuffer
from solitaire_agents.networks.in_torch.memory import MemoryBuffer
from solitaire_agents.networks.in_torch.module import ModulePPO
from solitaire_agents.networks.in_torch.sparse import MovesBuffer
from solitaire_agents.networks.reading import reader_for
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.env import own_functions
from solitaire_agents.training.ppo.muon import Muon

ADAM: dict[str, Any] = {"eps": 1e-5, "fused": True}
FINE_TUNING_RATE = 1e-4
"""A recipe's own rate is for a new network, and often for Muon. With Adam it would wreck a trained one."""


def build_model(config: PPOConfig, env: SolitaireVecEnv, learning_rate: Any, parts: dict[str, Any]) -> MaskablePPO:
    config.check_machine()
    reader = None
    if config.sparse:
        kit = kit_for(env.ruleset)
        reader = reader_for(config.shape(), env.ruleset, encoder_of(kit, config.encoder), kit.turns)
    spaces = Spaces(env.observation_space, env.action_space)
    blueprint = blueprint_for(config.shape(), spaces, parts.get("network") or parts.get("features_extractor"), reader)
    buffer_class: Any = MovesBuffer if config.sparse == "moves" else LeanBuffer
    buffer_kwargs = {"value_lambda": config.value_lambda}
    if blueprint.state_size:
        buffer_class = MemoryBuffer
        buffer_kwargs["state_size"] = blueprint.state_size
    return (ModulePPO if config.network else MaskablePPO)(
        blueprint.policy_class,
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
        rollout_buffer_class=buffer_class,
        rollout_buffer_kwargs=buffer_kwargs,
        policy_kwargs=blueprint.policy_kwargs | {"optimizer_kwargs": ADAM},
        device="cpu" if config.sparse and config.device == "auto" else config.device,  # A sparse layer stays there.
    )


def revive_model(config: Any, parts: dict[str, Any], pool: np.ndarray, weights: Weights) -> MaskablePPO:
    """On a new batch of its env, set to go on gently from where it ended, with SB3's own Adam in float32."""
    settings = config.settings()
    settings.pool = settings.pool._replace(decks=pool)
    env = SolitaireVecEnv(settings, config.n_envs, None, **own_functions(config, parts))
    with Randomness(0).in_force():  # The first weights are thrown away, and must not use up the caller's draws.
        model = build_model(config, env, FINE_TUNING_RATE, parts)
    model.ent_coef = config.final_ent_coef
    import_arrays(model.policy, without_optimiser(weights.arrays))
    model.policy.set_training_mode(False)
    return model


def choose_optimiser(model: MaskablePPO, config: PPOConfig) -> None:
    """For our own runs."""
    policy: Any = model.policy
    policy.in_bfloat16 = config.bfloat16 and _has_bfloat16(model.device)
    kind: Any = torch.optim.AdamW
    options = {"weight_decay": config.weight_decay, **ADAM}
    if config.optimizer == "muon":
        kind = Muon
        options["matrices"] = _hidden_matrices(policy, config)
    policy.optimizer = kind(policy.parameters(), lr=config.learning_rate, **options)
    if config.optimizer == "muon" and policy.in_bfloat16:
        policy.optimizer.dtype = torch.bfloat16
    # SB3 loads the optimiser's state from a .zip, such as a callback saves, into the class that this names.
    model.policy_kwargs |= {"optimizer_class": kind, "optimizer_kwargs": options}


def _hidden_matrices(policy: Any, config: PPOConfig) -> list[int]:
    """Their places among the parameters. A `network`'s layer is an output if it gives one number, or one an action."""
    if config.network:
        outputs = (1, policy.action_space.n)
        layers = [layer for layer in policy.network.modules() if getattr(layer, "out_features", 0) not in outputs]
    else:
        layers = [*policy.features_extractor.modules(), *policy.mlp_extractor.modules()]
    matrices = {dict(layer.named_parameters()).get("weight") for layer in layers if isinstance(layer, nn.Linear)}
    return [place for place, parameter in enumerate(policy.parameters()) if parameter in matrices]


def _has_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
