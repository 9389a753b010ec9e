"""The front end: from pixels to mask, ridge flow, enhanced ridges and minutiae."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .crops import DIRECTION, FLOW, HEAT, MASK, OFFSET, RIDGES, example
from .labels import Labels
from .layers import PlainResidual, doubled, plain
from .loop import Batch, Forward, Losses, Schedule, train
from .surfaces import Scenery

# Side and number of a batch's crops. Small ones hold more ridges, and wide ones teach the mask.
SHAPES = ((192, 8), (192, 8), (192, 8), (384, 2))
RATE = 1.5e-3


class FrontEnd(nn.Module):
    """A U-Net over grey levels from 0 to 1, whose sides are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = plain(2, 16, 2, 6)
        self.tones = nn.Conv2d(2, 48, 3, 1, 1)
        self.down4 = plain(16, 48, 2, 4)
        self.mix4 = plain(48, 48)
        self.down8 = nn.Sequential(plain(48, 64, 2), PlainResidual(64))
        self.down16 = nn.Sequential(plain(64, 96, 2), PlainResidual(96))
        self.down32 = nn.Sequential(plain(96, 96, 2), PlainResidual(96), PlainResidual(96))
        self.up16 = nn.Sequential(PlainResidual(96), PlainResidual(96), plain(96, 64, size=1))
        self.up8 = nn.Sequential(PlainResidual(64), PlainResidual(64), plain(64, 48, size=1))
        self.up4 = plain(48, 32)
        self.refine8 = nn.Sequential(plain(32, 64, 2, 4), PlainResidual(64), plain(64, 32))
        self.refine4 = nn.Sequential(plain(32, 32), plain(32, 32))
        self.first_head, self.second_head = nn.Conv2d(32, 12, 1), nn.Conv2d(32, 12, 1)

    def forward(self, grey: torch.Tensor) -> torch.Tensor:
        waves, tones = _normalised(grey)
        at4 = self.mix4(self.down4(self.stem(waves)) + self.tones(tones))
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        at16 = self.up16(at16 + doubled(self.down32(at16)))
        at8 = self.up8(at8 + doubled(at16))
        at4 = self.up4(at4 + doubled(at8))
        refined = self.refine4(at4 + doubled(self.refine8(at4)))
        return self.first_head(at4).float() + self.second_head(refined)


def _normalised(grey: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Two waves at full size, and at a quarter size what their normalisation took out."""
    wave = grey - _local_mean(grey)
    energy = _local_mean(wave * wave) + 1e-4
    # A letter's edge fills the mean square around it, and so flattens the ridges beside it. The
    # geometric mean of a finer wave hardly notices the letter.
    fine = grey - functional.interpolate(_box(grey, 2, 5), scale_factor=2.0, mode="bilinear")
    usual = _local_mean((fine.abs() + 0.004).log()).exp()
    waves = torch.cat([wave / energy.sqrt(), 2 * torch.tanh(0.35 * fine / usual)], 1)
    # The contrast tells flat paper from texture, and the shade tells ink from what is around it.
    contrast = functional.avg_pool2d(energy, 4).log() / 2 + 3
    around = functional.interpolate(_box(grey, 32, 3), scale_factor=8.0, mode="bilinear")
    tones = torch.cat([contrast, 5 * (functional.avg_pool2d(grey, 4) - around)], 1)
    return tuple(it.contiguous(memory_format=torch.channels_last) for it in (waves, tones))


def _box(image: torch.Tensor, cell: int, cells: int) -> torch.Tensor:
    coarse = functional.avg_pool2d(image, cell)
    return functional.avg_pool2d(coarse, cells, 1, cells // 2, count_include_pad=False)


def _local_mean(image: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(_box(image, 8, 3), scale_factor=8.0, mode="bilinear")


def _losses(forward: Forward, batch: Batch) -> Losses:
    images, target = batch
    output = forward(images).contiguous().split([1, 2, 4, 1, 2, 2], 1)
    mask, flow, ridges, heat, offset, direction = output
    is_print, is_minutia = target[:, MASK], target[:, HEAT]

    def squared(found: torch.Tensor, channels: slice, weight: torch.Tensor) -> torch.Tensor:
        return ((found - target[:, channels]).square() * weight).mean()

    logistic = functional.binary_cross_entropy_with_logits
    return {
        "mask": 0.7 * logistic(mask, is_print),
        "flow": 3 * squared(flow, FLOW, is_print + 0.03),
        "ridges": 4 * squared(ridges, RIDGES, is_print + 0.05),
        "heat": 10 * logistic(heat, is_minutia, 1 + 2 * is_minutia),
        "offset": 15 * squared(offset, OFFSET, is_minutia.square()),
        "direction": 40 * squared(direction, DIRECTION, is_minutia),
    }


def train_front_end(
    prints: list[Labels], scenery: Scenery, work: Path, schedule: Schedule
) -> FrontEnd:
    """Carries on from the work folder's `front-end.pt`."""

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        side, count = SHAPES[rng.integers(len(SHAPES))]
        crops = [example(rng, prints, scenery, side) for _ in range(count)]
        return [np.stack(part) for part in zip(*crops, strict=True)]

    network = FrontEnd()
    train(network, batch, _losses, work / "front-end.pt", schedule, RATE)
    return network
