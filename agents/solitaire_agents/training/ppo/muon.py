"""Muon (Jordan and others, 2024) for the hidden layers' matrices, and Adam for the other parameters."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.8
ITERATIONS = 5
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
"""Jordan's coefficients. Applying this polynomial a few times takes every singular value from (0, 1] to near 1."""
ADAMS_STEP = 0.2
"""The typical root mean square of Adam's step. Muon's step is scaled to it, so that both share one learning rate."""


class Muon(torch.optim.Adam):
    """Muon and Adam as one optimiser. Torch's own Muon always computes in bfloat16, which is very slow on most CPUs."""

    dtype = torch.float32
    """The precision in which the updates are orthogonalised."""

    def __init__(self, parameters: Iterable[Tensor], matrices: list[int], weight_decay: float, **options: Any) -> None:
        """Create the optimiser. `matrices` indexes the parameters that Muon trains, and only those get weight decay."""
        super().__init__(parameters, **options)
        self._matrices = [self.param_groups[0]["params"][place] for place in matrices]
        self._decay = weight_decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for matrix in self._matrices:
            if matrix.grad is not None:
                if not self.state[matrix]:  # Adam's `load_state_dict` requires a step count.
                    self.state[matrix] = {"exp_avg": torch.zeros_like(matrix), "step": matrix.new_zeros(())}
                momentum = self.state[matrix]["exp_avg"].lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).to(self.dtype))
                matrix.mul_(1 - rate * self._decay).sub_(direction, alpha=rate * ADAMS_STEP * max(matrix.shape) ** 0.5)
                matrix.grad = None  # So that Adam leaves it alone.
        for weight, state in self.state.items():
            if weight.grad is not None and "exp_avg_sq" not in state:  # Muon trained it before the run was resumed.
                state.clear()
        return super().step(closure)


@torch.enable_grad()
def hidden_matrices(module: nn.Module, call: Callable[[], Any]) -> list[int]:
    """Return the indices of the parameters that Muon trains: the weight of each `Linear` layer that feeds another.

    The remaining `Linear` layers are output layers. `call` must run the module, which shows what feeds what.
    This changes the module, so pass a spare copy.
    """
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]
    inputs: list[Tensor] = []
    for layer in layers:
        layer.register_forward_pre_hook(
            lambda _, given, named: inputs.extend([*given, *named.values()]), with_kwargs=True
        )
    for weight in module.parameters():  # A layer that is frozen now may be trained later.
        weight.requires_grad_(weight.is_floating_point())
    call()

    total = sum(tensor.abs().sum() for tensor in inputs)
    if isinstance(total, Tensor) and total.requires_grad:
        total.backward()  # Only a weight that some layer's input depends on gets a gradient.
    weights = {dict(layer.named_parameters()).get("weight") for layer in layers}
    return [index for index, weight in enumerate(module.parameters()) if weight in weights and weight.grad is not None]


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
