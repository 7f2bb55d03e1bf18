"""Builds the PPO model from a config, either for a run or around stored weights for `load_sb3_model`."""

from typing import Any

import numpy as np
import torch
from torch import nn

from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.in_torch.arrays import import_arrays, without_optimiser
from solitaire_agents.networks.in_torch.building import Blueprint, Spaces, blueprint_for
from solitaire_agents.networks.in_torch.memory import MemoryPolicy
from solitaire_agents.networks.reading import reader_for
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.ppo.algorithm import SolitairePPO
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.env import own_functions
from solitaire_agents.training.ppo.muon import Muon, hidden_matrices

FINE_TUNING_RATE = 1e-4
"""The constant learning rate of a model that `load_sb3_model` returns.

A recipe's rate is not used, because it is tuned for a new network, and often for the Muon optimiser. With Adam, that
rate would wreck a trained network.
"""


def build_model(
    config: PPOConfig, env: SolitaireVecEnv, learning_rate: Any, components: dict[str, Any], device: str
) -> SolitairePPO:
    """Build a PPO model from the config, with Adam in float32. A run then calls `use_configured_optimiser`."""
    blueprint = _blueprint(config, env, components)
    policy_kwargs = blueprint.policy_kwargs | {"reads": config.observation_argument()}
    if blueprint.policy_class is MemoryPolicy:
        policy_kwargs["skip_forced"] = config.skip_forced
    model = SolitairePPO(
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
        rollout_buffer_kwargs={"value_lambda": config.value_lambda},
        policy_kwargs=policy_kwargs,
        device="cpu" if config.sparse and device == "auto" else device,  # A sparse layer runs on the CPU anyway.
    )
    _set_optimiser(model, torch.optim.Adam)
    return model


def revive_model(config: Any, components: dict[str, Any], pool: np.ndarray, weights: Weights) -> SolitairePPO:
    """Build a model with these weights on a new vector env, set up for gentle fine-tuning."""
    config.check_machine()
    settings = config.settings()
    settings.pool = settings.pool._replace(decks=pool)
    env = SolitaireVecEnv(settings, config.n_envs, None, **own_functions(components))
    with Randomness(
        0
    ).in_force():  # The initial weights are discarded, so they must not advance the caller's generator.
        model = build_model(config, env, FINE_TUNING_RATE, components, config.device)
    model.ent_coef = config.final_ent_coef
    import_arrays(model.policy, without_optimiser(weights.arrays))
    model.policy.set_training_mode(False)
    return model


def use_configured_optimiser(model: SolitairePPO, config: PPOConfig, components: dict[str, Any]) -> None:
    """Apply the config keys `optimizer`, `weight_decay` and `bfloat16`."""
    policy: Any = model.policy
    policy.in_bfloat16 = config.bfloat16 and _has_bfloat16(model.device)
    if config.optimizer == "adam":
        _set_optimiser(model, torch.optim.AdamW, weight_decay=config.weight_decay)
        return
    _set_optimiser(model, Muon, weight_decay=config.weight_decay, matrices=_muons_matrices(model, config, components))
    if policy.in_bfloat16:
        policy.optimizer.dtype = torch.bfloat16


def _blueprint(config: PPOConfig, env: SolitaireVecEnv, components: dict[str, Any]) -> Blueprint:
    reader = None
    if config.sparse:
        kit = kit_for(env.ruleset)
        reader = reader_for(config.shape(), env.ruleset, encoder_of(kit, config.encoder), kit.turns)
    spaces = Spaces(env.observation_space, env.action_space)
    return blueprint_for(
        config.shape(), spaces, components.get("network") or components.get("features_extractor"), reader
    )


def _set_optimiser(model: SolitairePPO, kind: Any, **options: Any) -> None:
    weights = list(model.policy.parameters())
    options |= {"eps": 1e-5, "fused": not any(map(torch.is_complex, weights))}  # Fused Adam takes only real weights.
    model.policy.optimizer = kind(weights, lr=model.lr_schedule(1), **options)
    # When SB3 loads a .zip file, it puts the optimiser's state into the class that is named here.
    model.policy_kwargs |= {"optimizer_class": kind, "optimizer_kwargs": options}


def _muons_matrices(model: SolitairePPO, config: PPOConfig, components: dict[str, Any]) -> list[int]:
    """Return the indices of the parameters that Muon trains: the weights of all `Linear` layers but the outputs."""
    policy = model.policy
    if not config.network:
        layers = [*policy.features_extractor.modules(), *policy.mlp_extractor.modules()]
        matrices = {dict(layer.named_parameters()).get("weight") for layer in layers if isinstance(layer, nn.Linear)}
        return [index for index, weight in enumerate(policy.parameters()) if weight in matrices]
    with Randomness(0).in_force():
        env = SolitaireVecEnv(config.settings(), 64, 0, **own_functions(components))
        spare = _blueprint(config, env, components).build(Spaces(env.observation_space, env.action_space))
        inputs = torch.as_tensor(env.reset()), env.action_masks()
        # In training mode, stochastic depth may skip a layer in any one call.
        return hidden_matrices(spare.train(), lambda: [spare.run_first_step(*inputs) for _ in range(4)])


def _has_bfloat16(device: torch.device) -> bool:
    """Return whether the device has bfloat16 instructions. Without them, bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
