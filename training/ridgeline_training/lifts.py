"""Simulates a latent from a clean print: turned, stretched, partial and degraded."""

import cmath
from dataclasses import dataclass

import cv2
import numpy as np

from .degrade import Degrader
from .flows import grid
from .sightings import CELL
from .views import Warp


@dataclass
class Lift:
    """A square image, and where it came from in the print."""

    image: np.ndarray
    centre: complex
    turn: float
    warp: Warp

    def from_print(self, spots: np.ndarray) -> np.ndarray:
        """Where complex positions of the print lie in the image."""
        middle = len(self.image) / 2 * (1 + 1j)
        return self.warp.undo((spots - self.centre) * cmath.exp(-1j * self.turn)) + middle


def simulate_lift(
    rng: np.random.Generator, image: np.ndarray, mask: np.ndarray, side: int, severity: float
) -> Lift:
    """`mask` has a cell for 8 x 8 pixels of the image."""
    rows, columns = np.nonzero(mask) if mask.any() else np.nonzero(mask == 0)
    pick = rng.integers(len(rows))
    centre = complex(columns[pick] + columns.mean(), rows[pick] + rows.mean()) * CELL / 2
    strain, turn = rng.uniform(0, 1), rng.uniform(0, 2 * np.pi)
    warp = Warp.random(rng, 0, 0, 0.08 * strain, 0.045 * strain)
    source = centre - (0.5 + 0.5j) + warp(grid(side, 1)) * cmath.exp(1j * turn)
    across, down = source.real.copy(), source.imag.copy()
    grey = cv2.remap(image, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    area = cv2.remap(cv2.resize(mask, None, fx=CELL, fy=CELL), across, down, cv2.INTER_LINEAR)
    degrader = Degrader(rng, grey.shape)
    area *= degrader.area(np.full(2, side / 2), degrader.between(85, 175))
    latent = degrader.latent(grey.astype(np.float32) / 255, area, severity, None)
    pixels = np.rint(255 * (1 - latent if degrader.chance(0.15) else latent)).astype(np.uint8)
    return Lift(pixels, centre, turn, warp)
