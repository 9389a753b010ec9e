"""What the front end reports of an image. The worker computes the same planes and minutiae."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from .crops import DIRECTION, FLOW, HEAT, MASK, OFFSET, RIDGES, STRIDE
from .front_end import FrontEnd, FrontEnds
from .layers import doubled
from .loop import DEVICE, HAS_GPU, halved_precision

CELL = 8
RIDGE_STEP = 2
MIN_QUALITY = 0.15
MAX_MINUTIAE = 160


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
        self.network = network.to(DEVICE, memory_format=torch.channels_last)

    def __call__(self, image: np.ndarray) -> RidgeMap:
        # A GPU plans afresh for each size of image, so it is given few.
        multiple = 256 if HAS_GPU else 32
        padded = np.pad(image, [(0, -side % multiple) for side in image.shape], mode="edge")
        return self.batch(torch.from_numpy(padded)[None], image.shape)[0]

    @torch.no_grad()
    def batch(self, images: torch.Tensor, size: tuple[int, ...] = ()) -> list[RidgeMap]:
        """The sides are multiples of 32. What lies past `size` is padding."""
        with halved_precision():
            outputs = self.network(images[:, None].to(DEVICE) / 255).float().contiguous()
        rows, columns = (side // CELL * 2 for side in size or images.shape[1:])
        outputs = outputs[..., :rows, :columns]

        ridges = functional.pixel_shuffle(outputs[:, RIDGES], 2)
        mask = functional.avg_pool2d(outputs[:, MASK].sigmoid(), 2) > 0.5
        flow = functional.avg_pool2d(outputs[:, FLOW], 2)
        planes = (torch.cat([flow, mask, _frequency(ridges)], 1) * mask).permute(0, 2, 3, 1)
        heat = outputs[:, HEAT].sigmoid()
        peaks = (heat == functional.max_pool2d(heat, 3, 1, 1)) & (heat > MIN_QUALITY)
        found = torch.cat([outputs[:, OFFSET], outputs[:, DIRECTION], heat], 1)
        found *= peaks * doubled(mask.float())
        parts = (it.contiguous().cpu().numpy() for it in (planes, ridges[:, 0].half(), found))
        return [
            RidgeMap(flow, wave, _minutiae(rest)) for flow, wave, rest in zip(*parts, strict=True)
        ]


class Readers:
    """One for each front end."""

    def __init__(self, networks: FrontEnds) -> None:
        self.quick, self.latent = Reader(networks.quick), Reader(networks.latent)


def _frequency(wave: torch.Tensor) -> torch.Tensor:
    """The log ratio of slope energy to wave energy, which is 0 at a period of about 9 pixels."""
    down, across = wave.diff(dim=2, append=wave[:, :, -1:]), wave.diff(append=wave[..., -1:])
    energies = torch.cat([down * down + across * across, wave * wave], 1)
    energies = functional.avg_pool2d(energies, CELL // RIDGE_STEP)
    top, bottom = functional.avg_pool2d(energies, 5, 1, 2).chunk(2, 1)
    return (2 * ((top + 0.017) / (1.7 * bottom + 0.017)).log()).clamp(-2, 2)


def _minutiae(found: np.ndarray) -> np.ndarray:
    """Best first. `found` has planes of offset, direction and heat, which are 0 but at the peaks."""
    rows, columns = np.nonzero(found[-1])
    right, down, cos, sin, heat = found[:, rows, columns]
    x, y = (columns + 0.5 + right) * STRIDE, (rows + 0.5 + down) * STRIDE
    minutiae = np.stack([x, y, np.arctan2(sin, cos), heat], 1, dtype=np.float32)
    return minutiae[np.argsort(-heat)[:MAX_MINUTIAE]]
