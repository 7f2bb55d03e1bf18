"""Builds MaskablePPO from a config, and turns its weights into plain arrays and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import Tensor, nn

from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import reader_of
from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.sb3.policy import LeanBuffer, LeanPolicy, SharedLayers
from solitaire_agents.sb3.sparse_policy import MovesBuffer, MovesPolicy, SparseLayers
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.envs.settings import Settings

ADAM: dict[str, Any] = {"eps": 1e-5, "fused": True}
_AS_IN_SB3 = (
    "n_steps",
    "batch_size",
    "n_epochs",
    "gamma",
    "gae_lambda",
    "clip_range",
    "ent_coef",
    "vf_coef",
    "max_grad_norm",
)


def env_settings(config: Mapping[str, Any], ruleset: Ruleset) -> Settings:
    """Where a part is not the env's own, the env keeps its default, and the part replaces the result."""
    own = {key: config[key] for key in ("observation", "reward") if ":" not in config[key]}
    if config["sparse"]:
        own["observation"] = "standard"
    return Settings(ruleset.game.__name__, skip_forced=config["skip_forced"], **own, **ruleset.options)


def own_observation(config: Mapping[str, Any], observation: Any) -> Any:
    """The function of the tables that the model is shown in place of the env's observation, if any."""
    return table_bytes if config["sparse"] else observation if callable(observation) else None


def build_model(
    config: Mapping[str, Any], env: SolitaireVecEnv, learning_rate: Any, extractor: Any = None
) -> MaskablePPO:
    """The user's `extractor` class takes the place of the shared layers."""
    arguments = config["features_extractor_kwargs"] if extractor else {"widths": tuple(config["shared_layers"])}
    if config["sparse"]:
        if config["device"] != "cpu":
            raise InputError(f"a sparse network runs on the CPU, not on the device {config['device']!r}")
        extractor, arguments["reader"] = SparseLayers, reader_of(kit_for(env.ruleset), env.ruleset, config)
    policy, buffer = (MovesPolicy, MovesBuffer) if config["sparse"] == "moves" else (LeanPolicy, LeanBuffer)
    return MaskablePPO(
        policy,
        env,
        learning_rate,
        **{key: config[key] for key in _AS_IN_SB3},
        rollout_buffer_class=buffer,
        rollout_buffer_kwargs={"value_lambda": config["value_lambda"]},
        policy_kwargs={
            "features_extractor_class": extractor or SharedLayers,
            "features_extractor_kwargs": arguments,
            "net_arch": {"pi": list(config["policy_layers"]), "vf": list(config["value_layers"])},
            "activation_fn": nn.ReLU,
            "optimizer_kwargs": ADAM,
        },
        device=checked_device(config["device"]),
    )


def checked_device(name: str) -> str:
    """SB3 falls back to the CPU in silence; a user who asks for a GPU should hear that there is none."""
    if name != "auto":
        try:
            torch.empty(0, device=name)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return name


def _parameters(model: MaskablePPO) -> dict[str, Tensor]:
    """The parameters by the names in our files, which do not follow SB3's, and a user's extractor's buffers too."""
    policy, extractor = model.policy, model.policy.features_extractor
    is_ours = type(extractor) in (SharedLayers, SparseLayers)
    parts: dict[str, list[nn.Module]] = {
        "shared": [extractor] if is_ours else [],
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "value": [policy.mlp_extractor.value_net, policy.value_net],
    }
    others = {} if is_ours else extractor.state_dict(prefix="extractor.", keep_vars=True)
    if isinstance(extractor, SparseLayers):
        others = {"sparse.rows": extractor.rows}
    return {
        f"{part}.{i}.{name}": parameter
        for part, modules in parts.items()
        for i, layer in enumerate(m for module in modules for m in module.modules() if isinstance(m, nn.Linear))
        for name, parameter in layer.named_parameters()
    } | others


def export_arrays(model: MaskablePPO, with_optimiser: bool = False) -> dict[str, np.ndarray]:
    tensors = _parameters(model)
    if with_optimiser:
        state = model.policy.optimizer.state
        tensors |= {
            f"adam/{name}/{key}": value for name, p in tensors.items() for key, value in state.get(p, {}).items()
        }
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def import_arrays(model: MaskablePPO, arrays: dict[str, np.ndarray]) -> None:
    parameters = _parameters(model)
    given = {name: array.shape for name, array in arrays.items() if not name.startswith("adam/")}
    if given != {name: tuple(parameter.shape) for name, parameter in parameters.items()}:
        raise InputError(
            "the weights do not fit the network: its layers, or its features extractor's code, have changed"
        )
    for name, array in arrays.items():
        tensor = torch.tensor(array, device=model.device)
        if name in parameters:
            parameters[name].data.copy_(tensor)
        else:
            _, parameter, key = name.split("/")
            model.policy.optimizer.state[parameters[parameter]][key] = tensor
