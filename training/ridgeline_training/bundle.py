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
import multiprocessing
import pickle
import sys
import time
import zipfile
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

from .codec import Arrays, decoded, encoded
from .labels import FINGERS, Labels, load_labels, ridge_wave
from .loop import OutOfTime, start_logging
from .ridge_networks import SCENERY, START, TRAINED, halved, train_ridge_networks
from .surfaces import Scenery

log = logging.getLogger(__name__)

MAX_BYTES = 45 * 2**20
# Each part stops once it and those before it fill this share of the room that the starting weights
# leave. The rest is slack for the last item, and for the archive's list of contents.
FILLED_TO = {"lettering": 0.08, "lines": 0.1, "prints": 0.66, "photographs": 0.97}
PRINT_COARSENESS, PHOTOGRAPH_COARSENESS = 0.95, 0.95
# The levels of ink on a sheet.
SHADES = 6
# Ridge angles are kept for cells of this many pixels, in this many steps.
ANGLE_CELL, ANGLE_STEPS = 4, 64


def pack(work: Path, bundle: Path) -> None:
    """Writes the starting weights, and as much of the scenery and the labelled prints as fits."""
    scenery: Scenery = pickle.loads((work / SCENERY).read_bytes())
    rng = np.random.default_rng(0)
    with bundle.open("wb") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive:
        if (work / START).exists():
            with archive.open(START, "w") as entry:
                torch.save(halved(torch.load(work / START)), entry)
        taken = file.tell()

        def fill(part: str, items: Iterable[Arrays]) -> None:
            for number, arrays in enumerate(items):
                if file.tell() - taken > FILLED_TO[part] * (MAX_BYTES - taken):
                    log.info("the bundle has room for %d of the %s", number, part)
                    return
                with archive.open(f"{part}/{number}", "w") as entry:
                    np.savez(entry, allow_pickle=False, **arrays)

        for part in ("lettering", "lines"):
            shades = (np.rint(sheet * ((SHADES - 1) / 255)) for sheet in getattr(scenery, part))
            fill(part, ({"shades": sheet.astype(np.uint8)} for sheet in shades))
        # Every finger's first impression goes in before any finger's second.
        rounds = zip_longest(*load_labels(work / "labels"))
        prints = ((finger, one) for row in rounds for finger, one in enumerate(row) if one)
        fill("prints", (_packed(one, finger) for finger, one in prints))
        tiles = (scenery.photographs[at] for at in rng.permutation(len(scenery.photographs)))
        fill("photographs", (encoded(tile, PHOTOGRAPH_COARSENESS) for tile in tiles))


def _packed(labels: Labels, finger: int) -> Arrays:
    angles = np.pad(labels.orientation, (0, ANGLE_CELL), "edge")[2::ANGLE_CELL, 2::ANGLE_CELL]
    steps = np.rint(angles / np.pi * ANGLE_STEPS).astype(int)
    return encoded(labels.image, PRINT_COARSENESS) | {
        "finger": np.array(finger),
        "mask": np.packbits(labels.mask, 1),
        "angles": (np.diff(steps, prepend=0) % ANGLE_STEPS).astype(np.uint8),
        "minutiae": labels.minutiae.astype(np.float16),
        "reported": labels.reported.astype(np.float16),
    }


def _unpack_print(arrays: Arrays, path: Path) -> None:
    image = decoded(arrays)
    height, width = image.shape
    mask = np.unpackbits(arrays["mask"], 1, width)
    steps = (arrays["angles"].cumsum(1) % ANGLE_STEPS).astype(np.float32)
    angles = (steps * np.pi / ANGLE_STEPS).repeat(ANGLE_CELL, 0).repeat(ANGLE_CELL, 1)
    orientation = angles[:height, :width]
    minutiae = (arrays[name].astype(np.float32) for name in ("minutiae", "reported"))
    Labels(image, mask, orientation, ridge_wave(image, mask, orientation), *minutiae).save(path)


def unpack(bundle: Path, work: Path) -> None:
    """Fills a work folder as the main command would have."""
    (work / "labels").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(bundle) as archive, multiprocessing.Pool() as pool:

        def items(part: str) -> list[Arrays]:
            names = [name for name in archive.namelist() if name.startswith(f"{part}/")]
            return [dict(np.load(io.BytesIO(archive.read(name)))) for name in names]

        def sheets(part: str) -> list[np.ndarray]:
            return [it["shades"] * np.uint8(255 // (SHADES - 1)) for it in items(part)]

        prints = items("prints")
        paths = [work / f"labels/{number}.npz" for number in range(len(prints))]
        labelled = pool.starmap_async(_unpack_print, zip(prints, paths, strict=True))
        if START in archive.namelist():
            archive.extract(START, work)
        photographs = [decoded(it) for it in items("photographs")]
        scenery = Scenery(photographs, sheets("lettering"), sheets("lines"))
        (work / SCENERY).write_bytes(pickle.dumps(scenery))
        labelled.get()
    fingers: dict[int, list[str]] = {}
    for arrays, path in zip(prints, paths, strict=True):
        fingers.setdefault(int(arrays["finger"]), []).append(path.stem)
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
        weights = train_ridge_networks(arguments.work, arguments.effort, deadline)
    except OutOfTime as stop:
        log.info("%s: run the same command again", stop)
        return 3
    torch.save(halved(weights), arguments.work / TRAINED)
    log.info("done: copy %s to the main command's work folder", TRAINED)
    return 0


if __name__ == "__main__":
    sys.exit(main())
