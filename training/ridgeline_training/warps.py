"""How skin stretches from one touch to the next, and where a print lies in a simulated image."""

import cmath
from dataclasses import dataclass

import numpy as np

from .imaging import grid


@dataclass(frozen=True)
class Warp:
    """A smooth map `shift + a z + b z* + c z z + d z z* + e z* z*` of complex positions."""

    shift: complex
    terms: np.ndarray

    @staticmethod
    def random(
        rng: np.random.Generator, shift: float, turn: float, scale: float, bend: float
    ) -> "Warp":
        """Each argument is a standard deviation; `bend` is the stretch 150 pixels out."""
        terms = (
            (rng.normal(size=5) + 1j * rng.normal(size=5))
            * bend
            * np.array([0, 1, *[0.5 / 150] * 3])
        )
        terms[0] = np.exp(rng.normal(0, scale) + 1j * rng.normal(0, turn))
        return Warp(complex(*rng.normal(0, shift, 2)), terms)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        a, b, c, d, e = self.terms.tolist()
        w = z.conj()
        return np.asarray(self.shift + z * (a + c * z + d * w) + w * (b + e * w))

    def undo(self, target: np.ndarray) -> np.ndarray:
        z = (target - self.shift) / self.terms[0]
        for _ in range(4):
            z = z - (self(z) - target) / self.terms[0]
            # Far outside the image the polynomial folds over, and the iteration would run away.
            z = z / np.maximum(np.abs(z) / 2000, 1)
        return np.asarray(z)


@dataclass(frozen=True)
class Placement:
    """Lays a print's `centre` on the middle of a square image: turned, warped, perhaps mirrored."""

    side: int
    centre: complex
    turn: float
    warp: Warp
    mirrored: bool = False

    def sources(self, step: int = 1) -> np.ndarray:
        """The position in the print of each cell of `step` pixels in the image."""
        points = grid(self.side // step, step)
        points = -points.conj() if self.mirrored else points
        return self.centre + self.warp(points) * cmath.exp(1j * self.turn)

    def positions(self, spots: np.ndarray) -> np.ndarray:
        """Where positions of the print lie in the image."""
        points = self.warp.undo((spots - self.centre) * cmath.exp(-1j * self.turn))
        return (-points.conj() if self.mirrored else points) + self.side / 2 * (1 + 1j)

    def frames(self, frames: np.ndarray) -> np.ndarray:
        """Where rows of x, y and direction in the print lie in the image."""
        spots = frames[:, 0] + 1j * frames[:, 1]
        places, directions = self.positions(spots), self.directions(spots, frames[:, 2])
        return np.column_stack([places.real, places.imag, np.angle(directions)])

    def directions(self, spots: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """The unit vectors in the image of directions at positions of the print."""
        steps = self.positions(spots + np.exp(1j * angles)) - self.positions(spots)
        return np.asarray(steps / (np.abs(steps) + 1e-9))
