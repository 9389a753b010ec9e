"""The arguments of the commands that measure trained models and fit nothing of them."""

import argparse
from pathlib import Path

import numpy as np

from .manifest import read_manifest
from .trials import Trial, Trials


def read_study(description: str | None) -> tuple[Path, Trials, np.ndarray]:
    """The work folder, the prints, and which are mates: a row for each probe."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, required=True, help="of a finished training")
    parser.add_argument("--enrolled", type=Path, required=True, help="a manifest of the gallery")
    parser.add_argument("--probes", type=Path, required=True, help="a manifest of their mates")
    arguments = parser.parse_args()
    gallery, probes = (
        [Trial(one.path, one.ppi, one) for one in read_manifest(manifest)]
        for manifest in (arguments.enrolled, arguments.probes)
    )
    trials = Trials(gallery, probes)
    return arguments.work, trials, ~trials.impostors
