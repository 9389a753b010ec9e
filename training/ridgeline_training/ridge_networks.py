"""Trains the networks that read ridges, from a work folder and with PyTorch and NumPy alone.

They take nearly all of the training time, so they are what a bundle carries to another machine.
"""

import math
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from .correspondences import find_correspondences
from .descriptors import DescriptorNetwork, train_descriptors
from .front_end import FrontEnds, train_front_ends
from .labels import load_labels
from .loop import HAS_GPU, Schedule
from .ridge_maps import Readers
from .surfaces import Scenery

SCENERY = "scenery.pickle"
# The first weights of each network, by name, when it does not start from scratch.
START = "start.pt"
# The last weights of each, when a bundle was trained on another machine.
TRAINED = "trained.pt"
STEPS = (
    {"front-ends": 30000, "descriptors": 12000}
    if HAS_GPU
    else {"front-ends": 10000, "descriptors": 3000}
)
LIFTS = 50000 if HAS_GPU else 4000

Weights = dict[str, dict[str, torch.Tensor]]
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


def halved(weights: Weights) -> Weights:
    return {
        network: {name: values.cpu().half() for name, values in state.items()}
        for network, state in weights.items()
    }


def train_ridge_networks(work: Path, effort: float, deadline: float = math.inf) -> Weights:
    """Carries on from the checkpoints in `work`. Raises `OutOfTime` once `deadline` has passed."""
    fingers = load_labels(work / "labels")
    prints = [one for mates in fingers for one in mates]
    # Each feeder would otherwise work these out again for itself.
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda one: one.planes, prints))
    scenery: Scenery = pickle.loads((work / SCENERY).read_bytes())
    start = torch.load(work / START) if (work / START).exists() else {}

    def schedule(name: str) -> Schedule:
        return Schedule(scaled(STEPS[name], effort), start.get(name, {}), deadline)

    front_ends = train_front_ends(prints, scenery, work, schedule("front-ends"))
    shared = kept(
        work / f"correspondences-{schedule('front-ends').steps}.pickle",
        lambda: find_correspondences(fingers, scenery, Readers(front_ends), scaled(LIFTS, effort)),
    )
    describer = train_descriptors(shared, work, schedule("descriptors"))
    return {"front-ends": front_ends.state_dict(), "descriptors": describer.state_dict()}


def ridge_networks(weights: Weights) -> tuple[FrontEnds, nn.Module]:
    front_ends, describer = FrontEnds(), DescriptorNetwork()
    front_ends.load_state_dict(weights["front-ends"])
    describer.load_state_dict(weights["descriptors"])
    return front_ends, describer
