"""Compares the pose network with Su's classifier by his deviation between mated minutiae.

Usage: python -m ridgeline_training.compare_poses --work DIR --enrolled CSV --probes CSV
"""

import cmath
import pickle

import numpy as np

from . import su_pose
from .flows import Flow
from .mates import mated_minutiae, turn_between
from .ridge_files import read_weights
from .ridge_maps import Reader
from .ridge_networks import ridge_networks
from .scorer import Scorer
from .study import read_study
from .trials import Trials


def _deviation(
    minutiae: list[np.ndarray], poses: list[tuple[complex, float]]
) -> tuple[float, float]:
    """The mean distance in pixels, and the mean angle in degrees, once both prints are aligned."""
    spots, directions = [], []
    for own, (centre, turn) in zip(minutiae, poses, strict=True):
        spots.append((own[:, 0] + 1j * own[:, 1] - centre) * cmath.exp(-1j * turn))
        directions.append(own[:, 2] - turn)
    angles = np.degrees(np.abs(turn_between(directions[0], directions[1])))
    return float(np.abs(spots[0] - spots[1]).mean()), float(angles.mean())


def main() -> None:
    work, trials, mates = read_study(__doc__)
    files = sorted(work.glob("flows-*.pickle"))
    if not files:
        raise ValueError(f"{work} holds no flows: its pose network was kept from --start")
    fingers = [finger for path in files for finger in pickle.loads(path.read_bytes())]
    classifier = su_pose.fit([flow for finger in fingers for flow in finger[:2]])
    front_ends, _ = ridge_networks(read_weights(work / "models"))
    prints, read = trials.probes + trials.gallery, Reader(front_ends.quick)
    scorer = Scorer(work / "models", work, Trials(prints, prints[:1]))
    poses = [(complex(x, y), direction + np.pi / 2) for x, y, direction in scorer().poses]

    deviations: dict[str, list[tuple[float, float]]] = {"network": [], "Su": []}
    for pair in np.argwhere(mates) + [0, len(trials.probes)]:
        seen = [read(prints[at].source.pixels()) for at in pair]
        paired = mated_minutiae(seen[0].minutiae, seen[1].minutiae).T
        if paired.size > 0:
            minutiae = [one.minutiae[own] for one, own in zip(seen, paired, strict=True)]
            flows = [Flow(one.planes, one.minutiae, np.zeros(2)) for one in seen]
            deviations["network"].append(_deviation(minutiae, [poses[at] for at in pair]))
            deviations["Su"].append(
                _deviation(minutiae, [su_pose.estimate(classifier, it) for it in flows])
            )
    for name, rows in deviations.items():
        (pixels, degrees), (far, askew) = np.percentile(rows, [50, 90], axis=0)
        print(
            f"{name}, {len(rows)} pairs: median {pixels:.0f} px and {degrees:.1f} degrees,",
            f"90th percentile {far:.0f} px and {askew:.1f} degrees",
        )


if __name__ == "__main__":
    main()
