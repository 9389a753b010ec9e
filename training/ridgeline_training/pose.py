"""The pose network: every cell of ridge flow votes on where an upright finger's core lies.

The worker shows it the print at 24 rotations. One softmax over all their cells is then a
distribution over poses, with several peaks when a fragment is ambiguous.
"""

import cmath
from pathlib import Path

import numpy as np
import torch
from torch import nn

from .flows import Flow, sample
from .imaging import grid
from .inference import export
from .layers import Residual, block, doubled
from .loop import Batch, Forward, Losses, Schedule, train
from .ridge_maps import CELL
from .views import impression, pick_flow
from .warps import Warp

ROTATIONS = 24
POSE_CELL = 16
SIDE = 32
SOURCE_SIDE = 64
BATCH = 16
NEAR = (-2, -1, 1, 2)
FAR = range(3, ROTATIONS - 2)


class PoseNetwork(nn.Module):
    """From flow and mask, on a side that is a multiple of 4, to a logit for each cell."""

    def __init__(self) -> None:
        super().__init__()
        self.down1 = block(3, 16)
        self.down2 = nn.Sequential(block(16, 32, 2), block(32, 32))
        self.down4 = nn.Sequential(
            block(32, 48, 2), Residual(48), Residual(48), block(48, 32, size=1)
        )
        self.up2 = nn.Sequential(block(32, 32), block(32, 16, size=1))
        self.up1 = nn.Sequential(block(16, 16), nn.Conv2d(16, 1, 1))

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        at1 = self.down1(planes)
        at2 = self.down2(at1)
        at2 = self.up2(at2 + doubled(self.down4(at2)))
        return torch.mul(self.up1(at1 + doubled(at2)), 3)


def _example(rng: np.random.Generator, flow: Flow) -> tuple[np.ndarray, np.ndarray]:
    """One impression upright, nearly upright and at two wrong rotations, and its core."""
    severity = rng.uniform(0, 1.4)
    planes = impression(rng, flow, Warp.random(rng, 0, 0, 0.13, 0.05), SOURCE_SIDE, severity)
    middle = SOURCE_SIDE * CELL / 2
    seen = Flow(planes, flow.minutiae, np.full(2, middle))
    centroid = (grid(SOURCE_SIDE, CELL) * planes[..., 2]).sum() / (planes[..., 2].sum() + 1)
    origin = complex(centroid) + complex(*rng.uniform(-32, 32, 2))
    steps = np.array([0, rng.choice(NEAR), *rng.choice(FAR, 2)]) + rng.uniform(-0.5, 0.5)
    turns = steps * 2 * np.pi / ROTATIONS
    points = grid(SIDE, POSE_CELL)
    views = [
        sample(seen, complex(middle, middle) + origin + points * cmath.exp(1j * turn), turn)
        for turn in turns
    ]
    distance = np.abs(points + origin * np.exp(-1j * turns[0]))
    target = np.exp(-(distance**2 - distance.min() ** 2) / (2 * 9.0**2))
    return np.stack(views)[..., :3], (target / target.sum()).astype(np.float32)


def train_pose(
    real: list[list[Flow]], synthetic: list[list[Flow]], work: Path, schedule: Schedule
) -> None:
    """Writes `models/pose.onnx` in the work folder."""
    network = PoseNetwork()
    # Each sampled rotation stands for this many of the 24.
    stands_for = torch.tensor([1, len(NEAR), len(FAR) / 2, len(FAR) / 2]).log()[:, None]

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        examples = (_example(rng, pick_flow(rng, real, synthetic)) for _ in range(BATCH))
        views, targets = zip(*examples, strict=True)
        return [np.concatenate(views), np.stack(targets)]

    def losses(forward: Forward, batch: Batch) -> Losses:
        views, targets = batch
        logits = forward(views.permute(0, 3, 1, 2))
        chances = (logits.reshape(BATCH, 4, -1) + stands_for.to(logits)).flatten(1).log_softmax(1)
        target = targets.flatten(1)
        return {"pose": -(chances[:, : SIDE * SIDE] * target).sum(1).mean()}

    train(network, batch, losses, work / "pose.pt", schedule, 4e-3)
    export(network, torch.zeros(1, 3, SIDE, SIDE), [0, 2, 3], work / "models/pose.onnx")
