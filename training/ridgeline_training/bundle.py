"""Carries training to a machine that has only PyTorch and NumPy, such as a borrowed GPU.

Usage: python -m ridgeline_training.bundle BUNDLE --work DIR [--minutes N] [--effort N]

It exits with 3 when its time is up, and the same command then carries on. A bundle holds real
people's prints, so guard it as you do them.
"""

import argparse
import io
import json
import logging
import math
import pickle
import sys
import time
import zipfile
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

from .labels import FINGERS, Labels, load_labels, ridge_wave
from .loop import OutOfTime, start_logging
from .ridge_networks import SCENERY, START, train_ridge_networks
from .surfaces import Scenery

log = logging.getLogger(__name__)

MAX_BYTES = 45 * 2**20
# The bundle's size, as a share of the limit, at which each part stops. The rest is slack for the
# last item of each.
FILLED_TO = {"lettering": 0.15, "lines": 0.18, "photographs": 0.38, "prints": 0.98}
# Grey levels are kept in steps of this, and ridge angles for cells of this many pixels.
GREY_STEP = 8
ANGLE_CELL = 4

Arrays = dict[str, np.ndarray]


def pack(work: Path, bundle: Path) -> None:
    """Writes the starting weights, and as much of the scenery and the labelled prints as fits."""
    scenery: Scenery = pickle.loads((work / SCENERY).read_bytes())
    rng = np.random.default_rng(0)
    with bundle.open("wb") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive:

        def fill(part: str, items: Iterable[Arrays]) -> None:
            for number, arrays in enumerate(items):
                if file.tell() > FILLED_TO[part] * MAX_BYTES:
                    log.info("the bundle has room for %d of the %s", number, part)
                    return
                with archive.open(f"{part}/{number}", "w") as entry:
                    np.savez(entry, allow_pickle=False, **arrays)

        if (work / START).exists():
            halved = {
                network: {name: values.half() for name, values in weights.items()}
                for network, weights in torch.load(work / START).items()
            }
            with archive.open(START, "w") as entry:
                torch.save(halved, entry)
        for part in ("lettering", "lines", "photographs"):
            pictures = getattr(scenery, part)
            fill(part, ({"image": _coarse(pictures[at])} for at in rng.permutation(len(pictures))))
        # Every finger's first impression goes in before any finger's second.
        rounds = zip_longest(*load_labels(work / "labels"))
        prints = ((finger, one) for row in rounds for finger, one in enumerate(row) if one)
        fill("prints", (_packed(one, finger) for finger, one in prints))


def _coarse(image: np.ndarray) -> np.ndarray:
    """Differences along each row, which compress better than the levels. They wrap around."""
    return np.diff(image // GREY_STEP, prepend=np.uint8(0))


def _restored(differences: np.ndarray) -> np.ndarray:
    levels = np.cumsum(differences, 1, np.uint8)
    return np.rint(levels * (255 / (255 // GREY_STEP))).astype(np.uint8)


def _packed(labels: Labels, finger: int) -> Arrays:
    angles = np.pad(labels.orientation, (0, ANGLE_CELL), "edge")[2::ANGLE_CELL, 2::ANGLE_CELL]
    return {
        "finger": np.array(finger),
        "image": _coarse(labels.image),
        "mask": labels.mask,
        "angles": np.rint(angles / np.pi * 256).astype(int).astype(np.uint8),
        "minutiae": labels.minutiae,
    }


def unpack(bundle: Path, work: Path) -> None:
    """Fills a work folder as the main command would have."""
    (work / "labels").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(bundle) as archive:

        def items(part: str) -> list[Arrays]:
            names = [name for name in archive.namelist() if name.startswith(f"{part}/")]
            return [dict(np.load(io.BytesIO(archive.read(name)))) for name in names]

        if START in archive.namelist():
            archive.extract(START, work)
        parts = ("photographs", "lettering", "lines")
        scenery = Scenery(*([_restored(it["image"]) for it in items(part)] for part in parts))
        (work / SCENERY).write_bytes(pickle.dumps(scenery))
        fingers: dict[int, list[str]] = {}
        for number, arrays in enumerate(items("prints")):
            image, mask = _restored(arrays["image"]), arrays["mask"]
            angles = arrays["angles"].repeat(ANGLE_CELL, 0).repeat(ANGLE_CELL, 1)
            orientation = angles[: len(image), : image.shape[1]] * np.float32(np.pi / 256)
            ridges = ridge_wave(image, mask, orientation)
            labels = Labels(image, mask, orientation, ridges, arrays["minutiae"])
            labels.save(work / f"labels/{number}.npz")
            fingers.setdefault(int(arrays["finger"]), []).append(str(number))
    (work / "labels" / FINGERS).write_text(json.dumps(list(fingers.values())))


def main() -> int:
    parser = argparse.ArgumentParser(prog="ridgeline_training.bundle", description=__doc__)
    parser.add_argument("bundle", type=Path, help="made by the main command's --bundle")
    parser.add_argument("--work", type=Path, required=True, help="takes the checkpoints")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--effort", type=float, default=1, help="multiplies every step count")
    arguments = parser.parse_args()
    start_logging()
    deadline = time.monotonic() + 60 * arguments.minutes
    if not (arguments.work / "labels" / FINGERS).exists():
        unpack(arguments.bundle, arguments.work)
    try:
        train_ridge_networks(arguments.work, arguments.effort, deadline)
    except OutOfTime as stop:
        log.info("%s: run the same command again", stop)
        return 3
    log.info("done: copy front-end.pt and descriptors.pt to the main command's work folder")
    return 0


if __name__ == "__main__":
    sys.exit(main())
