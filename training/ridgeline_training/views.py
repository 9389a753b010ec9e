"""Simulates what the front end would report for another impression of a finger."""

import cmath

import numpy as np

from .flows import Flow, sample
from .imaging import doubled_flow, grid
from .noise import Noise
from .ridge_maps import CELL
from .warps import Warp


def pick_flow(
    rng: np.random.Generator, real: list[list[Flow]], synthetic: list[list[Flow]]
) -> Flow:
    """A flow in either hand. Synthetic ones are rolled, and show what plain prints leave out."""
    fingers = synthetic if synthetic and rng.random() < 0.25 else real
    mates = fingers[rng.integers(len(fingers))]
    flow = mates[rng.integers(len(mates))]
    if rng.random() < 0.5:
        return flow
    width = flow.planes.shape[1] * CELL
    return Flow(
        np.ascontiguousarray(flow.planes[:, ::-1]) * np.array([1, -1, 1, 1], np.float32),
        flow.minutiae * [-1, 1, -1] + [width, 0, np.pi],
        flow.centre * [-1, 1] + [width, 0],
        -flow.turn,
    )


def reshaped(rng: np.random.Generator, flow: Flow, side: int) -> Flow:
    """A new finger of a similar pattern, upright in the middle of `side` cells."""
    warp = Warp.random(rng, 0, 0, 0.1, 0.04)
    planes = _warped(flow, warp, side)
    planes[..., 3] += rng.normal(0, 0.3) * planes[..., 2]
    x, y, direction = flow.minutiae.T
    moved = warp.undo((x + 1j * y - complex(*flow.centre)) * np.exp(-1j * flow.turn))
    middle = side * CELL / 2
    minutiae = np.stack([moved.real + middle, moved.imag + middle, direction - flow.turn], 1)
    return Flow(planes, minutiae, np.full(2, middle))


def _warped(flow: Flow, warp: Warp, side: int) -> np.ndarray:
    """The planes at the warped positions of a grid in the finger's frame."""
    points = complex(*flow.centre) + warp(grid(side, CELL)) * cmath.exp(1j * flow.turn)
    planes = sample(flow, points, 0.0)
    doubled = doubled_flow(planes)
    clarity = np.abs(doubled)
    down, right = np.gradient(points)
    # The inverse Jacobian takes a tangent t to a multiple of `a t + b t*`; this is its square.
    a, b = (right - 1j * down).conj(), -(right + 1j * down)
    squared = a * a * doubled + b * b * doubled.conj() + 2 * a * b * clarity
    doubled[:] = squared * (clarity / (np.abs(squared) + 1e-6))
    return planes


def impression(
    rng: np.random.Generator, flow: Flow, warp: Warp, side: int, severity: float
) -> np.ndarray:
    """The four planes of an impression. A higher `severity` is smaller and less clear."""
    planes = _warped(flow, warp, side)
    random = Noise(rng, side)
    rows, columns = np.nonzero(planes[..., 2] > 0.5)
    if len(rows) > 0 and random.chance(0.25 + 0.6 * severity):
        pick = rng.integers(len(rows))
        spot = complex(columns[pick], rows[pick]) - (side - 1) / 2 * (1 + 1j)
        offsets = (grid(side, 1) - spot * random.between(0.3, 1)) * cmath.exp(
            1j * random.between(0, np.pi)
        )
        reach = (
            np.hypot(offsets.real, offsets.imag * random.between(1, 1.6)) + random.field(4, 4) * 1.5
        )
        planes *= (reach < random.between(16, 30) - 6 * severity)[..., None]

    doubt = np.clip((random.field(2, 3) + random.between(-1.5, 0.7)) * 0.35 * severity, 0, 0.9)
    error = random.field(1, 2) * (0.05 + 0.9 * doubt)
    doubled_flow(planes)[:] *= (1 - doubt) * (np.cos(error) + 1j * np.sin(error))
    drift = rng.normal(0, 0.1) + random.field(2, 3) * (0.08 + 0.3 * doubt)
    planes[..., 3] += drift * planes[..., 2]
    return planes
