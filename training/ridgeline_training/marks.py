"""Makes a clean print look like a mark at a crime scene, moving none of its ridges."""

import numpy as np

from .imaging import blurred
from .noise import Noise
from .surfaces import Scenery, photographed, surface, written_on


def ridge_relief(image: np.ndarray) -> np.ndarray:
    """A print with its shading taken out: about +1 on ridges and -1 in valleys."""
    grey = image.astype(np.float32) / 255
    wave = blurred(grey, 6) - grey
    return np.asarray(wave / np.sqrt(blurred(wave * wave, 9) + 4e-4))


def deposit(
    noise: Noise, grey: np.ndarray, relief: np.ndarray, area: np.ndarray, severity: float
) -> np.ndarray:
    """How much the finger left on each pixel, from 0 to 1. It touched where `area` is 1."""
    if noise.chance(0.22):
        # The print's own tones, which keep its pores and uneven pressure.
        darkest, lightest = np.quantile(grey[::6, ::6], [0.02, 0.9]).tolist()
        ink = np.clip((lightest - grey) / (lightest - darkest + 0.05), 0, 1)
    else:
        ink = _developed(noise, relief, severity)
    if noise.chance(0.6):
        fade = np.clip(0.75 + noise.field(4, 6) * (0.4 * severity), 0.1, 1)
        flat = noise.between(0, 1) * noise.chance(0.5)
        ink = flat + (ink - flat) * fade
    tone = noise.between(0, 0.6) * noise.chance(0.55)
    ink = tone + (1 - tone) * _smudged(noise, ink, severity)
    if noise.chance(0.15):
        # Pressure squeezes the sweat out to the rim.
        rim = np.clip(area - blurred(area, noise.between(2, 5)), 0, 1) * noise.between(1, 4)
        ink = np.minimum(ink + rim, 1)
    ink = ink * area
    # The deposit soaks into the surface, whose own grain stays sharp.
    return blurred(ink, noise.between(0.6, 1.5)) if noise.chance(0.25) else ink


def _developed(noise: Noise, relief: np.ndarray, severity: float) -> np.ndarray:
    """Dry skin leaves thin ridges and wet skin fills the valleys."""
    level = relief + noise.between(-1, 1) * (0.6 + 0.8 * noise.chance(0.4) * severity)
    level += noise.field(4, 6) * (noise.between(0, 0.8) * severity)
    for finest, coarsest, most in ((0, 1, 0.9), (2, 2, 1.1), (3, 3, 0.8)):
        if noise.chance(0.6):
            stretch = noise.between(1, 3.5) if noise.chance(0.3) else 1
            level += noise.field(finest, coarsest, stretch) * (noise.between(0, most) * severity)
    if noise.chance(0.35):
        # Wet ridges draw together into beads with smooth edges, along the grain of the surface.
        spread = (noise.between(0.6, 1.9), noise.between(0.6, 1.9))
        level = blurred(level, *spread) * noise.between(1.3, 2.5)
    ink = 0.5 + 0.5 * np.tanh(level * noise.between(0.5, 2))
    if noise.chance(0.15):
        # Ninhydrin develops the sweat at each pore, so a ridge is a row of dots.
        dots = np.clip(noise.field(1, 2) + noise.between(-0.1, 0.8), 0, 1)
        ink = np.clip(blurred(ink * dots, noise.between(0.6, 1.3)) * 1.6, 0, 1)
    elif noise.chance(0.14):
        # Coarse powder or a weak reagent leaves specks, which only tend to lie on the ridges.
        likely = (ink - 0.5) * noise.between(0.8, 2.5) - noise.between(0, 1.1)
        specks = noise.field(1, 2) + noise.field(0, 3) * noise.between(0, 0.5) + likely
        ink = np.clip(specks * noise.between(1.5, 5) + 0.5, 0, 1)
    elif noise.chance(0.18):
        # Powder sticks in grains.
        ink = np.clip(ink * (1 + noise.field(0, 0) * noise.between(0.3, 0.9)), 0, 1)
    return np.asarray(ink)


def _smudged(noise: Noise, ink: np.ndarray, severity: float) -> np.ndarray:
    if noise.chance(0.3 * severity):
        smeared = blurred(ink, noise.between(0.5, 3.3), noise.between(0.5, 3.3))
        ink = ink + (smeared - ink) * np.clip(noise.field(5, 6) + 0.3, 0, 1)
    for _ in range(noise.rng.poisson(1.2 * severity)):
        stretch = noise.between(1, 3) if noise.chance(0.5) else 1
        blots = noise.field(2, 5, stretch) + noise.field(5, 6) * 0.5
        cover = np.clip((blots - noise.between(1.2, 2.4)) * noise.between(1, 5), 0, 1)
        ink = ink + (float(noise.chance(0.5)) - ink) * cover
    if noise.chance(0.2 * severity):
        clots = np.tanh(noise.field(3, 3, noise.between(1, 2.5)) * noise.between(1, 4)) / 2 + 0.5
        ink = ink + (clots - ink) * np.clip((noise.field(5, 6) - 0.9) * 4, 0, 1)
    if noise.chance(0.2):
        creases = noise.field(1, 2, noise.between(8, 30)) - noise.between(1.0, 2.0)
        ink = ink * (1 - np.clip(creases * 3, 0, 1))
    return ink


def crime_scene(
    noise: Noise, scenery: Scenery, ink: np.ndarray, severity: float
) -> tuple[np.ndarray, int]:
    """A photograph of the deposit, and +1 if its ridges are dark there or -1 if they are light."""
    polarity = 1
    if noise.chance(0.17):
        # A lift on a clean card.
        image = written_on(noise, scenery, 1 - ink * noise.between(0.3, 1), 0.25)
    else:
        image = surface(noise, scenery, severity)
        ink = ink * noise.between(0.45 - 0.27 * min(severity, 1), 0.95)
        is_under = noise.chance(0.5)
        image = written_on(noise, scenery, image, 1) if is_under else image
        if noise.chance(0.12):
            # White powder or glue fumes, which show on a darker surface.
            image, polarity = 1 - (1 - image * noise.between(0.4, 0.85)) * (1 - ink), -1
        elif noise.chance(0.15):
            # Thick powder has a shade of its own, and hides what is under it.
            image = image + (noise.between(0, 0.3) * float(image.mean()) - image) * ink
        else:
            image = image * (1 - ink)
        image = image if is_under else written_on(noise, scenery, image, 1)
    image = photographed(noise, image, severity)
    return (1 - image, -polarity) if noise.chance(0.15) else (image, polarity)
