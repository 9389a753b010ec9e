"""Su's pose baseline: a linear classifier that slides over histograms of ridge orientation.

One upright classifier is shown the print at 37 rotations, where Su trains 37. It reads the front
end's flow, which is cleaner than his gradients, and learns from the network's own pose labels.
"""

import cmath

import cv2
import numpy as np
import torch
from torch.nn import functional

from .flows import Flow, sample
from .imaging import doubled_flow, grid
from .ridge_maps import CELL

STEP = 16
BINS = 16
# The window has 10 x 9 blocks of 80 pixels, 64 apart. These are in steps.
ROWS, COLUMNS, BLOCK, PITCH = 10, 9, 5, 4
WINDOW = ROWS * PITCH + 1
REACH = 12
TURNS = np.radians(np.arange(-90, 91, 5))


def _histograms(flow: Flow, centre: complex, turn: float, side: int) -> np.ndarray:
    """The histogram of the block around each point of a turned grid, bins first."""
    doubled = doubled_flow(sample(flow, centre + grid(side, STEP) * cmath.exp(1j * turn), turn))
    gaps = (np.angle(doubled)[..., None] / (2 * np.pi) * BINS - np.arange(BINS) + 1) % BINS - 1
    votes = np.maximum(1 - np.abs(gaps), 0) * np.abs(doubled)[..., None]
    blocks = cv2.blur(votes.astype(np.float32), (BLOCK, BLOCK))
    return np.asarray(blocks / (np.linalg.norm(blocks, axis=2, keepdims=True) + 0.05)).transpose(
        2, 0, 1
    )


def _window(flow: Flow, centre: complex, turn: float) -> np.ndarray:
    return _histograms(flow, centre, turn, WINDOW)[:, 2::PITCH, PITCH:-1:PITCH]


def estimate(weights: torch.Tensor, flow: Flow) -> tuple[complex, float]:
    """The centre and the turn from upright of the window that scores highest."""
    rows, columns = np.nonzero(flow.planes[..., 2])
    middle = complex(columns.mean() + 0.5, rows.mean() + 0.5) * CELL
    views = np.stack([_histograms(flow, middle, turn, WINDOW + 2 * REACH) for turn in TURNS])
    blocks = torch.from_numpy(views[:, :, 2:-2, PITCH:-PITCH])
    scores = functional.conv2d(blocks, weights[None], dilation=PITCH)[:, 0]
    turn, row, column = np.unravel_index(int(scores.argmax()), scores.shape)
    offset = complex(column - REACH, row - REACH) * STEP
    return middle + offset * cmath.exp(1j * TURNS[turn]), float(TURNS[turn])


def fit(flows: list[Flow]) -> torch.Tensor:
    """A support vector machine on true poses against random ones, and then against its own errors."""
    rng = np.random.default_rng(0)
    positives = [_window(flow, complex(*flow.centre), flow.turn) for flow in flows]

    def wrong(flow: Flow, centre: complex, turn: float) -> list[np.ndarray]:
        near = abs(centre - complex(*flow.centre)) < 32 and abs(turn - flow.turn) < 0.17
        return [] if near else [_window(flow, centre, turn)]

    negatives = []
    for flow in flows:
        for spread in (30, 30, 30, 50, 50, 90, 90, 140):
            centre = complex(*(flow.centre + rng.normal(0, spread, 2)))
            negatives += wrong(flow, centre, flow.turn + rng.normal(0, spread / 170))
    weights = _separated(positives, negatives)
    for flow in flows[::3]:
        negatives += wrong(flow, *estimate(weights, flow))
    return _separated(positives, negatives)


def _separated(positives: list[np.ndarray], negatives: list[np.ndarray]) -> torch.Tensor:
    right, wrong = (
        torch.from_numpy(np.stack(windows)).flatten(1) for windows in (positives, negatives)
    )
    weights, bias = (
        torch.zeros(right.shape[1], requires_grad=True),
        torch.zeros(1, requires_grad=True),
    )
    optimiser = torch.optim.Adam([weights, bias], 0.01)
    for _ in range(500):
        hinges = (1 - right @ weights - bias).relu().mean() + (
            1 + wrong @ weights + bias
        ).relu().mean()
        optimiser.zero_grad()
        (hinges + 0.002 * weights.square().sum()).backward()
        optimiser.step()
    return weights.detach().reshape(BINS, ROWS, COLUMNS)
