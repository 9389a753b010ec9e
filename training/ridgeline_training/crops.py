"""The front end's examples: a crop of a simulated photograph, with the labels of its print."""

import numpy as np
import torch

from .imaging import grid, resampled
from .labels import Labels
from .marks import crime_scene, deposit
from .noise import Noise
from .surfaces import Scenery, photographed, written_on
from .warps import Placement, Warp

STRIDE = 4
HEAT_SIGMA = 4.0

# Channels of the front end's output, which has one cell for 4 x 4 pixels.
CHANNELS = 12
MASK, FLOW, RIDGES = slice(0, 1), slice(1, 3), slice(3, 7)
HEAT, OFFSET, DIRECTION = slice(7, 8), slice(8, 10), slice(10, 12)

CLEAN_SHARE = 0.17
# A crop at least this wide shows a whole mark, and what lies around it.
WIDE = 320


def example(
    rng: np.random.Generator, prints: list[Labels], scenery: Scenery, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """An image of 8-bit grey levels and its targets: an exemplar, a mark or a bare surface."""
    noise, labels = Noise(rng, side), prints[rng.integers(len(prints))]
    placement = _placement(noise, labels)
    grey, relief, area = resampled(labels.planes, placement.sources(), "border")
    kind, polarity = rng.random(), 1
    if kind < CLEAN_SHARE:
        image = photographed(noise, written_on(noise, scenery, grey, 0.4), 0.3)
        if noise.chance(0.15):
            image, polarity = 1 - image, -1
    else:
        is_empty = kind > (0.8 if side >= WIDE else 0.96)
        if side >= WIDE or noise.chance(0.4):
            centre = complex(*rng.uniform(-70, 70, 2))
            area = area * noise.blob(centre, noise.between(75, 190))
        severity = noise.between(0.3, 1.25)
        area = area * (not is_empty)
        ink = area if is_empty else deposit(noise, grey, relief, area, severity)
        if noise.chance(0.3 if is_empty else 0.1):
            # A touch that slid, and left no ridges.
            smear = noise.blob(complex(*rng.uniform(-0.5, 0.5, 2)) * side, noise.between(40, 140))
            smear *= np.clip(0.5 + 0.2 * noise.field(1, 4, noise.between(2, 8)), 0, 1)
            ink = np.maximum(ink, smear * (1 - area))
        if noise.chance(0.06):
            # The fainter ridges of an earlier touch cross the mark.
            earlier = prints[rng.integers(len(prints))]
            ridges = resampled(earlier.ridges, _placement(noise, earlier).sources())
            ink = np.clip(ink + (ridges + 1) * area * noise.between(0.04, 0.15), 0, 1)
        image, polarity = crime_scene(noise, scenery, ink, severity)
    target = _targets(labels, placement) * (area[2::STRIDE, 2::STRIDE] > 0.3)
    target[RIDGES] *= polarity
    return np.rint(image[None] * 255).astype(np.uint8), target.astype(np.float16)


def transposed(images: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A batch of examples with x and y exchanged."""
    channels = _channels(targets.mT, (0, 1, 2, 3, 5, 4, 6, 7, 9, 8, 11, 10), negated=(1,))
    return images.mT, channels


def upside_down(images: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A batch of examples after half a turn."""
    order = (0, 1, 2, 6, 5, 4, 3, 7, 8, 9, 10, 11)
    return images.flip(2, 3), _channels(targets.flip(2, 3), order, negated=(8, 9, 10, 11))


def _channels(
    targets: torch.Tensor, order: tuple[int, ...], negated: tuple[int, ...]
) -> torch.Tensor:
    return torch.stack([-targets[:, at] if at in negated else targets[:, at] for at in order], 1)


def _placement(noise: Noise, labels: Labels) -> Placement:
    """Any rotation, either hand, a child's ridges or a large thumb's, and some stretch."""
    rows, columns = np.nonzero(labels.mask[::8, ::8])
    spots = (columns + 1j * rows) * 8
    centre = spots[noise.rng.integers(len(spots))]
    centre += (spots.mean() - centre) * noise.between(0, 0.7)
    warp = Warp.random(noise.rng, 0, 0, 0, noise.between(0.02, 0.07))
    warp.terms[0] = noise.ratio(0.74, 1.4)
    return Placement(
        noise.side, complex(centre), noise.between(0, 2 * np.pi), warp, noise.chance(0.5)
    )


def _targets(labels: Labels, placement: Placement) -> np.ndarray:
    cells = placement.side // STRIDE
    target = np.zeros((CHANNELS, cells, cells), np.float32)
    sources = placement.sources(STRIDE)
    tangent = np.exp(1j * resampled(labels.orientation, sources, mode="nearest"))
    # The inverse of the Jacobian takes the ridges' tangent from the print to the crop.
    down, right = np.gradient(sources)
    tangent = (right - 1j * down).conj() * tangent - (right + 1j * down) * tangent.conj()
    flow = tangent**2 / (np.abs(tangent) ** 2 + 1e-9)
    ridges = resampled(labels.ridges, placement.sources(2)).reshape(cells, 2, cells, 2)
    target[MASK], target[FLOW] = 1, [flow.real, flow.imag]
    target[RIDGES] = ridges.transpose(1, 3, 0, 2).reshape(4, cells, cells)

    x, y, angles, qualities = labels.minutiae.astype(np.float64).T
    spots = x + 1j * y + (0.5 + 0.5j)
    near = np.abs(spots - placement.centre) < placement.side
    spots, angles, qualities = spots[near], angles[near], qualities[near]
    centres = grid(cells, STRIDE) + placement.side / 2 * (1 + 1j)
    for position, direction, certainty in zip(
        placement.positions(spots).tolist(),
        placement.directions(spots, angles).tolist(),
        np.clip((qualities - 0.2) / 0.4, 0, 1).tolist(),
        strict=True,
    ):
        column, row = int(position.real // STRIDE), int(position.imag // STRIDE)
        if not (-2 <= column < cells + 2 and -2 <= row < cells + 2):
            continue
        rows, columns = slice(max(row - 3, 0), row + 4), slice(max(column - 3, 0), column + 4)
        offset, around = position - centres[rows, columns], target[:, rows, columns]
        heat = np.exp(np.abs(offset) ** 2 / (-2 * HEAT_SIGMA**2)) * certainty
        own = np.empty((5, *heat.shape), np.float32)
        own[0], own[1], own[2] = heat, offset.real / STRIDE, offset.imag / STRIDE
        own[3], own[4] = direction.real, direction.imag
        np.copyto(around[HEAT.start :], own, where=heat > around[HEAT.start])
    return target
