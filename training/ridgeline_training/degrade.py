"""Makes a clean print look like a lift from a crime scene, moving none of its ridges."""

import string
from functools import cache

import cv2
import numpy as np

BANK_SIDE = 1280
SCALES = (0.6, 1.2, 2.0, 3.5, 7.0, 16.0, 40.0)


@cache
def _noise_bank(scale: float) -> np.ndarray:
    rng = np.random.default_rng(int(scale * 10))
    noise = cv2.GaussianBlur(rng.standard_normal((BANK_SIDE,) * 2, np.float32), (0, 0), scale)
    return np.asarray(noise / noise.std())


class Degrader:
    """Random damage for images of one shape. Grey levels run from 0 (black) to 1."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> None:
        self.rng = rng
        self.height, self.width = shape

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def noise(self, finest: int, coarsest: int, stretch: float = 1.0) -> np.ndarray:
        """Unit noise at one of `SCALES[finest..=coarsest]`, drawn out in a random direction."""
        bank = _noise_bank(SCALES[self.rng.integers(finest, coarsest + 1)])
        angle = self.between(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        x, y = self.rng.uniform(0.25, 0.75, 2) * BANK_SIDE
        matrix = np.array([[cos / stretch, -sin / stretch, x], [sin, cos, y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (self.width, self.height)
        return cv2.warpAffine(bank, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    def area(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """An irregular blob: 1 inside and 0 outside, with a sharp or a fading edge."""
        y, x = np.ogrid[: self.height, : self.width]
        aspect = self.between(0.75, 1.33)
        distance = np.hypot((x - centre[0]) * aspect, (y - centre[1]) / aspect).astype(np.float32)
        inside = radius - distance + self.noise(6, 6) * self.between(4, 22)
        return np.asarray(np.clip(inside / self.rng.choice([2, 2, 10, 30]) + 0.5, 0, 1), np.float32)

    def latent(
        self, grey: np.ndarray, area: np.ndarray, severity: float, other: np.ndarray | None
    ) -> np.ndarray:
        """Leaves the ridges of `grey` within `area` on a dirty surface, over `other` ridges."""
        mean = cv2.blur(grey, (21, 21))
        wave = mean - grey
        wave /= np.sqrt(cv2.blur(wave * wave, (31, 31)) + 4e-4)
        ink = self._deposit(wave, severity)
        tone = self.between(0, 0.5) * self.chance(0.6)
        ink = (tone + (1 - tone) * self._smudge(ink, severity)) * area
        if self.chance(0.1):
            ink = ink + np.clip(area - cv2.blur(area, (15, 15)), 0, 1) * self.between(0.5, 2)
        if other is not None:
            ink = ink + (other * 0.5 + 0.5) * (other != 0) * self.between(0.05, 0.25)
        image = 1 - ink * self.between(0.35, 1)
        if self.chance(0.55):
            image = self.surface(image, severity)
        return self.capture(image, severity)

    def _deposit(self, wave: np.ndarray, severity: float) -> np.ndarray:
        """Dry skin leaves dots and wet skin fills the valleys."""
        level = wave + self.between(-1, 1) * (0.7 + 0.8 * self.chance(0.3) * severity)
        level += self.noise(4, 6) * self.between(0, 0.9) * severity
        for finest, coarsest, most in ((0, 1, 0.9), (2, 2, 1.2), (3, 3, 0.9)):
            if self.chance(0.65):
                stretch = self.between(1, 3) if self.chance(0.3) else 1
                level += self.noise(finest, coarsest, stretch) * self.between(0, most) * severity
        ink = 0.5 + 0.5 * np.tanh(level * self.between(0.4, 2))
        if self.chance(0.6):
            fade = np.clip(0.7 + self.noise(4, 6) * 0.45 * severity, 0.12, 1)
            flat = self.between(0, 1)
            ink = flat + (ink - flat) * fade
        return np.asarray(ink)

    def _smudge(self, ink: np.ndarray, severity: float) -> np.ndarray:
        if self.chance(0.35 * severity):
            smeared = cv2.blur(ink, tuple(int(side) for side in self.rng.integers(2, 12, 2)))
            ink = ink + (smeared - ink) * np.clip(self.noise(5, 6) + 0.3, 0, 1)
        for _ in range(self.rng.poisson(1.6 * severity)):
            blots = self.noise(2, 5, self.between(1, 3)) + self.noise(5, 6) * 0.5
            cover = np.clip((blots - self.between(1.2, 2.4)) * self.between(1, 5), 0, 1)
            ink = ink + (float(self.rng.integers(2)) - ink) * cover
        if self.chance(0.2 * severity):
            clots = np.tanh(self.noise(3, 3, self.between(1, 2.5)) * self.between(1, 4)) / 2 + 0.5
            ink = ink + (clots - ink) * np.clip((self.noise(5, 6) - 0.9) * 4, 0, 1)
        if self.chance(0.25):
            creases = self.noise(1, 2, self.between(8, 30)) - self.between(1.0, 2.0)
            ink = ink * (1 - np.clip(creases * 3, 0, 1))
        return ink

    def surface(self, image: np.ndarray, severity: float) -> np.ndarray:
        """Puts the image on paper, wood or a printed pattern, with writing across it."""
        texture = self.noise(4, 6) * self.between(0, 0.12)
        if self.chance(0.6):
            texture += self.noise(0, 3) * self.between(0, 0.12) * severity
        if self.chance(0.3):
            texture += self.noise(0, 3, self.between(4, 40)) * self.between(0, 0.13) * severity
        if self.chance(0.2):
            texture += self._ruling() * self.between(0.02, 0.16)
        image = image * (self.between(0.6, 1) + texture)
        if self.chance(0.3):
            image *= 1 - np.clip((self.noise(1, 2) - self.between(1.5, 2.6)) * 3, 0, 0.8)
        return self.writing(image) if self.chance(0.6) else image

    def _ruling(self) -> np.ndarray:
        """Straight stripes or a screen of dots, which have a period but are no ridges."""
        y, x = np.mgrid[: self.height, : self.width].astype(np.float32)
        angle, pace = self.between(0, np.pi), 2 * np.pi / self.between(4, 26)
        cos, sin = float(np.cos(angle)) * pace, float(np.sin(angle)) * pace
        stripes = np.tanh(np.cos(x * cos + y * sin) * self.between(1, 4))
        return np.asarray(stripes * np.cos(y * cos - x * sin) if self.chance(0.35) else stripes)

    def writing(self, image: np.ndarray) -> np.ndarray:
        """Lettering, rules, pen strokes and punch holes."""
        layer = np.zeros(image.shape, np.uint8)

        def spot() -> tuple[int, int]:
            return int(self.between(-20, self.width)), int(self.between(0, self.height))

        if self.chance(0.6):
            size, font = self.between(0.4, 2), int(self.rng.integers(8))
            x, y = spot()
            for line in range(self.rng.choice([1, 1, 2, 6])):
                text = "".join(self.rng.choice(list(string.ascii_letters + "0123456789  "), 16))
                origin = (x - self.width // 2, y + int(line * size * 30))
                cv2.putText(layer, text, origin, font, size, 255, int(1 + size * 1.5))
        for _ in range(self.rng.integers(3)):
            thickness = int(self.rng.choice([1, 2, 3, 4, 7, 25]))
            if self.chance(0.6):
                cv2.line(layer, spot(), spot(), 255, thickness, cv2.LINE_AA)
            else:
                cv2.circle(layer, spot(), int(self.between(8, 200)), 255, thickness, cv2.LINE_AA)
        centre, size2 = (self.width / 2, self.height / 2), (self.width, self.height)
        turned = cv2.warpAffine(
            layer, cv2.getRotationMatrix2D(centre, self.between(0, 360), 1), size2
        )
        cover = turned.astype(np.float32) * (self.between(0.35, 1) / 255)
        return np.asarray(image + (float(self.chance(0.15)) - image) * cover)

    def capture(self, image: np.ndarray, severity: float) -> np.ndarray:
        """Focus, exposure and sensor noise."""
        if self.chance(0.6):
            image = cv2.GaussianBlur(image, (0, 0), self.between(0.4, 0.7 + severity))
        image = np.clip(image, 0, 1) ** self.between(0.6, 1.6)
        if self.chance(0.2):
            contrast = self.between(0.12, 0.6)
            image = image * contrast + self.between(0, 1 - contrast)
        if self.chance(0.5):
            image = image + self.noise(0, 0) * float(image.std()) * self.between(0, 0.4) * severity
        return np.asarray(np.rint(np.clip(image, 0, 1) * 255) / 255, np.float32)
