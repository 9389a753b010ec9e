"""The front end: from pixels to mask, ridge flow, enhanced ridges and minutiae."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .degrade import Degrader
from .labels import Labels
from .layers import Residual, block, doubled
from .loop import Forward, Losses, export, train

STRIDE = 4
CROP = 192
BATCH = 6
HEAT_SIGMA = 4.0

# Channels of the output, which has one cell for 4 x 4 pixels.
MASK, FLOW, RIDGES = slice(0, 1), slice(1, 3), slice(3, 7)
HEAT, OFFSET, DIRECTION = slice(7, 8), slice(8, 10), slice(10, 12)


class FrontEnd(nn.Module):
    """A U-Net over grey levels from 0 to 1, whose sides are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(block(1, 16, 2, 6), block(16, 48, 2, 4), block(48, 48))
        self.down8 = nn.Sequential(block(48, 64, 2), Residual(64))
        self.down16 = nn.Sequential(block(64, 96, 2), Residual(96))
        self.down32 = nn.Sequential(block(96, 96, 2), Residual(96))
        self.up16 = nn.Sequential(Residual(96), block(96, 64, size=1))
        self.up8 = nn.Sequential(Residual(64), block(64, 48, size=1))
        self.up4 = block(48, 32)
        self.ridge_head = nn.Conv2d(32, 7, 1)
        self.refine8 = nn.Sequential(block(32, 64, 2, 4), block(64, 32))
        self.refine4 = nn.Sequential(block(32, 32), block(32, 32))
        self.minutia_head = nn.Conv2d(32, 5, 1)
        with torch.no_grad():
            self.minutia_head.get_parameter("bias")[0] = -3

    def forward(self, grey: torch.Tensor) -> torch.Tensor:
        wave = grey - _local_mean(grey)
        wave = wave / torch.sqrt(_local_mean(wave * wave) + 1e-4)
        at4 = self.down4(wave.contiguous(memory_format=torch.channels_last))
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        at16 = self.up16(at16 + doubled(self.down32(at16)))
        at8 = self.up8(at8 + doubled(at16))
        at4 = self.up4(at4 + doubled(at8))
        refined = self.refine4(at4 + doubled(self.refine8(at4)))
        return torch.cat([self.ridge_head(at4), self.minutia_head(refined)], 1)


def _local_mean(image: torch.Tensor) -> torch.Tensor:
    coarse = functional.avg_pool2d(
        functional.avg_pool2d(image, 8), 3, 1, 1, count_include_pad=False
    )
    return functional.interpolate(coarse, scale_factor=8.0, mode="bilinear")


def random_warp(rng: np.random.Generator, labels: Labels) -> np.ndarray:
    """An affine map from the print to a crop: any rotation, either hand, some stretch."""
    angle = rng.uniform(-np.pi, np.pi)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear @ (np.diag([rng.choice([-1, 1]), 1]) + rng.normal(0, 0.05, (2, 2)))
    linear *= np.exp(rng.uniform(-0.32, 0.2))
    rows, columns = np.nonzero(labels.mask[::8, ::8])
    pick = rng.integers(len(rows))
    centre = np.array([columns[pick], rows[pick]]) * 8.0
    centre += (np.array([columns.mean(), rows.mean()]) * 8 - centre) * rng.uniform(-0.1, 0.5)
    return np.column_stack([linear, CROP / 2 - linear @ centre])


