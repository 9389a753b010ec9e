"""The ridge flows of clean prints with their poses, which the pose and patch networks learn from."""

import cmath
import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import scipy.signal

from .imaging import doubled_flow, grid
from .manifest import Print, by_finger
from .ridge_maps import CELL, Reader, RidgeMap

SURE_QUALITY = 0.3


@dataclass
class Flow:
    """Planes at one cell for 8 x 8 pixels: doubled-angle flow (2), mask and ridge frequency."""

    planes: np.ndarray
    minutiae: np.ndarray
    centre: np.ndarray
    turn: float = 0.0


def _flow(ridge_map: RidgeMap) -> Flow | None:
    """The flow of an upright print, unless its core is out of view."""
    centre = _upper_core(ridge_map.planes)
    sure = ridge_map.minutiae[ridge_map.minutiae[:, 3] > SURE_QUALITY, :3]
    return None if centre is None else Flow(ridge_map.planes, sure, centre)


def _upper_core(planes: np.ndarray) -> np.ndarray | None:
    """Where the flow is most like a loop that opens downwards; on an arch, its sharpest bend."""
    y, x = np.mgrid[-6:7, -6:7]
    loop = (y + 1j * x) * -np.exp(-(x * x + y * y) / 10.0)
    flow = doubled_flow(planes)
    response = scipy.signal.convolve2d(flow / (np.abs(flow) + 0.1), loop[::-1, ::-1], "same")
    inside = cv2.erode(planes[..., 2], np.ones((7, 7)), borderValue=0)
    likeness = (np.abs(response) + response.real) / 2 / np.abs(loop).sum() * inside
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    # A weak bend near the edge is more likely the flank of a core that lies out of view.
    room = 1 if likeness[row, column] > 0.6 else 5
    if (
        likeness[row, column] < 0.15
        or not np.pad(inside, room)[row:, column:][: 2 * room + 1, : 2 * room + 1].all()
    ):
        return None
    return (np.array([column, row]) + 0.5) * CELL


def sample(flow: Flow, points: np.ndarray, turn: float) -> np.ndarray:
    """The planes at complex pixel positions, seen from a frame turned by `turn`."""
    cells = (points / CELL - (0.5 + 0.5j)).astype(np.complex64)
    planes = cv2.remap(flow.planes, cells.real.copy(), cells.imag.copy(), cv2.INTER_LINEAR)
    doubled_flow(planes)[:] *= cmath.exp(-2j * turn)
    return planes


def _agree_on_upright(mates: list[Flow]) -> list[Flow]:
    """A finger is upright on average, so each impression's turn is its offset from the mean."""
    turns = np.radians(np.arange(-40, 41, 2))
    points = grid(24, 12)

    def view(flow: Flow, turn: float) -> np.ndarray:
        return sample(flow, complex(*flow.centre) + points * np.exp(1j * turn), turn)

    anchor = view(max(mates, key=lambda flow: float(view(flow, 0)[..., 2].sum())), 0)
    agreeing = []
    for flow in mates:
        views = np.stack([view(flow, turn) for turn in turns])
        both = views[..., 2] * anchor[..., 2]
        gaps = (np.square(views - anchor)[..., :2].sum(-1) * both).sum((1, 2)) / (
            both.sum((1, 2)) + 1
        )
        if gaps.min() < 0.2:
            flow.turn = float(turns[gaps.argmin()])
            agreeing.append(flow)
    mean = np.mean([flow.turn for flow in agreeing])
    for flow in agreeing:
        flow.turn -= float(mean)
    return agreeing


def _with_known_turn(flow: Flow, truth: Path) -> list[Flow]:
    """A synthetic print has its pose beside it."""
    pose = json.loads(truth.read_text())["pose"]
    flow.turn = pose["direction"] + np.pi / 2
    return (
        [flow] if np.hypot(*(flow.centre - [pose["centre"]["x"], pose["centre"]["y"]])) < 80 else []
    )


def finger_flows(prints: list[Print], read: Reader, *, synthetic: bool) -> list[list[Flow]]:
    """The usable flows of each finger."""
    fingers = []
    for mates in by_finger(prints).values():
        seen = [_flow(read(one.pixels())) for one in mates[:6]]
        if usable := [flow for flow in seen if flow is not None]:
            truth = mates[0].path.with_suffix(".json")
            fingers.append(
                _with_known_turn(usable[0], truth) if synthetic else _agree_on_upright(usable)
            )
    return [flows for flows in fingers if flows]
