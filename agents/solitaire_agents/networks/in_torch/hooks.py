"""Checks what a custom network's `forward_train` and `postprocess_rollout` return."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from solitaire_env.core.errors import BadOutputError

PPO_LOSSES = ("policy_gradient", "value", "entropy")
"""PPO logs its own losses under these names, followed by `_loss`."""


def checked_training_output(output: Any, masks: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """Check what `forward_train` returned for a minibatch, and return it as the logits, the values and the losses."""
    if not (isinstance(output, tuple | list) and len(output) == 3 and isinstance(output[2], Mapping)):
        raise BadOutputError(
            f"forward_train must return (logits, values, a dict of named losses), but it returned {_describe(output)}"
        )
    logits, values, losses = output
    for name, tensor, shape in (("logits", logits, masks.shape), ("values", values, masks.shape[:-1])):
        if not (torch.is_tensor(tensor) and tensor.shape == shape):
            raise BadOutputError(f"forward_train must return {name} of shape {tuple(shape)}, not {_describe(tensor)}")
    for name, loss in losses.items():
        if not (isinstance(name, str) and name.isidentifier()) or name in PPO_LOSSES:
            raise BadOutputError(
                f"forward_train returned a loss named {name!r}. Name each loss with letters, digits and underscores, "
                f"and avoid the names of PPO's own losses: {', '.join(PPO_LOSSES)}"
            )
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.is_floating_point()):
            raise BadOutputError(
                f"forward_train's loss {name!r} must be a float tensor with one number, such as a mean, "
                f"not {_describe(loss)}"
            )
        if not loss.isfinite():
            raise BadOutputError(f"forward_train's loss {name!r} is NaN or infinite")
    return logits, values, {name: loss.float().reshape(()) for name, loss in losses.items()}


def checked_additions(output: Any, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Check what `postprocess_rollout` returned for the rollout `given`. Return the new tensors, and any rewards."""
    if not isinstance(output, Mapping):
        raise BadOutputError(f"postprocess_rollout must return a dict of tensors, not {_describe(output)}")
    rewards = given["rewards"]
    axes = tuple(rewards.shape)
    additions = {key: tensor for key, tensor in output.items() if key == "rewards" or tensor is not given.get(key, ...)}
    for key, tensor in additions.items():
        if key != "rewards" and key in (*given, "starts", "state"):
            raise BadOutputError(
                f"postprocess_rollout returned {key!r}, which is a reserved key of the rollout. "
                "Only 'rewards' may be replaced, so give this tensor another name"
            )
        if not (torch.is_tensor(tensor) and (tensor.shape if key == "rewards" else tensor.shape[:2]) == axes):
            wanted = "of shape" if key == "rewards" else "whose first two axes are"
            raise BadOutputError(
                f"postprocess_rollout's {key!r} must be a tensor {wanted} (steps, envs) = {axes}, "
                f"not {_describe(tensor)}"
            )
    if "rewards" in additions:
        additions["rewards"] = additions["rewards"].float()
        if not additions["rewards"].isfinite().all():
            raise BadOutputError("postprocess_rollout's 'rewards' contain NaN or infinity")
    return {key: tensor.to(rewards.device) for key, tensor in additions.items()}


def _describe(value: Any) -> str:
    if torch.is_tensor(value):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    if isinstance(value, tuple | list):
        return f"({', '.join(type(member).__name__ for member in value[:8])})"
    return "None" if value is None else f"a value of type {type(value).__name__}"
