"""The front ends: from pixels to mask, ridge flow, enhanced ridges and minutiae.

The quick one reads exemplars, and finds the ridges in a probe. The latent one then reads those.
"""

from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .crops import (
    CHANNELS,
    DIRECTION,
    FLOW,
    HEAT,
    MASK,
    OFFSET,
    RIDGES,
    STRIDE,
    example,
    transposed,
    upside_down,
)
from .labels import Labels
from .layers import Level, UNet, convolution
from .loop import HAS_GPU, Batch, Forward, Losses, Schedule, train
from .surfaces import Scenery

# Side and number of a batch's crops. Small ones hold more ridges, and wide ones teach the mask.
SHAPES = ((224, 32),) * 3 + ((384, 11),) if HAS_GPU else ((192, 4),) * 3 + ((384, 1),)
# The cores cannot simulate marks as fast as a GPU learns. So it sees each crop twice more, turned
# another way, within this many steps of its shape.
ECHO_STEPS = 200
RATE = 9e-4 if HAS_GPU else 2e-4


class FrontEnd(nn.Module):
    """U-Nets in a row, over grey levels from 0 to 1 whose sides are multiples of 32."""

    def __init__(self, *passes: list[Level]) -> None:
        super().__init__()
        channels = passes[0][0].channels
        self.waves = convolution(2 * STRIDE**2, channels)
        self.tones = nn.Conv2d(2, channels, 1)
        self.passes = nn.Sequential(*(UNet(*levels) for levels in passes))
        self.head = nn.Conv2d(channels, CHANNELS, 1)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, grey: torch.Tensor) -> torch.Tensor:
        waves, tones = _normalised(grey)
        return self.head(self.passes(self.waves(waves) + self.tones(tones)))


class FrontEnds(nn.Module):
    """They train together, on the same crops. The quick one is served by every third."""

    def __init__(self) -> None:
        super().__init__()
        self.quick = FrontEnd([Level(32, 1, 2), Level(64, 1, 2), Level(96, 1, 1), Level(96, 1, 0)])
        self.latent = FrontEnd(
            [Level(64, 2, 1), Level(128, 2, 2), Level(128, 1, 2), Level(128, 2, 0)],
            [Level(64, 0, 2), Level(128, 1, 2), Level(128, 2, 0)],
        )

    def forward(self, grey: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.latent(grey), self.quick(grey[::3])])


def _normalised(grey: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For each cell: two waves at its 4 x 4 pixels, and what their normalisation took out."""
    wave = grey - _local_mean(grey)
    energy = _local_mean(wave * wave) + 1e-4
    # A letter's edge fills the mean square around it, and so flattens the ridges beside it. The
    # geometric mean of a finer wave hardly notices the letter.
    fine = grey - functional.interpolate(_box(grey, 2, 5), scale_factor=2.0, mode="bilinear")
    usual = _local_mean((fine.abs() + 0.004).log()).exp()
    waves = torch.cat([wave / energy.sqrt(), 2 * torch.tanh(0.35 * fine / usual)], 1)
    waves = functional.pixel_unshuffle(waves, STRIDE)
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


def _terms(output: torch.Tensor, target: torch.Tensor) -> Losses:
    mask, flow, ridges, heat, offset, direction = output.split([1, 2, 4, 1, 2, 2], 1)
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


def train_front_ends(
    prints: list[Labels], scenery: Scenery, work: Path, schedule: Schedule
) -> FrontEnds:
    """Carries on from the work folder's `front-ends.pt`."""
    earlier: dict[int, deque[Batch]] = defaultdict(lambda: deque(maxlen=ECHO_STEPS))

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        side, count = SHAPES[rng.integers(len(SHAPES))]
        crops = [example(rng, prints, scenery, side) for _ in range(count)]
        return [np.stack(part) for part in zip(*crops, strict=True)]

    def echoed(fresh: Batch) -> Batch:
        seen = earlier[len(fresh[0])]
        seen.append(fresh)
        echoes = (transposed(*seen[len(seen) // 2]), upside_down(*seen[0]))
        return [torch.stack(part, 1).flatten(0, 1) for part in zip(fresh, *echoes, strict=True)]

    def losses(forward: Forward, batch: Batch) -> Losses:
        images, targets = batch
        outputs, targets = forward(images / 255).contiguous(), targets.float()
        quick = _terms(outputs[len(images) :], targets[::3])
        return _terms(outputs[: len(images)], targets) | {
            "quick": torch.stack(list(quick.values())).sum()
        }

    networks = FrontEnds()
    train(
        networks, batch, losses, work / "front-ends.pt", schedule, RATE, echoed if HAS_GPU else None
    )
    return networks
