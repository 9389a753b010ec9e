"""Reads a print that arrives as a file of minutiae, as the worker's `sketch` does."""

import numpy as np

from .ridge_maps import CELL, RidgeMap

# An examiner marks only the minutiae that are this plain to see.
MARKED_QUALITY = 0.35
REACH, SPREAD = 36, 24


def sketch(reported: np.ndarray, cells: tuple[int, ...]) -> RidgeMap:
    """Guesses the flow in a grid of `cells` from the directions of the minutiae."""
    minutiae = reported[np.argsort(-reported[:, 3])]
    minutiae[:, 3] **= 0.5
    rows, columns = (np.arange(side, dtype=np.float32) + 0.5 for side in cells)
    centres = (columns + 1j * rows[:, None]) * CELL
    distances = np.abs(centres[..., None] - (minutiae[:, 0] + 1j * minutiae[:, 1]))
    weights = minutiae[:, 3] * np.exp(-0.5 * np.minimum(distances / SPREAD, 6) ** 2)
    doubled = 2 * minutiae[:, 2]
    flow = weights @ np.column_stack([np.cos(doubled), np.sin(doubled)])
    flow /= weights.sum(2, keepdims=True) + 0.1
    mask = (distances < REACH).any(2, keepdims=True)
    planes = np.concatenate([flow * mask, mask, 0 * mask], 2, dtype=np.float32)
    return RidgeMap(planes, np.zeros((1, 1), np.float32), minutiae)


def marked_by_hand(rng: np.random.Generator, ridge_map: RidgeMap) -> RidgeMap:
    """Simulates an examiner's file of the plainest minutiae."""
    minutiae = ridge_map.minutiae[ridge_map.minutiae[:, 3] > MARKED_QUALITY]
    minutiae[:, :3] += rng.normal(0, [1.5, 1.5, 0.08], (len(minutiae), 3))
    minutiae[:, 3] = 1
    return sketch(minutiae, ridge_map.mask.shape)
