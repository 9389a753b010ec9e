"""The parts that the networks are made of."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional


def block(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU. An even size keeps a strided grid centred."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """Two convolutions, whose result is added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.change = nn.Sequential(block(channels, channels), block(channels, channels)[:2])

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return functional.relu(maps + self.change(maps), inplace=True)


def convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Conv2d:
    """Keeps the size of its input's values, so it needs no normalisation."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return layer


class Correction(nn.Module):
    """Adds two convolutions to its input. It starts by adding nothing, so deep stacks are stable.

    With no batch normalisation to fold in, an exported network can be trained further.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (convolution(channels, channels) for _ in range(2))
        for weights in self.second.parameters():
            nn.init.zeros_(weights)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps + self.second(functional.relu(self.first(maps), inplace=True))


def corrections(channels: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Correction(channels) for _ in range(count)))


class Level(NamedTuple):
    """One size of a U-Net's maps, with the corrections on the way down and on the way up."""

    channels: int
    down: int
    up: int


class UNet(nn.Module):
    """Each level after the first has half the side of the one before."""

    def __init__(self, level: Level, *deeper: Level) -> None:
        super().__init__()
        self.down = corrections(level.channels, level.down)
        self.up = corrections(level.channels, level.up)
        self.deeper = nn.Sequential()
        if deeper:
            self.deeper.append(convolution(level.channels, deeper[0].channels, 2, 2))
            self.deeper.append(UNet(*deeper))
            self.deeper.append(nn.ConvTranspose2d(deeper[0].channels, level.channels, 2, 2))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps = self.down(maps)
        return self.up(maps + self.deeper(maps) if self.deeper else maps)


def doubled(maps: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(maps, scale_factor=2.0)
