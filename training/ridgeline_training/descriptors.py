"""The descriptor network: from the ridges around a minutia to a vector for index and re-ranker.

A vector's length, at most 1, says how far it can be trusted.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .atlas import Atlas
from .correspondences import Correspondences
from .layers import Correction, convolution, corrections
from .loop import HAS_GPU, Batch, Forward, Losses, Schedule, train

SIDE = 32
STEP = 4
# Those of the patch network, then the four samples of the enhanced ridges in each cell.
PLANES = 11
DIMENSIONS = 64
# A batch has this many pairs of prints, and this many minutiae of each.
PAIRS, MINUTIAE_A_PAIR = 512 if HAS_GPU else 20, 6
RATE = 1.5e-3 if HAS_GPU else 2e-4


class DescriptorNetwork(nn.Module):
    """Reads 128 pixels, turned so that the minutia points up."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            convolution(PLANES, 48, 2, 4),
            Correction(48),
            convolution(48, 96, 2, 4),
            corrections(96, 2),
            convolution(96, 128, 2, 2),
            Correction(128),
            nn.Flatten(),
        )
        self.vector = nn.Linear(128 * 4 * 4, DIMENSIONS)
        self.trust = nn.Linear(128 * 4 * 4, 1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        features = self.trunk(planes)
        trust = torch.sigmoid(0.05 * self.trust(features).float() + 1.5)
        return functional.normalize(self.vector(features).float()) * trust


def _placings(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """The views of both sides' frames. Moving and stretching both alike makes new identities."""
    count = frames.shape[1]

    def scatter(deviation: float, sides: int = 1) -> np.ndarray:
        return np.asarray(rng.normal(0, deviation, (sides, count, 2)) @ [1, 1j])

    def some(share: float) -> np.ndarray:
        return np.less(rng.random(count), share)

    turns = 1j * np.exp(1j * frames[..., 2])
    shifts = scatter(13) * some(0.45) + scatter(1, 2)
    a = np.exp(rng.normal(0, 0.1, count) + 1j * rng.normal(0, 0.08, count))
    a, b = a * np.where(some(0.1), -1, 1), scatter(0.065)
    mirrored = some(0.5)
    a, b = np.where(mirrored, -b, a), np.where(mirrored, -a, b)
    # A finger that is pushed or twisted stretches one side and not the other.
    strain = np.where(some(0.25), 1, 0.4)
    c, d = np.exp(scatter(0.04, 2) * strain), scatter(0.04, 2) * strain
    a, b = c * a + d * b.conj(), c * b + d * a.conj()
    centres = frames[..., 0] + 1j * frames[..., 1] + shifts * turns
    return np.stack([centres, a * turns, b * turns], 2).astype(np.complex64)


def _half_planes(rng: np.random.Generator, count: int, share: float, nearest: float) -> np.ndarray:
    """Rows of a direction and a distance in cells. All but a `share` lie out of view."""
    angles, distances = rng.uniform(0, 2 * np.pi, count), rng.uniform(nearest, 12, count)
    distances[rng.random(count) > share] = SIDE
    return np.column_stack([np.cos(angles), np.sin(angles), distances]).astype(np.float32)


def _beyond(half_planes: torch.Tensor) -> torch.Tensor:
    """1 in the cells past each line, and 0 before it."""
    cos, sin, distance = half_planes[..., None, None, None].unbind(1)
    axis = torch.arange(SIDE, device=half_planes.device) - (SIDE - 1) / 2
    return ((cos * axis + sin * axis[:, None] - distance) / 2 + 0.5).clamp(0, 1)


def _contrast(probes: torch.Tensor, mates: torch.Tensor, handicap: torch.Tensor) -> torch.Tensor:
    scores = 36 * probes @ mates.T - handicap
    return -(scores.log_softmax(0).diagonal() + scores.log_softmax(1).diagonal()).mean() / 2


def train_descriptors(shared: Correspondences, work: Path, schedule: Schedule) -> DescriptorNetwork:
    """Carries on from the work folder's `descriptors.pt`."""
    atlas = Atlas(shared.maps)
    fingers = np.array([one.finger for one in shared.found])
    maps = np.array([(one.probe.map, one.mate.map) for one in shared.found]).T
    frames = np.concatenate([(one.probe.frames, one.mate.frames) for one in shared.found], 1)
    counts = np.array([len(one.probe.frames) for one in shared.found])
    starts = counts.cumsum() - counts

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        chosen = rng.choice(len(counts), PAIRS, p=counts**0.5 / (counts**0.5).sum())
        # Evenly spaced from a random start, so that a minutia is seldom taken twice.
        spaced = rng.random((PAIRS, 1)) + np.arange(MINUTIAE_A_PAIR) / MINUTIAE_A_PAIR
        rows = (starts[chosen, None] + (spaced % 1 * counts[chosen, None]).astype(int)).ravel()
        chosen = chosen.repeat(MINUTIAE_A_PAIR)
        return [
            maps[:, chosen].ravel(),
            _placings(rng, frames[:, rows]).reshape(-1, 3),
            fingers[chosen],
            np.tile(rng.choice([-1, 1], len(rows)), 2).astype(np.float32),
            np.tile(_half_planes(rng, len(rows), 0.25, 3), (2, 1)),
            _half_planes(rng, 2 * len(rows), 0.12, 2),
        ]

    def viewed(batch: Batch) -> Batch:
        numbers, placings, finger, polarity, grafts, edges = batch
        views = atlas.views(numbers, placings, SIDE, STEP)
        views[:, -4:] *= polarity[:, None, None, None]
        # A piece of another finger, grafted on to both sides, makes a new identity too.
        others = views.unflatten(0, (2, -1)).roll(MINUTIAE_A_PAIR, 1).flatten(0, 1)
        views = views.lerp(others, _beyond(grafts)) * (1 - _beyond(edges))
        return [views.contiguous(memory_format=torch.channels_last), finger]

    def losses(forward: Forward, batch: Batch) -> Losses:
        views, finger = batch
        vectors = forward(views)
        probes, mates = vectors.chunk(2)

        # Two views of one finger may show the same minutia, so they are not taken for impostors.
        # The margin keeps easy pairs improving, as a gallery far larger than the batch needs.
        handicap = ((finger[:, None] == finger) * 99.0).fill_diagonal_(2.5)
        # The index keeps only the signs of a gallery print's vector.
        soft_signs = torch.tanh(24 * mates) / DIMENSIONS**0.5
        return {
            "vectors": _contrast(probes, mates, handicap),
            "signs": 0.5 * _contrast(probes, soft_signs, handicap),
            # The votes' threshold takes unrelated vectors to have a mean product of zero.
            "centring": 5 * vectors.mean(0).square().sum(),
        }

    network = DescriptorNetwork()
    train(network, batch, losses, work / "descriptors.pt", schedule, RATE, viewed)
    return network
