"""The descriptor network: from the ridges around a minutia to a vector for index and re-ranker.

A vector's length, at most 1, says how far it can be trusted.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .correspondences import Correspondence
from .imaging import grid, resampled, splat
from .layers import PlainResidual, plain
from .loop import Batch, Forward, Losses, Schedule, train
from .ridge_maps import CELL, RIDGE_STEP, RidgeMap
from .sketches import minutiae_file

SIDE = 32
STEP = 4
# Those of the patch network, then the four samples of the enhanced ridges in each cell.
PLANES = 11
DIMENSIONS = 64
FINGERS, MINUTIAE_A_FINGER = 20, 8
RATE = 7e-4


class DescriptorNetwork(nn.Module):
    """Reads 128 pixels, turned so that the minutia points up."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            plain(PLANES, 32, 2, 4),
            plain(32, 32),
            plain(32, 64, 2, 4),
            PlainResidual(64),
            PlainResidual(64),
            nn.Flatten(),
        )
        self.vector = nn.Linear(64 * 8 * 8, DIMENSIONS)
        self.trust = nn.Linear(64 * 8 * 8, 1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        features = self.trunk(planes)
        trust = torch.sigmoid(0.05 * self.trust(features).float() + 1.5)
        return functional.normalize(self.vector(features).float()) * trust


def surroundings(ridge_map: RidgeMap, frames: np.ndarray, a: complex, b: complex) -> np.ndarray:
    """The network's input for each frame, with the view's point `z` taken from `a z + b z*`.

    The worker's view has `a = 1` and `b = 0`. Others scale, shear or mirror the print.
    """
    centres = (frames[:, 0] + 1j * frames[:, 1]).astype(np.complex64)[:, None]
    turns = (1j * np.exp(1j * frames[:, 2])).astype(np.complex64)[:, None]
    determinant = abs(a) ** 2 - abs(b) ** 2

    def sampled(planes: np.ndarray, cell: int, side: int) -> np.ndarray:
        offsets = grid(side, SIDE * STEP / side).reshape(-1)
        return resampled(planes, (centres + (a * offsets + b * offsets.conj()) * turns) / cell)

    def in_view(steps: np.ndarray) -> np.ndarray:
        steps = steps * turns.conj()
        return np.asarray((a.conjugate() * steps - b * steps.conj()) / determinant)

    cos, sin, mask, frequency = sampled(ridge_map.planes.transpose(2, 0, 1), CELL, SIDE)
    flow = (cos + 1j * sin) * turns.conj() ** 2
    clarity = np.abs(flow)
    # This is the square of the tangent's image, found without taking a root.
    flow = a.conjugate() ** 2 * flow + b * b * flow.conj() - 2 * a.conjugate() * b * clarity
    flow *= clarity / (np.abs(flow) + 1e-6)
    frequency += 1.75 * float(np.log(abs(determinant))) * mask

    spots = in_view(ridge_map.spots - centres) / STEP + (SIDE - 1) / 2 * (1 + 1j)
    axes = np.exp(1j * np.angle(in_view(np.exp(1j * ridge_map.minutiae[:, 2]))))
    values = np.stack([np.ones(axes.shape), axes.real, axes.imag], 2) * ridge_map.minutiae[:, 3:]

    view = np.empty((len(frames), PLANES, SIDE, SIDE), np.float32)
    for number, plane in enumerate([flow.real, flow.imag, mask, frequency]):
        view[:, number] = plane.reshape(-1, SIDE, SIDE)
    view[:, 4:7] = 4 * splat(spots, values, SIDE).transpose(0, 3, 1, 2)
    ridges = sampled(ridge_map.ridges, RIDGE_STEP, 2 * SIDE).reshape(-1, SIDE, 2, SIDE, 2)
    view[:, 7:] = ridges.transpose(0, 2, 4, 1, 3).reshape(-1, 4, SIDE, SIDE) * view[:, 2:3]
    return view


def _pairs(rng: np.random.Generator, shared: Correspondence) -> list[np.ndarray]:
    """Both sides of a few minutiae. Moving and stretching both alike makes new identities."""
    count = MINUTIAE_A_FINGER
    order = rng.permutation(len(shared.clean_frames))
    chosen = np.resize(order, count)
    # A minutia that is used again is replaced by a point some way from it.
    distances = np.where(np.arange(count) < len(order), 14 * (rng.random(count) < 0.3), 30)
    shifts = distances * rng.uniform(0.7, 1.3, count) * np.exp(2j * np.pi * rng.random(count))
    a, b = complex(np.exp(rng.normal(0, 0.09))), complex(rng.normal(0, 0.05))
    a, b = (-b, -a) if rng.random() < 0.5 else (a, b)
    polarity, both_marked = rng.choice([-1, 1]), rng.random() < 0.06
    sides = []
    for ridge_map, frames in (
        (shared.latent, shared.latent_frames[chosen]),
        (shared.clean, shared.clean_frames[chosen]),
    ):
        moves = shifts * np.exp(1j * frames[:, 2]) + rng.normal(0, 1, (count, 2)) @ [1, 1j]
        frames = frames + np.column_stack([moves.real, moves.imag, rng.normal(0, 0.04, count)])
        if both_marked or rng.random() < 0.025:
            ridge_map = minutiae_file(rng, ridge_map)
        sides.append(surroundings(ridge_map, frames, a, b))
        sides[-1][:, -4:] *= polarity
    return sides


def _losses(forward: Forward, batch: Batch) -> Losses:
    vectors = forward(batch[0].contiguous(memory_format=torch.channels_last))
    latents, cleans = vectors.chunk(2)
    # The index keeps only the signs of a gallery print's vector.
    soft_signs = torch.tanh(24 * cleans) / DIMENSIONS**0.5

    def contrast(gallery: torch.Tensor) -> torch.Tensor:
        # The margin keeps easy pairs improving, as a gallery far larger than the batch needs.
        scores = 36 * latents @ gallery.T - 2.5 * torch.eye(len(latents), device=gallery.device)
        return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal().mean() / 2

    return {
        "vectors": contrast(cleans),
        "signs": 0.3 * contrast(soft_signs),
        # The votes' threshold takes unrelated vectors to have a mean product of zero.
        "centring": 5 * vectors.mean(0).square().sum(),
    }


def train_descriptors(
    fingers: list[list[Correspondence]], work: Path, schedule: Schedule
) -> DescriptorNetwork:
    """Carries on from the work folder's `descriptors.pt`."""
    weights = np.sqrt([len({id(one.clean) for one in finger}) for finger in fingers])

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        chosen = rng.choice(len(fingers), FINGERS, len(fingers) < FINGERS, weights / weights.sum())
        pairs = [_pairs(rng, fingers[at][rng.integers(len(fingers[at]))]) for at in chosen]
        return [np.concatenate([pair[side] for side in (0, 1) for pair in pairs])]

    network = DescriptorNetwork()
    train(network, batch, _losses, work / "descriptors.pt", schedule, RATE)
    return network
