"""Muon (Jordan and others, 2024) for the hidden layers' matrices, and Adam for the other parameters."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.8
ITERATIONS = 5
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
"""Jordan's coefficients. Applied a few times, it takes every singular value from (0, 1] to near 1."""
ADAMS_STEP = 0.2
"""About the root mean square of Adam's step, which Muon's is scaled to, so that both can share one learning rate."""


class Muon(torch.optim.Adam):
    """Torch's own Muon computes in bfloat16 on any processor, which is very slow on most."""

    dtype = torch.float32
    """That in which it orthogonalises."""

    def __init__(self, parameters: Iterable[Tensor], matrices: list[int], weight_decay: float, **options: Any) -> None:
        """`matrices` are places among the parameters. Only those decay."""
        super().__init__(parameters, **options)
        self._matrices = [self.param_groups[0]["params"][place] for place in matrices]
        self._decay = weight_decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for matrix in self._matrices:
            if matrix.grad is not None:
                if not self.state[matrix]:  # Adam's `load_state_dict` wants a step.
                    self.state[matrix] = {"exp_avg": torch.zeros_like(matrix), "step": matrix.new_zeros(())}
                momentum = self.state[matrix]["exp_avg"].lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).to(self.dtype))
                matrix.mul_(1 - rate * self._decay).sub_(direction, alpha=rate * ADAMS_STEP * max(matrix.shape) ** 0.5)
                matrix.grad = None  # So that Adam leaves it alone.
        return super().step(closure)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
