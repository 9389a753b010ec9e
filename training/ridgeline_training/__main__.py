"""Makes a folder of models from manifests: `python -m ridgeline_training MANIFEST...`."""

import argparse
import logging
import shutil
import subprocess
from pathlib import Path

from .calibrate import calibrate
from .descriptors import train_descriptors
from .encounters import finger_encounters
from .flows import finger_flows
from .front_end import train_front_end
from .labels import load_labels
from .manifest import Print, read_manifest
from .patches import train_patches
from .pose import train_pose
from .scorer import PROGRAMS, Scorer
from .teacher import label
from .trials import make_trials

log = logging.getLogger(__name__)

LABELLED_A_FINGER = 4
STEPS = {"front_end": 30000, "pose": 4000, "patches": 7000, "descriptors": 8000}
LIFTS = 9000
TRIALS = 1500


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ridgeline_training", description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path, help="clean prints, some of them mates")
    parser.add_argument("--work", type=Path, required=True, help="takes checkpoints and models/")
    parser.add_argument("--effort", type=float, default=1, help="multiplies every step count")
    return parser.parse_args()


def _synthetic(work: Path, seed: int, fingers: int) -> list[Print]:
    folder = work / f"synthetic-{seed}"
    if not folder.exists():
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        counts = ["--fingers", str(fingers), "--latents", "0", "--plain", "0", "--rolled", "0"]
        subprocess.run(
            [PROGRAMS / "ridgeline", "synth", partial, "--seed", str(seed), *counts, "--truth"],
            check=True,
        )
        partial.rename(folder)
    return read_manifest(folder / "gallery.csv")


def main() -> None:
    """Runs every stage. Each skips what an earlier run in the same work folder finished."""
    arguments = _arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    work: Path = arguments.work
    steps = {name: max(1, round(count * arguments.effort)) for name, count in STEPS.items()}
    prints = [one for manifest in arguments.manifests for one in read_manifest(manifest)]
    training = [one for one in prints if not one.held_out]

    label(training, work, LABELLED_A_FINGER)
    train_front_end(load_labels(work / "labels"), work, steps["front_end"])
    real = finger_flows(training, work, synthetic=False)
    synthetic = finger_flows(_synthetic(work, 1000, 200), work, synthetic=True)
    train_pose(real, synthetic, work, steps["pose"])
    train_patches(real, synthetic, work, steps["patches"])
    lifts = round(LIFTS * arguments.effort)
    train_descriptors(finger_encounters(training, work, lifts), work, steps["descriptors"])
    trials = make_trials(prints, _synthetic(work, 2000, 100), work, TRIALS)
    calibrate(Scorer(PROGRAMS / "ridgeline-scorer", work / "models", work, trials))
    log.info("done: enrol a new gallery with --models %s", work / "models")


if __name__ == "__main__":
    main()
