"""The parts that the networks are made of."""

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


def plain(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """Convolution and ReLU. With no normalisation, an exported network can be trained further."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class PlainResidual(nn.Module):
    """Starts as the identity, so that adding one to a trained network loses nothing."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = plain(channels, channels), nn.Conv2d(channels, channels, 3, 1, 1)
        for weights in self.second.parameters():
            nn.init.zeros_(weights)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return functional.relu(maps + self.second(self.first(maps)), inplace=True)


def doubled(maps: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(maps, scale_factor=2.0)
