"""What is known about one clean print.

Positions are pixels at 500 ppi. Angles are atan2(dy, dx) with y down, in radians.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from .imaging import blurred
from .marks import ridge_relief

DIRECTIONS = 12
# Lists the files of each finger. It is written once they are all there.
FINGERS = "fingers.json"


@dataclass
class Labels:
    """A print with its targets, and the minutiae that MINDTCT `reported` in it.

    Minutiae have the columns x, y, direction and quality.
    """

    image: np.ndarray
    mask: np.ndarray
    orientation: np.ndarray
    ridges: np.ndarray
    minutiae: np.ndarray
    reported: np.ndarray

    @cached_property
    def planes(self) -> np.ndarray:
        """Grey levels, relief and mask, ready to be resampled together."""
        return touch_planes(self.image, self.mask)

    def save(self, path: Path) -> None:
        """Writes the file whole or not at all."""
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.savez(file, **vars(self))
        partial.rename(path)


def touch_planes(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The rim is blank, so that no ridge is drawn out beyond the edge of the print's image."""
    planes = np.stack([image / 255, ridge_relief(image), blurred(mask.astype(np.float32), 1.5)])
    blank = np.array([np.quantile(image[::4, ::4], 0.9) / 255, 0, 0])[:, None, None]
    planes[:, [0, -1]], planes[:, :, [0, -1]] = blank, blank
    return planes.astype(np.float32)


def load_labels(folder: Path) -> list[list[Labels]]:
    """The labelled prints of each finger."""
    fingers = json.loads((folder / FINGERS).read_text())
    return [[Labels(**np.load(folder / f"{key}.npz")) for key in keys] for keys in fingers]


def ridge_wave(image: np.ndarray, mask: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """The enhanced image: +1 on dark ridges, -1 in valleys, near 0 where no wave is seen."""
    grey = image.astype(np.float32)
    wave = blurred(grey, 5) - grey
    for _ in range(2):
        wave = wave * mask
        wave = wave / np.sqrt(blurred(wave * wave, 10) + 1e-2)
        analytic = _steered(wave, orientation)
        wave = analytic.real / np.sqrt(np.abs(analytic) ** 2 + 0.08)
    return (wave * mask).astype(np.float16)


def _steered(wave: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """Band-passes each pixel across its own ridge direction."""
    height, width = wave.shape
    shape = [side + 16 + -side % 16 for side in wave.shape]
    spectrum = np.fft.fft2(wave.astype(np.float32), shape)
    fy = np.fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    fx = np.fft.fftfreq(shape[1]).astype(np.float32)[None]
    step = np.pi / DIRECTIONS
    nearest = np.rint(orientation / step).astype(int) % DIRECTIONS
    analytic = np.zeros(wave.shape, np.complex64)
    for index in range(DIRECTIONS):
        cos, sin = float(np.cos(index * step)), float(np.sin(index * step))
        along, across = fx * cos + fy * sin, fy * cos - fx * sin
        band = np.log(np.maximum(across, 1e-4) * 9) / 0.36
        response = np.fft.ifft2(spectrum * np.exp(-(band**2 + (along / 0.03) ** 2) / 2))
        np.copyto(analytic, 2 * response[:height, :width], where=nearest == index)
    return analytic
