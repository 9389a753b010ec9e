"""What the front end reports of an image. The worker computes the same planes and minutiae."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from .crops import DIRECTION, FLOW, HEAT, MASK, OFFSET, RIDGES, STRIDE
from .front_end import FrontEnd
from .loop import DEVICE, halved_precision

CELL = 8
RIDGE_STEP = 2
MIN_QUALITY = 0.15


@dataclass
class RidgeMap:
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


class Reader:
    """Runs a trained front end on images of 8-bit grey levels at 500 ppi."""

    def __init__(self, network: FrontEnd) -> None:
        self.network = network

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> RidgeMap:
        padded = np.pad(image, [(0, -side % 32) for side in image.shape], mode="edge")
        grey = torch.from_numpy(padded)[None, None].to(DEVICE) / 255
        with halved_precision():
            output = self.network.to(DEVICE)(grey)[0].float().cpu().contiguous()

        ridges = functional.pixel_shuffle(output[RIDGES], 2)
        mask = functional.avg_pool2d(output[MASK].sigmoid(), 2) > 0.5
        planes = torch.cat([functional.avg_pool2d(output[FLOW], 2), mask, _frequency(ridges)])
        planes = (planes * mask).permute(1, 2, 0).contiguous()
        return RidgeMap(planes.numpy(), ridges[0].numpy(), _minutiae(output, mask[0].numpy()))


def _frequency(wave: torch.Tensor) -> torch.Tensor:
    """The log ratio of slope energy to wave energy, which is 0 at a period of about 9 pixels."""
    slope = wave.diff(dim=1, append=wave[:, -1:]) ** 2 + wave.diff(append=wave[..., -1:]) ** 2
    energies = functional.avg_pool2d(torch.cat([slope, wave * wave]), CELL // RIDGE_STEP)
    top, bottom = functional.avg_pool2d(energies, 5, 1, 2).chunk(2)
    return (2 * ((top + 0.017) / (1.7 * bottom + 0.017)).log()).clamp(-2, 2)


def _minutiae(output: torch.Tensor, mask: np.ndarray) -> np.ndarray:
    """Best first."""
    heat = output[HEAT].sigmoid()
    peaks = (heat == functional.max_pool2d(heat, 3, 1, 1)) & (heat > MIN_QUALITY)
    rows, columns = np.nonzero(peaks[0].numpy() & mask.repeat(2, 0).repeat(2, 1))
    found = output.numpy()[:, rows, columns]
    x, y = (np.stack([columns, rows]) + 0.5 + found[OFFSET]) * STRIDE
    cos, sin = found[DIRECTION]
    minutiae = np.stack([x, y, np.arctan2(sin, cos), heat[0].numpy()[rows, columns]], 1)
    return np.asarray(minutiae[np.argsort(-minutiae[:, 3])], np.float32)
