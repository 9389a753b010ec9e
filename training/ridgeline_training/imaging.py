"""Resampling and blurring with NumPy and PyTorch alone, which is all that a bundle may need.

A position is a complex number `x + iy` in pixels, and the first pixel's centre is `0.5 + 0.5i`.
"""

from functools import cache

import numpy as np
import torch
from torch.nn import functional


@cache
def grid(side: int, step: float) -> np.ndarray:
    """Complex centres of a square of cells around the origin."""
    axis = (np.arange(side) - (side - 1) / 2) * step
    return (axis[None] + 1j * axis[:, None]).astype(np.complex64)


def resampled(
    planes: np.ndarray, points: np.ndarray, outside: str = "zeros", mode: str = "bilinear"
) -> np.ndarray:
    """The last two axes of `planes` at a table of positions. `outside` is PyTorch's padding."""
    height, width = planes.shape[-2:]
    spots = points.astype(np.complex64)
    spots.real *= 2 / width
    spots.imag *= 2 / height
    spots -= np.complex64(1 + 1j)
    values = functional.grid_sample(
        torch.from_numpy(planes).float().reshape(1, -1, height, width),
        torch.view_as_real(torch.from_numpy(spots))[None],
        mode,
        outside,
        align_corners=False,
    )
    return np.asarray(values.numpy().reshape(*planes.shape[:-2], *points.shape))


def blurred(image: np.ndarray, across: float, down: float | None = None) -> np.ndarray:
    """A Gaussian blur with these standard deviations in pixels."""
    for sigma in (across if down is None else down, across):
        reach = int(2.4 * sigma + 0.5)
        taps = np.exp(-0.5 * (np.arange(reach + 1, dtype=np.float32) / sigma) ** 2)
        taps /= 2 * taps.sum() - taps[0]
        rows = len(image)
        padded = image[np.clip(np.arange(-reach, rows + reach), 0, rows - 1)]
        image = padded[reach : reach + rows] * taps[0]
        for step in range(1, reach + 1):
            image += (padded[reach - step :][:rows] + padded[reach + step :][:rows]) * taps[step]
        image = image.T
    return image


def doubled_flow(planes: np.ndarray) -> np.ndarray:
    """The first two planes as one complex array that shares their memory."""
    return planes.view(np.complex64)[..., 0]


def splat(cells: np.ndarray, values: np.ndarray, side: int) -> np.ndarray:
    """Shares each row of values among the four cells around its complex position."""
    axis = np.arange(side, dtype=np.float32)
    cells, values = cells.astype(np.complex64), values.astype(np.float32)
    across = np.maximum(1 - np.abs(cells.real[..., None] - axis), 0)
    down = np.maximum(1 - np.abs(cells.imag[..., None] - axis), 0)
    planes = values.swapaxes(-1, -2)[..., None, :] * down.swapaxes(-1, -2)[..., None, :, :]
    return np.moveaxis(planes @ across[..., None, :, :], -3, -1)
