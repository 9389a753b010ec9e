"""The patch network: from an aligned print's planes to Gu's ten patch vectors.

An identity is a real ridge flow with mostly invented minutiae, so there is no end of them.
Identities that share a flow are each other's hard negatives.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .flows import Flow, sample
from .imaging import splat
from .inference import export
from .layers import Residual, block
from .loop import Batch, Forward, Losses, Schedule, train
from .ridge_maps import CELL
from .views import impression, pick_flow, reshaped
from .warps import Warp

SIDE = 52
PLANES = 7
DIMENSIONS = 128
SOURCE_SIDE = 60
FLOWS, IDENTITIES_A_FLOW = 20, 2
MIN_FOREGROUND = 0.25


class PatchNetwork(nn.Module):
    """Gives the central patch (416 pixels), then nine of 224 pixels, 96 apart."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(block(PLANES, 32, 2, 6), block(32, 64, 2, 4), Residual(64))
        self.local = nn.Sequential(
            nn.Conv2d(64, DIMENSIONS, 7, 3), nn.BatchNorm2d(DIMENSIONS, affine=False)
        )
        self.central = nn.Sequential(
            block(64, 48, 2), nn.Conv2d(48, DIMENSIONS, 7), nn.BatchNorm2d(DIMENSIONS, affine=False)
        )

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        features = self.trunk(planes)
        vectors = torch.cat([self.central(features).flatten(2), self.local(features).flatten(2)], 2)
        return vectors.transpose(1, 2)


def _scattered(rng: np.random.Generator, flow: Flow, per_cell: float) -> np.ndarray:
    """Minutiae at random spots, pointing either way along the flow."""
    rows, columns = np.nonzero(flow.planes[..., 2] > 0.5)
    pick = rng.permutation(len(rows))[: rng.poisson(len(rows) * per_cell)]
    cos, sin = flow.planes[rows[pick], columns[pick], :2].T
    direction = np.arctan2(sin, cos) / 2 + np.pi * rng.integers(2, size=len(pick))
    x, y = (np.stack([columns[pick], rows[pick]]) + rng.random((2, len(pick)))) * CELL
    return np.stack([x, y, direction], 1)


def _identity(rng: np.random.Generator, flow: Flow) -> np.ndarray:
    real_share = rng.uniform(0, 0.5)
    kept = flow.minutiae[rng.random(len(flow.minutiae)) < real_share]
    return np.concatenate(
        [kept, _scattered(rng, flow, rng.uniform(0.022, 0.042) * (1 - real_share))]
    )


def _view(
    rng: np.random.Generator, flow: Flow, minutiae: np.ndarray, severity: float
) -> np.ndarray:
    warp = Warp.random(
        rng, 8.5, np.radians(4.5), 0.015 + 0.025 * severity, 0.014 + 0.014 * severity
    )
    planes = impression(rng, flow, warp, SIDE, severity)
    false = _scattered(rng, flow, rng.uniform(0.003, 0.008 + 0.02 * severity))
    x, y, direction = np.concatenate([minutiae, false]).T
    spots = warp.undo(x + 1j * y - complex(*flow.centre)) + rng.normal(0, 2.5, (len(x), 2)) @ [
        1,
        1j,
    ]
    direction = direction - np.angle(warp.terms[0]) + rng.normal(0, 0.12, len(x))
    direction += np.pi * (rng.random(len(x)) < 0.02 + 0.04 * severity)

    spots += SIDE * CELL / 2 * (1 + 1j)
    there = sample(Flow(planes, minutiae, flow.centre), np.append(spots, 0)[None], 0.0)[0, :-1]
    clarity = np.hypot(there[:, 0], there[:, 1])
    true_quality = rng.normal(0.75 - 0.22 * severity, 0.22, len(minutiae))
    quality = np.concatenate([true_quality, rng.exponential(0.13, len(false)) + 0.15]) * clarity
    quality *= (quality > 0.15) & (rng.random(len(x)) > 0.04 + 0.2 * severity)
    values = np.minimum(quality, 1)[:, None] * np.stack(
        [np.ones(len(x)), np.cos(direction), np.sin(direction)], 1
    )
    return np.dstack([planes, 4 * splat(spots / CELL - (0.5 + 0.5j), values, SIDE)])


def _losses(forward: Forward, batch: Batch) -> Losses:
    planes = batch[0].permute(0, 3, 1, 2)
    vectors, mask = forward(planes), planes[:, 2:3]
    foreground = torch.cat([mask.mean((2, 3)), functional.avg_pool2d(mask, 28, 12).flatten(1)], 1)
    valid = (foreground > MIN_FOREGROUND).float()
    unit = functional.normalize(vectors, dim=2)
    both = torch.einsum("ap,bp->pab", valid[0::2], valid[1::2])
    cosines = torch.einsum("apd,bpd->pab", unit[0::2], unit[1::2]) * both
    whole = cosines.sum(0) / (10 * both.sum(0) + 1e-3).sqrt()

    def contrast(scores: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
        mates = (scores.log_softmax(-1) + scores.log_softmax(-2)).diagonal(dim1=-2, dim2=-1)
        return -(mates * counted).sum() / (2 * counted.sum() + 1)

    shared = both.diagonal(dim1=1, dim2=2)
    # The margin keeps easy mates improving, as a gallery far larger than the batch needs.
    margin = 0.1 * torch.eye(len(whole), device=whole.device)
    return {
        "patch": contrast(14 * (cosines - margin), shared),
        "whole": 0.5 * contrast(24 * (whole - margin), shared.amax(0)),
    }


def train_patches(
    real: list[list[Flow]], synthetic: list[list[Flow]], work: Path, schedule: Schedule
) -> None:
    """Writes `models/patches.onnx` in the work folder."""
    network = PatchNetwork()

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        views = []
        for _ in range(FLOWS):
            flow = reshaped(rng, pick_flow(rng, real, synthetic), SOURCE_SIDE)
            for _ in range(IDENTITIES_A_FLOW):
                minutiae = _identity(rng, flow)
                views += [_view(rng, flow, minutiae, rng.uniform(0, worst)) for worst in (0.3, 1.2)]
        return [np.stack(views)]

    train(network, batch, _losses, work / "patches.pt", schedule, 3e-3)
    export(network, torch.zeros(1, PLANES, SIDE, SIDE), [0], work / "models/patches.onnx")
