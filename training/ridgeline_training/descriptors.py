"""The descriptor network: from the ridges around a minutia to a vector for the re-ranker.

A vector's length, at most 1, says how far it can be trusted.
"""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .encounters import Encounter
from .flows import doubled_flow, grid, splat
from .layers import Residual, block
from .loop import Forward, Losses, export, train
from .sightings import CELL, RIDGE_STEP, Sighting

SIDE = 32
STEP = 4
# Those of the patch network, then the four samples of the enhanced ridges in each cell.
PLANES = 11
DIMENSIONS = 64
FINGERS, MINUTIAE_A_FINGER = 32, 6
MARKED_QUALITY = 0.35


class DescriptorNetwork(nn.Module):
    """Reads 128 pixels, turned so that the minutia points up."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            block(PLANES, 32, 2, 4), block(32, 32), block(32, 64, 2, 4), Residual(64), nn.Flatten()
        )
        self.vector = nn.Sequential(
            nn.Linear(64 * 8 * 8, DIMENSIONS, bias=False), nn.BatchNorm1d(DIMENSIONS, affine=False)
        )
        self.trust = nn.Linear(64 * 8 * 8, 1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        features = self.trunk(planes)
        trust = torch.sigmoid(0.05 * self.trust(features).float() + 1.5)
        return functional.normalize(self.vector(features).float()) * trust


def surroundings(
    sighting: Sighting, frames: np.ndarray, scale: float = 1, *, mirrored: bool = False
) -> np.ndarray:
    """The network's input for each frame, planes last, as if the print were shrunk by `scale`."""
    centres = (frames[:, 0] + 1j * frames[:, 1]).astype(np.complex64)[:, None]
    turns = (1j * np.exp(1j * frames[:, 2])).astype(np.complex64)[:, None]

    def sampled(planes: np.ndarray, cell: int, side: int) -> np.ndarray:
        offsets = grid(side, SIDE * STEP / side).reshape(-1) * scale
        offsets = -offsets.conj() if mirrored else offsets
        points = (centres + offsets * turns) / cell - (0.5 + 0.5j)
        return cv2.remap(planes, points.view(np.float32).reshape(*points.shape, 2), None, 1)

    planes = sampled(sighting.planes, CELL, SIDE)
    doubled_flow(planes)[:] *= turns.conj() ** 2
    planes[..., 3] += 3.5 * np.log(scale) * planes[..., 2]
    spots = (sighting.spots - centres) * turns.conj() / scale
    axes = np.exp(1j * sighting.minutiae[:, 2]) * turns.conj()
    if mirrored:
        planes[..., 1] *= -1
        spots, axes = -spots.conj(), -axes.conj()
    values = np.stack([np.ones(axes.shape), axes.real, axes.imag], 2) * sighting.minutiae[:, 3:]
    heat = 4 * splat(spots / STEP + (SIDE - 1) / 2 * (1 + 1j), values, SIDE)

    planes = planes.reshape(-1, SIDE, SIDE, 4)
    ridges = sampled(sighting.ridges, RIDGE_STEP, 2 * SIDE).reshape(-1, SIDE, 2, SIDE, 2)
    ridges = ridges.transpose(0, 1, 3, 2, 4).reshape(planes.shape) * planes[..., 2:3]
    return np.concatenate([planes, heat, ridges], 3)


def _marked(sighting: Sighting) -> Sighting:
    """Stands in for a file of minutiae, which has no ridges and no doubts."""
    minutiae = sighting.minutiae[sighting.minutiae[:, 3] > MARKED_QUALITY]
    minutiae[:, 3] = 1
    planes = cv2.GaussianBlur(sighting.planes, (0, 0), 2) * np.array([1, 1, 1, 0], np.float32)
    return Sighting(planes, np.zeros((1, 1), np.float32), minutiae)


def _pairs(rng: np.random.Generator, encounter: Encounter) -> list[np.ndarray]:
    """Both sides of a few minutiae. Moving and scaling both alike makes new identities."""
    chosen = rng.permutation(len(encounter.clean_frames))[:MINUTIAE_A_FINGER]
    count, mirrored, scale = len(chosen), rng.random() < 0.5, np.exp(rng.normal(0, 0.08))
    shifts = (rng.normal(0, 14, (count, 2)) @ [1, 1j]) * (rng.random(count) < 0.25)
    sides = []
    for sighting, frames in (
        (encounter.latent, encounter.latent_frames[chosen]),
        (encounter.clean, encounter.clean_frames[chosen]),
    ):
        moves = shifts * np.exp(1j * frames[:, 2]) + rng.normal(0, 1, (count, 2)) @ [1, 1j]
        frames = frames + np.column_stack([moves.real, moves.imag, rng.normal(0, 0.04, count)])
        sighting = _marked(sighting) if rng.random() < 0.04 else sighting
        sides.append(surroundings(sighting, frames, float(scale), mirrored=mirrored))
    polarity = rng.choice([-1, 1])
    for side in sides:
        side[..., -4:] *= polarity
    return sides


def train_descriptors(fingers: list[list[Encounter]], work: Path, steps: int) -> None:
    """Writes `models/descriptors.onnx` in the work folder."""
    network = DescriptorNetwork()
    weights = np.sqrt([len({id(one.clean) for one in finger}) for finger in fingers])

    def losses(forward: Forward, rng: np.random.Generator) -> Losses:
        chosen = rng.choice(len(fingers), FINGERS, len(fingers) < FINGERS, weights / weights.sum())
        pairs = [_pairs(rng, fingers[at][rng.integers(len(fingers[at]))]) for at in chosen]
        planes = np.concatenate([pair[side] for side in (0, 1) for pair in pairs])
        # A batch of one size lets the convolutions reuse their plans.
        count, kept = len(planes) // 2, FINGERS * (MINUTIAE_A_FINGER - 1)
        planes = np.concatenate([planes[:count][:kept], planes[count:][:kept]])
        latents, cleans = forward(torch.from_numpy(planes).permute(0, 3, 1, 2)).chunk(2)
        # The margin keeps easy pairs improving, as a gallery far larger than the batch needs.
        scores = 36 * latents @ cleans.T - 2.5 * torch.eye(len(latents))
        mates = (scores.log_softmax(0) + scores.log_softmax(1)).diagonal()
        return {"descriptor": -mates.mean() / 2}

    train(network, losses, work / "descriptors.pt", steps, 3e-3)
    export(network, torch.zeros(1, PLANES, SIDE, SIDE), [0], work / "models/descriptors.onnx")
