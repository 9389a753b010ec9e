"""What the front end reports of an image. The worker computes the same planes and minutiae."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import scipy.special

from .front_end import DIRECTION, FLOW, HEAT, MASK, OFFSET, RIDGES, STRIDE
from .inference import open_network

CELL = 8
RIDGE_STEP = 2
LEAST_QUALITY = 0.15


@dataclass
class Sighting:
    """`planes` has a cell for 8 x 8 pixels: doubled-angle flow (2), mask and ridge frequency.

    `ridges` has a sample for 2 x 2 pixels. `minutiae` has x, y, direction and quality.
    """

    planes: np.ndarray
    ridges: np.ndarray
    minutiae: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        return self.planes[..., 2]

    @property
    def spots(self) -> np.ndarray:
        """The minutiae's complex positions."""
        return np.asarray(self.minutiae[:, 0] + 1j * self.minutiae[:, 1])


class Eye:
    """The trained front end of a work folder."""

    def __init__(self, work: Path) -> None:
        self.session = open_network(work / "models/front-end.onnx")

    def __call__(self, image: np.ndarray) -> Sighting:
        padded = np.pad(image, [(0, -side % 32) for side in image.shape], mode="edge")
        grey = padded[None, None].astype(np.float32) / 255
        output = self.session.run(None, {"input": grey})[0][0]

        height, width = output.shape[1:]
        ridges = output[RIDGES].reshape(2, 2, height, width).transpose(2, 0, 3, 1)
        ridges = ridges.reshape(2 * height, 2 * width)
        mask = _halved(scipy.special.expit(output[MASK][0])) > 0.5
        planes = [*map(_halved, output[FLOW]), np.ones(mask.shape), _frequency(ridges)]
        stacked = (np.dstack(planes) * mask[..., None]).astype(np.float32)
        return Sighting(stacked, ridges, _minutiae(output, mask))


def _halved(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _frequency(wave: np.ndarray) -> np.ndarray:
    """The log ratio of slope energy to wave energy, which is 0 at a period of about 9 pixels."""
    slope = (
        np.diff(wave, axis=0, append=wave[-1:]) ** 2
        + np.diff(wave, axis=1, append=wave[:, -1:]) ** 2
    )
    top, bottom = (cv2.blur(_halved(_halved(energy)), (5, 5)) for energy in (slope, wave * wave))
    return np.asarray(np.clip(2 * np.log((top + 0.017) / (1.7 * bottom + 0.017)), -2, 2))


def _minutiae(output: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Best first."""
    heat = scipy.special.expit(output[HEAT][0])
    peaks = (heat == cv2.dilate(heat, np.ones((3, 3)))) & (heat > LEAST_QUALITY)
    rows, columns = np.nonzero(peaks & mask.repeat(2, 0).repeat(2, 1))
    x, y = (np.stack([columns, rows]) + 0.5 + output[OFFSET][:, rows, columns]) * STRIDE
    cos, sin = output[DIRECTION][:, rows, columns]
    minutiae = np.stack([x, y, np.arctan2(sin, cos), heat[rows, columns]], 1)
    return np.asarray(minutiae[np.argsort(-minutiae[:, 3])], np.float32)
