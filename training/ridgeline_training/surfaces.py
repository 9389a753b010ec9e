"""Makes the surface under a mark, and the photograph of both. Grey levels run from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from .imaging import blurred, resampled
from .noise import Noise


@dataclass
class Scenery:
    """Grey tiles of photographs, and sheets on which 255 is ink."""

    photographs: list[np.ndarray]
    lettering: list[np.ndarray]
    lines: list[np.ndarray]


def _part_of(noise: Noise, pictures: list[np.ndarray], zoom: float) -> np.ndarray:
    picture = pictures[noise.rng.integers(len(pictures))]
    middle = complex(*noise.rng.uniform(0.2, 0.8, 2)) * len(picture)
    return resampled(picture, noise.axes() / zoom + middle, "reflection") / 255


def surface(noise: Noise, scenery: Scenery, severity: float) -> np.ndarray:
    """A photographed material or a sheet of paper, with its own grain, stains and printing."""
    if noise.chance(0.62):
        picture = _part_of(noise, scenery.photographs, noise.ratio(0.55, 2.4))
        if noise.chance(0.15):
            # Only the fine detail, as when raking light picks out a material's relief.
            picture = picture - blurred(picture, noise.between(1.5, 3.5))
        contrast = min(noise.ratio(0.05, 0.26) * severity / (float(picture.std()) + 0.02), 3)
        sign = -1 if noise.chance(0.2) else 1
        image = noise.between(0.4, 0.9) + (picture - picture.mean()) * (contrast * sign)
    else:
        image = noise.between(0.55, 1) + noise.field(5, 6) * noise.between(0, 0.1)
    grain = noise.field(0, 3) * (noise.ratio(0.005, 0.12) * severity)
    if noise.chance(0.2):
        # Brushed metal, wood, or the streaks that a powder brush leaves.
        streaks = noise.field(0, 3, noise.between(4, 40)) * np.clip(noise.field(6, 6) + 1, 0, 1)
        grain += streaks * (noise.ratio(0.02, 0.16) * severity)
    if noise.chance(0.22):
        grain += _pattern(noise) * (noise.ratio(0.02, 0.22) * severity)
    image = np.clip(image * (1 + grain), 0.04, 1.05)
    if noise.chance(0.25):
        # Powder and reagent also take to dirt, in blotches with a grain of their own.
        stain = np.clip(noise.field(4, 6) - noise.between(0, 1.2), 0, 1)
        image *= 1 - stain * np.clip(0.5 + 0.3 * noise.field(0, 2), 0, 1) * noise.between(0.3, 1)
    if noise.chance(0.15):
        # The edge of a lifting tape, a card or a shadow.
        beyond = noise.axes().real + noise.between(-0.5, 0.5) * noise.side
        image *= 1 - np.clip(beyond / noise.ratio(1, 12), 0, 1) * noise.between(0.1, 0.8)
    return np.asarray(image)


def _pattern(noise: Noise) -> np.ndarray:
    """Stripes, a weave, a halftone screen or a banknote's waves: periodic, but no ridges."""
    points = noise.axes()
    along, across, pace = points.real, points.imag, 2 * np.pi / noise.ratio(3.5, 30)
    if noise.chance(0.25):
        across = across + np.sin(along / noise.ratio(6, 50)) * noise.ratio(2, 16)
    elif noise.chance(0.3):
        across = across + noise.field(6, 6) * noise.ratio(1, 12)
    pattern = np.cos(across * pace)
    if noise.chance(0.45):
        pattern = (pattern + np.cos(along * pace)) / 2
    return np.asarray(np.tanh((pattern + noise.between(-0.6, 0.6)) * noise.between(1, 4)))


def written_on(noise: Noise, scenery: Scenery, image: np.ndarray, amount: float) -> np.ndarray:
    """Adds lettering and lines. `amount` scales the chance of each."""
    layers = [(scenery.lettering, 0.5), (scenery.lines, 0.55), (scenery.lettering, 0.08)]
    for sheets, chance in layers:
        if noise.chance(chance * amount):
            cover = _part_of(noise, sheets, noise.ratio(0.75, 1.4)) * noise.between(0.25, 1)
            if noise.chance(0.3):
                cover *= np.clip(0.8 + 0.3 * noise.field(0, 4), 0, 1)
            image = image + (float(noise.chance(0.08)) - image) * cover
    return image


def photographed(noise: Noise, image: np.ndarray, severity: float) -> np.ndarray:
    """Dust, focus, exposure and sensor noise."""
    if noise.chance(0.2 * severity):
        image = image * (1 - np.clip((noise.field(1, 2) - noise.between(1.5, 2.8)) * 3, 0, 0.8))
    if noise.chance(0.6):
        image = blurred(image, noise.between(0.4, 0.6 + 0.8 * severity))
    image = np.clip(image, 1e-3, 1) ** noise.ratio(0.65, 1.5)
    if noise.chance(0.2):
        contrast = noise.between(0.15, 0.7)
        image = image * contrast + noise.between(0, 1 - contrast)
    if noise.chance(0.6):
        level = float(image[::4, ::4].std()) * noise.between(0, 0.3) * severity
        image = image + noise.field(0, 0) * level
    return np.asarray(np.rint(np.clip(image, 0, 1) * 255) / 255, np.float32)
