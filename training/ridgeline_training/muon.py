"""Muon (Jordan and others, 2024): momentum whose step has even singular values."""

from collections import defaultdict

import torch

ROUNDS = 4
# An odd polynomial that drives every singular value towards 1.
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
MOMENTUM = 0.92


def _evened(matrices: torch.Tensor) -> torch.Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _evened(matrices.mT).mT
    first, third, fifth = POLYNOMIAL
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(ROUNDS):
        gram = matrices @ matrices.mT
        change = torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth)
        matrices = torch.baddbmm(matrices, change, matrices, beta=first)
    return matrices


class Muon(torch.optim.Optimizer):
    """For kernels. Its steps are as large as AdamW's, so the two share a rate.

    Kernels of one shape step together, since a GPU is slow to start many small operations.
    """

    def __init__(self, kernels: list[torch.nn.Parameter], rate: torch.Tensor, decay: float) -> None:
        super().__init__(kernels, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for kernel in group["params"]:
            by_shape[kernel.shape].append(kernel)
        for kernels in by_shape.values():
            slopes = torch.stack([kernel.grad for kernel in kernels]).flatten(2)
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(slopes))
            momentum.lerp_(slopes, 1 - MOMENTUM)
            steps = _evened(slopes.lerp(momentum, MOMENTUM))
            steps = steps.float() * (0.2 * max(steps.shape[1:]) ** 0.5 * group["lr"])
            for kernel, step in zip(kernels, steps.reshape(-1, *kernels[0].shape), strict=True):
                kernel.sub_(step)
        torch._foreach_mul_(group["params"], 1 - group["lr"] * group["decay"])
