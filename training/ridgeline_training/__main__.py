"""Makes a folder of models from manifests: `python -m ridgeline_training MANIFEST...`."""

import argparse
import logging
import shutil
import subprocess
from pathlib import Path

import torch

from .bundle import pack
from .calibrate import calibrate
from .flows import finger_flows
from .loop import Schedule, start_logging
from .manifest import Print, read_manifest
from .patches import train_patches
from .pose import train_pose
from .ridge_files import read_weights, write_weights
from .ridge_maps import Reader
from .ridge_networks import (
    SCENERY,
    START,
    TRAINED,
    kept,
    ridge_networks,
    scaled,
    train_ridge_networks,
)
from .scenery import collect_scenery
from .scorer import NETWORKS, PROGRAMS, Scorer
from .teacher import label
from .trials import make_trials

log = logging.getLogger(__name__)

LABELLED_A_FINGER = 16
POSE_STEPS = 4000
PATCH_STEPS = 7000
TRIALS = 3000


def _arguments(given: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ridgeline_training", description=__doc__)
    add = parser.add_argument
    add("manifests", nargs="+", type=Path, help="clean prints, some of them mates")
    add("--work", type=Path, required=True, help="takes checkpoints and models/")
    add("--scenery", type=Path, required=True, nargs="+", help="folders of pictures and fonts")
    add("--start", type=Path, help="a folder of models to train further; pose and patches are kept")
    add("--calibrate", action="store_true", help="keep the networks of --start, and fit the rest")
    add("--effort", type=float, default=1, help="multiplies every step count")
    add("--bundle", type=Path, help="pack the inputs into this file, and stop")
    arguments = parser.parse_args(given)
    if arguments.calibrate and (arguments.bundle or not arguments.start):
        parser.error("--calibrate needs --start, and makes no bundle")
    return arguments


def _synthetic(work: Path, seed: int, fingers: int) -> tuple[list[Print], list[Print]]:
    """Two rolled impressions of each finger."""
    folder = work / f"synthetic-{seed}"
    if not folder.exists():
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        counts = ["--fingers", str(fingers), "--latents", "0", "--plain", "0", "--rolled", "1"]
        subprocess.run(
            [PROGRAMS / "ridgeline", "synth", partial, "--seed", str(seed), *counts, "--truth"],
            check=True,
        )
        partial.rename(folder)
    return read_manifest(folder / "gallery.csv"), read_manifest(folder / "probes-rolled.csv")


def train_pose_and_patches(prints: list[Print], read: Reader, work: Path, effort: float) -> None:
    rolled, _ = _synthetic(work, 1000, scaled(200, min(effort, 1)))
    real = kept(work / "flows-real.pickle", lambda: finger_flows(prints, read, synthetic=False))
    made = kept(work / "flows-synthetic.pickle", lambda: finger_flows(rolled, read, synthetic=True))
    train_pose(real, made, work, Schedule(scaled(POSE_STEPS, effort)))
    train_patches(real, made, work, Schedule(scaled(PATCH_STEPS, effort)))


def main(given: list[str] | None = None) -> None:
    """Runs every stage. Each skips what an earlier run in the same work folder finished."""
    arguments = _arguments(given)
    start_logging()
    work, start, effort = arguments.work, arguments.start, arguments.effort
    models = work / "models"
    models.mkdir(parents=True, exist_ok=True)
    prints = [one for manifest in arguments.manifests for one in read_manifest(manifest)]
    training = [one for one in prints if not one.held_out]

    if arguments.calibrate:
        weights, copied = read_weights(start), NETWORKS
    else:
        kept(work / SCENERY, lambda: collect_scenery(arguments.scenery, held_out=False))
        label(training, work, LABELLED_A_FINGER)
        if start and not (work / START).exists():
            torch.save(read_weights(start), work / START)
        if arguments.bundle:
            pack(work, arguments.bundle)
            return
        trained = work / TRAINED
        weights = torch.load(trained) if trained.exists() else train_ridge_networks(work, effort)
        write_weights(weights, models)
        copied = ["pose", "patches"]

    read = Reader(ridge_networks(weights)[0].quick)
    if start:
        for name in copied:
            shutil.copyfile(start / f"{name}.onnx", models / f"{name}.onnx")
    else:
        train_pose_and_patches(training, read, work, effort)

    unseen = kept(
        work / f"held-out-{SCENERY}", lambda: collect_scenery(arguments.scenery, held_out=True)
    )
    rolled = _synthetic(work, 2000, scaled(200, min(effort, 1)))
    trials = make_trials(prints, rolled, unseen, read, work, scaled(TRIALS, min(effort, 3)))
    calibrate(Scorer(models, work, trials), read, min(effort, 3))
    log.info("done: enrol a new gallery with --models %s", models)


if __name__ == "__main__":
    main()
