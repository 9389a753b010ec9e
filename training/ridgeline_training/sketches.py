"""Simulates a print that arrives as a file of minutiae, as the worker's `sketch` then reads it."""

import numpy as np

from .imaging import blurred, doubled_flow
from .ridge_maps import CELL, RidgeMap

# An examiner marks only the minutiae that are this plain to see.
MARKED_QUALITY = 0.35
REACH, SPREAD = 36, 24


def minutiae_file(rng: np.random.Generator, ridge_map: RidgeMap) -> RidgeMap:
    """The minutiae are an examiner's, or those of an extractor such as MINDTCT."""
    minutiae = ridge_map.minutiae[ridge_map.minutiae[:, 3] > MARKED_QUALITY]
    minutiae[:, :3] += rng.normal(0, [1.5, 1.5, 0.08], (len(minutiae), 3))
    minutiae[:, 3] = 1
    if rng.random() < 0.5:
        minutiae[:, 3] = rng.uniform(0.4, 1, len(minutiae))
        spurious = _spurious(rng, ridge_map, int(len(minutiae) * rng.uniform(0.2, 1.1)))
        minutiae = np.concatenate([minutiae[rng.random(len(minutiae)) < 0.85], spurious])
    if rng.random() < 0.15:
        minutiae[:, 3] = 1

    rows, columns = (np.arange(side, dtype=np.float32) + 0.5 for side in ridge_map.mask.shape)
    centres = (columns + 1j * rows[:, None]) * CELL
    distances = np.abs(centres[..., None] - (minutiae[:, 0] + 1j * minutiae[:, 1]))
    weights = minutiae[:, 3] * np.exp(-0.5 * np.minimum(distances / SPREAD, 6) ** 2)
    doubled = 2 * minutiae[:, 2]
    flow = weights @ np.column_stack([np.cos(doubled), np.sin(doubled)])
    flow /= weights.sum(2, keepdims=True) + 0.1
    mask = (distances < REACH).any(2, keepdims=True)
    planes = np.concatenate([flow * mask, mask, 0 * mask], 2, dtype=np.float32)
    return RidgeMap(planes, np.zeros((1, 1), np.float32), minutiae)


def _spurious(rng: np.random.Generator, ridge_map: RidgeMap, count: int) -> np.ndarray:
    """False minutiae lie along the ridges, most of them at the border or where ridges are faint."""
    flow = doubled_flow(ridge_map.planes)
    chances = (ridge_map.mask * (1.05 - blurred(np.abs(flow), 1.5)).clip(0.05)).astype(float)
    cells = rng.choice(chances.size, count, p=chances.ravel() / chances.sum())
    rows, columns = np.unravel_index(cells, chances.shape)
    x, y = (np.stack([columns, rows]) + rng.random((2, count))) * CELL
    directions = np.angle(flow[rows, columns]) / 2 + np.pi * rng.integers(2, size=count)
    return np.stack([x, y, directions, rng.uniform(0.2, 0.65, count)], 1, dtype=np.float32)
