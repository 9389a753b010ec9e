"""The same minutiae as they are seen in a simulated latent, or a file of minutiae, and in a mate."""

import logging
import multiprocessing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .labels import Labels
from .lifts import simulate_lift
from .loop import fed
from .mates import mated_minutiae, turn_between
from .noise import Noise
from .ridge_maps import CELL, Readers, RidgeMap
from .sketches import marked_by_hand, sketch
from .surfaces import Scenery

log = logging.getLogger(__name__)

LIFT_SIDE = 256
LIFTS_AT_ONCE = 32
MIN_SHARED = 4
# Where the flow is less clear than this, the front end has seen nothing to describe.
MIN_CLARITY = 0.3
# The shares of the lifts, and of their mates, that are given as minutiae alone.
MARKED_SHARE, REPORTED_SHARE = 0.04, 0.06
MATES_A_PRINT = 3


class Sighting(NamedTuple):
    """Where one map shows a print's minutiae. A frame is x, y and direction, or else NaN."""

    map: int
    frames: np.ndarray


class Correspondence(NamedTuple):
    """Each row of frames is the same minutia on both sides."""

    finger: int
    probe: Sighting
    mate: Sighting


@dataclass
class _Source:
    """A clean print. A link is a mate, with rows of a minutia's number here and there."""

    finger: int
    labels: Labels
    pictured: Sighting
    reported: Sighting
    links: list[tuple["_Source", np.ndarray]] = field(default_factory=list)


@dataclass
class Correspondences:
    maps: list[RidgeMap] = field(default_factory=list)
    found: list[Correspondence] = field(default_factory=list)

    def sighting(self, ridge_map: RidgeMap, frames: np.ndarray) -> Sighting:
        self.maps.append(ridge_map)
        return Sighting(len(self.maps) - 1, frames)

    def add(self, finger: int, probe: Sighting, mate: Sighting, link: np.ndarray) -> None:
        own, theirs = probe.frames[link[:, 0]], mate.frames[link[:, 1]]
        shared = ~np.isnan(own[:, 0] + theirs[:, 0])
        if shared.sum() >= MIN_SHARED:
            sides = Sighting(probe.map, own[shared]), Sighting(mate.map, theirs[shared])
            self.found.append(Correspondence(finger, *sides))


def find_correspondences(
    fingers: list[list[Labels]], scenery: Scenery, read: Readers, lifts: int
) -> Correspondences:
    """Those of about `lifts` latents, and those between the files of minutiae of mates."""
    shared, rng = Correspondences(), np.random.default_rng(0)
    sources = _sources(shared, fingers, read)
    log.info("read %d prints", len(sources))
    for source in sources:
        for at in rng.permutation(len(source.links))[:MATES_A_PRINT]:
            mate, link = source.links[at]
            if mate is not source:
                shared.add(source.finger, source.reported, mate.reported, link)

    # A finger counts for the root of its number of impressions.
    chances = np.array([len(fingers[source.finger]) ** -0.5 for source in sources])
    most = max(len(source.pictured.frames) for source in sources)

    def lifted(rng: np.random.Generator) -> list[np.ndarray]:
        noise = Noise(rng, LIFT_SIDE)
        numbers = rng.choice(len(sources), LIFTS_AT_ONCE, p=chances / chances.sum())
        images, frames = [], np.zeros((len(numbers), most, 3), np.float32)
        for number, rows in zip(numbers, frames, strict=True):
            severity = noise.between(0.3, 1.2) * noise.chance(0.86)
            lift = simulate_lift(noise, sources[number].labels.planes, scenery, severity)
            clean = sources[number].pictured.frames
            rows[: len(clean)] = lift.placement.frames(clean)
            images.append(lift.image)
        return [numbers, np.stack(images), frames]

    for numbers, images, frames in fed(lifted, range(-(-lifts // LIFTS_AT_ONCE))):
        latents = read.latent.batch(images)
        for number, latent, true in zip(numbers.tolist(), latents, frames.numpy(), strict=True):
            source = sources[number]
            true = true[: len(source.pictured.frames)]
            if rng.random() < MARKED_SHARE:
                latent = marked_by_hand(rng, latent)
                probe = shared.sighting(latent, _detected(latent, true))
            else:
                probe = shared.sighting(latent, _visible(latent, true))
            mate, link = source.links[rng.integers(len(source.links))]
            theirs = mate.reported if rng.random() < REPORTED_SHARE else mate.pictured
            shared.add(source.finger, probe, theirs, link)
    log.info("%d correspondences of %d fingers", len(shared.found), len(fingers))
    return shared


def _sources(shared: Correspondences, fingers: list[list[Labels]], read: Readers) -> list[_Source]:
    prints = [(finger, labels) for finger, mates in enumerate(fingers) for labels in mates]
    cleans = [read.quick(labels.image) for _, labels in prints]
    near = [(at, at - back) for at in range(len(prints)) for back in range(1, 1 + MATES_A_PRINT)]
    mated = [(a, b) for a, b in near if b >= 0 and prints[a][0] == prints[b][0]]
    with multiprocessing.Pool() as pool:
        reports = [
            (it[1].reported, clean.mask.shape) for it, clean in zip(prints, cleans, strict=True)
        ]
        files = pool.starmap(sketch, reports)
        links = pool.starmap(
            mated_minutiae, [(cleans[a].minutiae, cleans[b].minutiae) for a, b in mated]
        )

    sources = []
    for (finger, labels), clean, file in zip(prints, cleans, files, strict=True):
        frames = clean.minutiae[:, :3]
        sides = shared.sighting(clean, frames), shared.sighting(file, _detected(file, frames))
        sources.append(_Source(finger, labels, *sides))
    for (a, b), link in zip(mated, links, strict=True):
        if len(link):
            sources[a].links.append((sources[b], link))
            sources[b].links.append((sources[a], link[:, ::-1]))
    for source in sources:
        # Another impression differs as a real mate does, so it is preferred to the source itself.
        same = np.arange(len(source.pictured.frames))
        source.links = source.links or [(source, np.column_stack([same, same]))]
    return sources


def _detected(ridge_map: RidgeMap, true: np.ndarray) -> np.ndarray:
    """The frame of the map's minutia at each true one, or NaN where it has none."""
    if len(ridge_map.minutiae) == 0:
        return np.full_like(true, np.nan)
    askew = np.abs(turn_between(true[:, 2:], ridge_map.minutiae[:, 2])) > 0.6
    gaps = np.abs(true[:, :1] + 1j * true[:, 1:2] - ridge_map.spots) + 99 * askew
    return np.where(gaps.min(1)[:, None] < 12, ridge_map.minutiae[gaps.argmin(1), :3], np.nan)


def _visible(latent: RidgeMap, true: np.ndarray) -> np.ndarray:
    """Each minutia as it was found, or else where it should have been. NaN outside clear ridges."""
    found = _detected(latent, true)
    frames = np.where(np.isnan(found), true, found)
    cells = np.clip(np.nan_to_num(frames[:, :2]) // CELL + 1, 0, LIFT_SIDE // CELL + 1).astype(int)
    clarity = np.zeros((LIFT_SIDE // CELL + 2,) * 2)
    clarity[1:-1, 1:-1] = np.hypot(latent.planes[..., 0], latent.planes[..., 1])
    frames[clarity[cells[:, 1], cells[:, 0]] < MIN_CLARITY] = np.nan
    return frames
