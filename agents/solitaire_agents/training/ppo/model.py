"""Builds MaskablePPO from a config, and turns its weights into plain arrays and back."""

from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.muon import Muon
from solitaire_agents.training.ppo.policy import LeanBuffer, LeanPolicy, SharedLayers
from solitaire_env.core.errors import InputError, blaming

_ADAM: dict[str, Any] = {"eps": 1e-5, "fused": True}


def build_model(config: PPOConfig, env: VecEnv, extractor: Any = None) -> MaskablePPO:
    """The user's `extractor` class takes the place of the shared layers."""
    return MaskablePPO(
        LeanPolicy,
        env,
        learning_rate=LinearSchedule(config.learning_rate, config.final_learning_rate, 1.0),
        n_steps=config.n_steps,
        batch_size=config.batch_size,
        n_epochs=config.n_epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        ent_coef=config.ent_coef,
        vf_coef=config.vf_coef,
        max_grad_norm=config.max_grad_norm,
        rollout_buffer_class=LeanBuffer,
        policy_kwargs={
            "features_extractor_class": extractor or SharedLayers,
            "features_extractor_kwargs": config.features_extractor_kwargs
            if extractor
            else {"widths": config.shared_layers},
            "net_arch": {"pi": list(config.policy_layers), "vf": list(config.value_layers)},
            "activation_fn": nn.ReLU,
            "optimizer_kwargs": _ADAM,
        },
        device=checked_device(config.device),
    )


def choose_optimiser(model: MaskablePPO, config: PPOConfig) -> None:
    """For our own runs. A model that is handed to the user keeps SB3's Adam in float32, which SB3 can save and load."""
    policy: Any = model.policy
    policy.in_bfloat16 = config.bfloat16 and _has_bfloat16(model.device)
    options = {"lr": config.learning_rate, "weight_decay": config.weight_decay, **_ADAM}
    if config.optimizer == "muon":
        hidden = (*policy.features_extractor.modules(), *policy.mlp_extractor.modules())
        matrices: list[Any] = [layer.weight for layer in hidden if isinstance(layer, nn.Linear)]
        dtype = torch.bfloat16 if policy.in_bfloat16 else torch.float32
        policy.optimizer = Muon(policy.parameters(), matrices, dtype, **options)
    else:
        policy.optimizer = torch.optim.AdamW(policy.parameters(), **options)


def check_extractor(extractor: Any, config: PPOConfig, space: Any, observations: np.ndarray) -> None:
    part = f"the features extractor {name_of(extractor)}"
    if not (isinstance(extractor, type) and issubclass(extractor, BaseFeaturesExtractor)):
        raise InputError(f"{part} must be a subclass of SB3's BaseFeaturesExtractor: give the class itself")
    with blaming(part), torch.no_grad():
        trial = cast(Any, extractor)(space, **config.features_extractor_kwargs).eval()
        features = trial(torch.from_numpy(observations))
    checked_output(
        part, features.numpy() if isinstance(features, Tensor) else features, len(observations), (trial.features_dim,)
    )


def _has_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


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
    is_ours = type(extractor) is SharedLayers
    parts: dict[str, list[nn.Module]] = {
        "shared": [extractor] if is_ours else [],
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "value": [policy.mlp_extractor.value_net, policy.value_net],
    }
    return {
        f"{part}.{i}.{name}": parameter
        for part, modules in parts.items()
        for i, layer in enumerate(m for module in modules for m in module.modules() if isinstance(m, nn.Linear))
        for name, parameter in layer.named_parameters()
    } | ({} if is_ours else extractor.state_dict(prefix="extractor.", keep_vars=True))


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
