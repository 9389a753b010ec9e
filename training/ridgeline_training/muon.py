"""Muon (Jordan and others, 2024): momentum whose step has even singular values."""

import torch

ROUNDS = 4
# An odd polynomial that drives every singular value towards 1.
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
MOMENTUM = 0.92


def _evened(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _evened(matrix.T).T
    first, third, fifth = POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, third * gram + fifth * gram @ gram, matrix, beta=first)
    return matrix


class Muon(torch.optim.Optimizer):
    """For kernels. Its steps are as large as AdamW's, so the two share a rate."""

    def __init__(self, kernels: list[torch.nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(kernels, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            step = _evened(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            kernel.mul_(1 - group["lr"] * group["decay"])
            kernel.add_(step.view(kernel.shape), alpha=-0.2 * group["lr"] * max(step.shape) ** 0.5)
