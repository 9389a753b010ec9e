"""Random choices and random fields, from which marks and surfaces are made."""

import cmath
from functools import cache

import numpy as np

from .imaging import grid, resampled

BANK_SIDE = 1280
SCALES = (0.6, 1.2, 2.0, 3.5, 7.0, 16.0, 40.0)


@cache
def _bank(scale: float) -> np.ndarray:
    """White noise that is blurred by `scale` pixels, with unit variance."""
    white = np.random.default_rng(int(scale * 10)).standard_normal((BANK_SIDE,) * 2)
    frequency = np.hypot(np.fft.fftfreq(BANK_SIDE)[:, None], np.fft.rfftfreq(BANK_SIDE))
    noise = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * (np.pi * scale * frequency) ** 2))
    return np.asarray(noise / noise.std(), np.float32)


class Noise:
    """A source of randomness for square images of one size."""

    def __init__(self, rng: np.random.Generator, side: int) -> None:
        self.rng, self.side = rng, side

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def ratio(self, low: float, high: float) -> float:
        """Like `between`, but even on a log scale."""
        return float(low * (high / low) ** self.rng.random())

    def axes(self) -> np.ndarray:
        """Each pixel's position from the centre, in a frame that is turned at random."""
        return grid(self.side, 1) * cmath.exp(1j * self.between(0, 2 * np.pi))

    def field(self, finest: int, coarsest: int, stretch: float = 1.0) -> np.ndarray:
        """Unit noise at one of `SCALES[finest..=coarsest]`, drawn out in a random direction."""
        bank = _bank(SCALES[self.rng.integers(finest, coarsest + 1)])
        if stretch == 1:
            top, left = self.rng.integers(BANK_SIDE - self.side, size=2)
            return bank[top : top + self.side, left : left + self.side]
        points = self.axes()
        points.real /= stretch
        middle = complex(*self.rng.uniform(0.3, 0.7, 2)) * BANK_SIDE
        return resampled(bank, points + middle, "reflection")

    def blob(self, centre: complex, radius: float) -> np.ndarray:
        """An irregular patch: 1 inside and 0 outside, with a sharp or a fading edge."""
        offsets = (grid(self.side, 1) - centre) * cmath.exp(1j * self.between(0, np.pi))
        aspect = self.ratio(1, 1.4)
        distance = np.sqrt((offsets.real * aspect) ** 2 + (offsets.imag / aspect) ** 2)
        inside = radius - distance + self.field(6, 6) * self.between(2, 20)
        return np.asarray(np.clip(inside / self.ratio(1.5, 60) + 0.5, 0, 1))
