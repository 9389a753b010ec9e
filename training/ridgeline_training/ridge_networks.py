"""Trains the two networks that read ridges, from a work folder and with PyTorch and NumPy alone.

They take nearly all of the training time, so they are what a bundle carries to another machine.
"""

import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from .correspondences import finger_correspondences
from .descriptors import DescriptorNetwork, train_descriptors
from .front_end import FrontEnd, train_front_end
from .labels import load_labels
from .loop import Schedule
from .ridge_maps import Reader
from .surfaces import Scenery

SCENERY = "scenery.pickle"
# The first weights of each network, by name, when it does not start from scratch.
START = "start.pt"
STEPS = {"front-end": 19500, "descriptors": 5000}
LIFTS = 9000

Kept = TypeVar("Kept")


def kept(path: Path, make: Callable[[], Kept]) -> Kept:
    """What an earlier run left at `path`, or else what `make` gives, which is then left there."""
    if path.exists():
        return pickle.loads(path.read_bytes())
    value, partial = make(), path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(value))
    partial.rename(path)
    return value


def scaled(count: int, effort: float) -> int:
    return max(1, round(count * effort))


def train_ridge_networks(
    work: Path, effort: float, deadline: float = math.inf
) -> tuple[FrontEnd, DescriptorNetwork]:
    """Carries on from the checkpoints in `work`. Raises `OutOfTime` once `deadline` has passed."""
    fingers = load_labels(work / "labels")
    scenery: Scenery = pickle.loads((work / SCENERY).read_bytes())
    start = torch.load(work / START) if (work / START).exists() else {}

    def schedule(name: str) -> Schedule:
        return Schedule(scaled(STEPS[name], effort), start.get(name, {}), deadline)

    prints = [one for mates in fingers for one in mates]
    front_end = train_front_end(prints, scenery, work, schedule("front-end"))
    shared = kept(
        work / f"correspondences-{schedule('front-end').steps}.pickle",
        lambda: finger_correspondences(fingers, scenery, Reader(front_end), scaled(LIFTS, effort)),
    )
    return front_end, train_descriptors(shared, work, schedule("descriptors"))
