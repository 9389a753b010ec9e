"""The same minutiae as the front end sees them in a simulated latent and in clean mates."""

import logging
from dataclasses import dataclass

import numpy as np

from .labels import Labels
from .lifts import Lift, simulate_lift
from .mates import mated_minutiae, turn_between
from .noise import Noise
from .ridge_maps import CELL, Reader, RidgeMap
from .surfaces import Scenery

log = logging.getLogger(__name__)

LIFT_SIDE = 256
MIN_SHARED = 4
# Where the flow is less clear than this, the front end has seen nothing to describe.
MIN_CLARITY = 0.35


@dataclass
class Correspondence:
    """Minutiae that a latent and a clean print share. A frame is x, y and direction."""

    latent: RidgeMap
    latent_frames: np.ndarray
    clean: RidgeMap
    clean_frames: np.ndarray


def finger_correspondences(
    fingers: list[list[Labels]], scenery: Scenery, read: Reader, lifts: int
) -> list[list[Correspondence]]:
    """The correspondences of about `lifts` latents, by finger."""
    noise = Noise(np.random.default_rng(0), LIFT_SIDE)
    lifts_a_print = -(-lifts // sum(map(len, fingers)))
    found = [_of_finger(noise, mates, scenery, read, lifts_a_print) for mates in fingers]
    log.info("%d correspondences of %d fingers", sum(map(len, found)), len(found))
    return [of_finger for of_finger in found if of_finger]


def _of_finger(
    noise: Noise, mates: list[Labels], scenery: Scenery, read: Reader, lifts_a_print: int
) -> list[Correspondence]:
    cleans = [read(one.image) for one in mates]
    found = []
    for labels, source in zip(mates, cleans, strict=True):
        links = [(mate, mated_minutiae(source.minutiae, mate.minutiae)) for mate in cleans]
        # Another impression differs as a real mate does, so it is preferred to the source itself.
        links = [link for link in links if link[0] is not source and len(link[1])] or links
        for _ in range(lifts_a_print):
            severity = noise.between(0.3, 1.1) * noise.chance(0.88)
            lift = simulate_lift(noise, labels.planes, scenery, severity)
            latent = read(lift.image)
            frames = _frames_in(latent, lift, source)
            for mate, pairs in links:
                own, theirs = pairs[~np.isnan(frames[pairs[:, 0], 0])].T
                if len(own) >= MIN_SHARED:
                    clean_frames = mate.minutiae[theirs, :3]
                    found.append(Correspondence(latent, frames[own], mate, clean_frames))
    return found


def _frames_in(latent: RidgeMap, lift: Lift, source: RidgeMap) -> np.ndarray:
    """Each minutia of the source as it was found in the latent, or else where it should have been.

    Those that lie outside the latent's clear ridges are NaN.
    """
    spots = lift.placement.positions(source.spots)
    directions = np.angle(lift.placement.directions(source.spots, source.minutiae[:, 2]))
    frames = np.column_stack([spots.real, spots.imag, directions]).astype(np.float32)
    if len(latent.minutiae) > 0 and len(spots) > 0:
        askew = np.abs(turn_between(directions[:, None], latent.minutiae[:, 2])) > 0.6
        gaps = np.abs(spots[:, None] - latent.spots) + 99 * askew
        found = gaps.min(1) < 12
        frames[found] = latent.minutiae[gaps.argmin(1)[found], :3]
    cells = np.clip(np.nan_to_num(frames[:, :2]) // CELL + 1, 0, LIFT_SIDE // CELL + 1).astype(int)
    clarity = np.pad(np.hypot(latent.planes[..., 0], latent.planes[..., 1]), 1)
    frames[clarity[cells[:, 1], cells[:, 0]] < MIN_CLARITY] = np.nan
    return frames
