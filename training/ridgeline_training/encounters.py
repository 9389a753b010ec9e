"""The same minutiae as the front end sees them in a simulated latent and in clean mates."""

import logging
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .lifts import Lift, simulate_lift
from .manifest import Print, by_finger
from .mates import mated_minutiae, turn_between
from .sightings import CELL, Eye, Sighting

log = logging.getLogger(__name__)

IMPRESSIONS_A_FINGER = 6
LIFT_SIDE = 256
FEWEST_SHARED = 4


@dataclass
class Encounter:
    """Minutiae that a latent and a clean print share. A frame is x, y and direction."""

    latent: Sighting
    latent_frames: np.ndarray
    clean: Sighting
    clean_frames: np.ndarray


def finger_encounters(prints: list[Print], work: Path, lifts: int) -> list[list[Encounter]]:
    """The encounters of about `lifts` latents, by finger. They are kept in the work folder."""
    path = work / "encounters.pickle"
    if not path.exists():
        eye, rng = Eye(work), np.random.default_rng(0)
        fingers = [
            mates[:: -(-len(mates) // IMPRESSIONS_A_FINGER)] for mates in by_finger(prints).values()
        ]
        lifts_a_print = -(-lifts // sum(map(len, fingers)))
        found = [_of_finger(rng, eye, mates, lifts_a_print) for mates in fingers]
        path.write_bytes(pickle.dumps([encounters for encounters in found if encounters]))
        log.info("%d encounters of %d fingers", sum(map(len, found)), len(found))
    return list(pickle.loads(path.read_bytes()))


def _of_finger(
    rng: np.random.Generator, eye: Eye, mates: list[Print], lifts_a_print: int
) -> list[Encounter]:
    images = [one.pixels() for one in mates]
    cleans = [eye(image) for image in images]
    encounters = []
    for image, source in zip(images, cleans, strict=True):
        links = [(mate, mated_minutiae(source.minutiae, mate.minutiae)) for mate in cleans]
        for _ in range(lifts_a_print):
            lift = simulate_lift(rng, image, source.mask, LIFT_SIDE, rng.uniform(0.3, 1.25))
            latent = eye(lift.image)
            frames = _frames_in(latent, lift, source)
            for mate, pairs in links:
                own, theirs = pairs[~np.isnan(frames[pairs[:, 0], 0])].T
                if len(own) >= FEWEST_SHARED:
                    clean_frames = mate.minutiae[theirs, :3]
                    encounters.append(Encounter(latent, frames[own], mate, clean_frames))
    return encounters


def _frames_in(latent: Sighting, lift: Lift, source: Sighting) -> np.ndarray:
    """Each minutia of the source as it was found in the latent, or else where it should have been.

    Those outside the latent's mask are NaN.
    """
    spots = lift.from_print(source.spots)
    directions = source.minutiae[:, 2] - lift.turn
    frames = np.column_stack([spots.real, spots.imag, directions]).astype(np.float32)
    if len(latent.minutiae) > 0:
        askew = np.abs(turn_between(directions[:, None], latent.minutiae[:, 2])) > 0.6
        gaps = np.abs(spots[:, None] - latent.spots) + 99 * askew
        found = gaps.min(1) < 12
        frames[found] = latent.minutiae[gaps.argmin(1)[found], :3]
    cells = np.clip(np.nan_to_num(frames[:, :2]) // CELL + 1, 0, LIFT_SIDE // CELL + 1).astype(int)
    frames[np.pad(latent.mask, 1)[cells[:, 1], cells[:, 0]] == 0] = np.nan
    return frames
