"""What a model gets for our own runs. One that is handed to the user keeps SB3's own Adam in float32."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.core.libraries import WAIT_POLICY
from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.sb3.sparse_policy import SparseLayers
from solitaire_agents.training.ppo.building import ADAM
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.muon import Muon
from solitaire_env.core.errors import InputError, blaming


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """The caller's come back afterwards. Even a network's first weights depend on the number of threads."""
    threads_before = torch.get_num_threads()
    flushed_before = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_num_threads(threads)
    # Adam's averages for inputs that are nearly always 0 decay into denormals, which are slow.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)


def torch_threads(config: PPOConfig) -> int:
    """Beside a sparse layer, torch's own work is too small to be worth waking every thread for."""
    return max(config.threads // 2, 1) if config.sparse else config.threads


def share_out_sparse_layer(model: MaskablePPO, threads: int) -> None:
    if isinstance(model.policy.features_extractor, SparseLayers):
        model.policy.features_extractor.threads = threads


def stop_spinning(parked: ThreadPoolExecutor) -> None:
    """Make torch's threads sleep while they wait, though it was loaded before `require_training` could say so.

    GNU OpenMP hardly spins while it has more threads than cores (see GOMP_SPINCOUNT in its manual). So the `parked`
    thread starts that many, which sleep until it ends.
    """
    if sys.platform == "linux" and WAIT_POLICY not in os.environ:
        parked.submit(_start_threads, len(os.sched_getaffinity(0)) + 1).result()


def _start_threads(count: int) -> None:
    with torch_settings(count):
        torch.ones(2**17)  # Large enough to be shared out.


def choose_optimiser(model: MaskablePPO, config: PPOConfig) -> None:
    policy: Any = model.policy
    policy.in_bfloat16 = config.bfloat16 and _has_bfloat16(model.device)
    options = {"lr": config.learning_rate, "weight_decay": config.weight_decay, **ADAM}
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
        tried = cast(Any, extractor)(space, **config.features_extractor_kwargs).eval()
        features = tried(torch.from_numpy(observations))
    checked_output(
        part, features.numpy() if isinstance(features, Tensor) else features, len(observations), (tried.features_dim,)
    )


def _has_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