def _sampled(
    plane: np.ndarray, warp: np.ndarray, stride: int, flags: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """The plane at the centres of the crop's cells."""
    to_cells = (warp - [0, 0, (stride - 1) / 2]) / stride
    return cv2.warpAffine(
        plane.astype(np.float32, copy=False), to_cells, (CROP // stride,) * 2, flags=flags
    )


def _warped_angles(angles: np.ndarray, warp: np.ndarray) -> np.ndarray:
    x, y = np.tensordot(warp[:, :2], np.stack([np.cos(angles), np.sin(angles)]), 1)
    return np.asarray(np.arctan2(y, x))


def _targets(labels: Labels, warp: np.ndarray, area: np.ndarray) -> np.ndarray:
    cells = CROP // STRIDE
    target = np.zeros((12, cells, cells), np.float32)
    mask = area[2::STRIDE, 2::STRIDE] > 0.4
    flow = 2 * _warped_angles(_sampled(labels.orientation, warp, STRIDE, cv2.INTER_NEAREST), warp)
    ridges = _sampled(labels.ridges, warp, 2).reshape(cells, 2, cells, 2).transpose(1, 3, 0, 2)
    target[MASK], target[FLOW], target[RIDGES] = (
        1,
        [np.cos(flow), np.sin(flow)],
        ridges.reshape(4, cells, cells),
    )

    positions = labels.minutiae[:, :2] @ warp[:, :2].T + warp[:, 2]
    near = (np.abs(positions - CROP / 2) < CROP / 2 + 8).all(1)
    if near.any():
        centres = np.arange(cells) * STRIDE + (STRIDE - 1) / 2
        dx = positions[near, 0, None, None] - centres[None, None, :]
        dy = positions[near, 1, None, None] - centres[None, :, None]
        certainty = np.clip((labels.minutiae[near, 3] - 0.2) / 0.4, 0, 1)[:, None, None]
        heat = np.exp(-(dx**2 + dy**2) / (2 * HEAT_SIGMA**2)) * certainty
        owner = heat.argmax(0)
        offset = positions[near][owner] - np.stack(np.meshgrid(centres, centres), -1)
        direction = _warped_angles(labels.minutiae[near, 2], warp)[owner]
        target[HEAT], target[OFFSET] = heat.max(0), offset.transpose(2, 0, 1) / STRIDE
        target[DIRECTION] = [np.cos(direction), np.sin(direction)]
    return np.asarray(target * mask)


def example(rng: np.random.Generator, prints: list[Labels]) -> tuple[np.ndarray, np.ndarray]:
    """A degraded crop with the targets of its clean original."""
    labels = prints[rng.integers(len(prints))]
    warp = random_warp(rng, labels)
    border = int(rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE]))
    grey = cv2.warpAffine(labels.image, warp, (CROP, CROP), borderMode=border, borderValue=255)
    image = grey.astype(np.float32) / 255
    area = _sampled(labels.mask, warp, 1)
    degrader = Degrader(rng, image.shape)
    kind = rng.random()
    if kind < 0.25:
        image = degrader.capture(degrader.writing(image) if degrader.chance(0.3) else image, 0.4)
    elif kind < 0.29:
        area *= 0
        image = degrader.capture(degrader.surface(np.ones_like(image), 1.5), 1)
    else:
        if degrader.chance(0.45):
            area *= degrader.area(rng.uniform(0, CROP, 2), degrader.between(90, 170))
        other = None
        if degrader.chance(0.07):
            beneath = prints[rng.integers(len(prints))]
            other = _sampled(beneath.ridges, random_warp(rng, beneath), 1) * np.clip(area * 9, 0, 1)
        image = degrader.latent(image, area, degrader.between(0.35, 1.25), other)

    target = _targets(labels, warp, area)
    if degrader.chance(0.3):
        image = 1 - image
        target[RIDGES] *= -1
    return image[None], target


def _losses(output: torch.Tensor, target: torch.Tensor) -> Losses:
    output = output.contiguous()
    mask, heat = target[:, MASK], target[:, HEAT]

    def squared(channels: slice, weight: torch.Tensor) -> torch.Tensor:
        error = (output[:, channels] - target[:, channels]).square().mean(1, keepdim=True)
        return (error * weight).sum() / (weight.sum() + 1)

    logistic = functional.binary_cross_entropy_with_logits
    return {
        "mask": 0.5 * logistic(output[:, MASK], mask),
        "flow": 2 * squared(FLOW, mask + 0.02),
        "ridges": 2 * squared(RIDGES, mask + 0.05),
        "heat": 8 * logistic(output[:, HEAT], heat, 1 + 2 * heat),
        "offset": 0.2 * squared(OFFSET, heat * heat),
        "direction": squared(DIRECTION, heat),
    }


def train_front_end(prints: list[Labels], work: Path, steps: int) -> None:
    """Writes `models/front-end.onnx` in the work folder."""
    network = FrontEnd()

    def losses(forward: Forward, rng: np.random.Generator) -> Losses:
        images, targets = zip(*(example(rng, prints) for _ in range(BATCH)), strict=True)
        return _losses(
            forward(torch.from_numpy(np.stack(images))), torch.from_numpy(np.stack(targets))
        )

    train(network, losses, work / "front-end.pt", steps, 3e-3)
    export(network, torch.zeros(1, 1, 64, 64), [0, 2, 3], work / "models/front-end.onnx")
