"""Collects what marks are laid on: photographs of surfaces, and sheets of lettering and lines."""

import hashlib
import string
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .surfaces import Scenery

TILE = 384
MIN_SIDE = 256
SHEET = 768
SHEETS = 160
MAX_TILES_A_PICTURE = 5
# A tile with less fine detail than this, in grey levels, is a plain gradient.
MIN_DETAIL = 2.5
HELD_OUT_SHARE = 0.15
CHARACTERS = (string.ascii_lowercase * 4 + string.ascii_uppercase, string.ascii_uppercase)


def collect_scenery(folders: list[Path], *, held_out: bool) -> Scenery:
    """Reads the pictures and fonts under `folders`. Calibration gets pictures of its own."""
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    files = [path for path in files if not path.is_symlink()]
    rng = np.random.default_rng(int(held_out))
    tiles = [
        tile
        for path in files
        if path.suffix.lower() in (".jpg", ".jpeg", ".png") and _is_held_out(path) == held_out
        for tile in _tiles(rng, path)
    ]
    fonts = [path for path in files if path.suffix.lower() in (".ttf", ".otf")]
    if not tiles or not fonts:
        raise ValueError("the scenery needs some dozens of JPEG or PNG pictures, and a font")
    tiles += [_litter(rng) for _ in range(SHEETS)]
    lettering = [_lettering(rng, fonts[rng.integers(len(fonts))]) for _ in range(SHEETS)]
    return Scenery(tiles, lettering, [_lines(rng) for _ in range(SHEETS)])


def _is_held_out(path: Path) -> bool:
    return hashlib.sha256(path.read_bytes()).digest()[0] < 256 * HELD_OUT_SHARE


def _tiles(rng: np.random.Generator, path: Path) -> Iterator[np.ndarray]:
    """Parts of a picture, at several magnifications if it is large."""
    picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if picture is None or min(picture.shape) < MIN_SIDE:
        return
    shortest = min(picture.shape)
    for _ in range(min(MAX_TILES_A_PICTURE, max(1, picture.size // (4 * TILE**2)))):
        side = int(rng.uniform(min(TILE, shortest), shortest))
        top, left = (rng.integers(length - side + 1) for length in picture.shape)
        size = (min(side, TILE),) * 2
        tile = cv2.resize(picture[top:, left:][:side, :side], size, interpolation=cv2.INTER_AREA)
        if (tile - cv2.blur(tile.astype(np.float32), (15, 15))).std() > MIN_DETAIL:
            yield tile


def _litter(rng: np.random.Generator) -> np.ndarray:
    """A heap of grains, flakes or fibres, whose edges and streaks are about as fine as ridges."""
    tile = np.full((TILE, TILE), rng.integers(256), np.uint8)
    width, slenderness = 1.2 * 8 ** rng.random(), 16 ** rng.random() ** 1.5
    # Hair lies one way and in locks, where straw and the fibres of paper lie every way.
    lie, disorder = rng.uniform(0, 180), 6 * 30 ** rng.random() ** 0.5
    curl, outline = rng.normal(0, 0.25, 2), rng.uniform(0.3, 1.3)
    count = min(int(rng.uniform(0.2, 1) * TILE**2 / (width**2 * slenderness)), 8000)
    for x, y, size, shade, turn in rng.random((count, 5)).tolist():
        reach = width * (0.4 + size**2 * 1.6)
        angle = lie + disorder * (turn - 0.5) + TILE * (x * curl[0] + y * curl[1])
        shape = ((x * TILE, y * TILE), (reach * slenderness * 2, reach * 1.4), angle)
        cv2.ellipse(tile, shape, 255 * shade, cv2.FILLED, cv2.LINE_AA)
        cv2.ellipse(tile, shape, 255 * shade * outline, 1, cv2.LINE_AA)
    return np.asarray(cv2.GaussianBlur(tile, (0, 0), rng.uniform(0.4, 1.1)))


def _lettering(rng: np.random.Generator, font_file: Path) -> np.ndarray:
    """A page of print or handwriting, from the small print of a cheque to a heading."""
    size = int(12 * 8 ** rng.random() ** 1.3)
    font = ImageFont.truetype(font_file, size)
    characters = list(CHARACTERS[rng.integers(2)] + string.digits * rng.choice([0, 1, 6]))
    characters += [" "] * (len(characters) // 6) + list(".,-/")
    sheet = Image.new("L", (SHEET, SHEET))
    pen = ImageDraw.Draw(sheet)
    bold, ruled = int(rng.random() < 0.2 and size > 24), rng.random() < 0.25
    blank_lines = rng.choice([0, 0, 0.3, 0.6])
    for top in range(0, SHEET, int(size * rng.uniform(1, 2.2))):
        if rng.random() >= blank_lines:
            text = "".join(rng.choice(characters, 3 * SHEET // size))
            pen.text((-rng.integers(size), top), text, 255, font, stroke_width=bold)
        if ruled:
            pen.line([(0, top + size), (SHEET, top + size)], 200, 1 + size // 24)
    return np.asarray(sheet).copy()


def _lines(rng: np.random.Generator) -> np.ndarray:
    """A sheet of pen strokes, marker rings, boxes, ruled lines or the ticks of a scale."""
    sheet = np.zeros((SHEET, SHEET), np.uint8)

    def draw(points: np.ndarray, width: float) -> None:
        corners = np.rint(np.column_stack([points.real, points.imag]) * 16).astype(np.int32)
        cv2.polylines(sheet, [corners], False, 255, max(1, int(width)), cv2.LINE_AA, 4)

    for _ in range(rng.integers(1, 5)):
        start, kind = complex(*rng.uniform(0, SHEET, 2)), rng.random()
        along, width = np.exp(2j * np.pi * rng.random()), 24 ** rng.random() ** 1.5
        if kind < 0.3:
            bends = np.cumsum(np.convolve(rng.normal(0, 0.9, 420), np.hanning(21) / 10, "valid"))
            draw(start + np.cumsum(along * np.exp(1j * bends * rng.random()) * 4), min(width, 9))
        elif kind < 0.5:
            arc = np.linspace(0, rng.uniform(2, 2 * np.pi), 90)
            ring = np.cos(arc) + 1j * np.sin(arc) * rng.uniform(0.6, 1)
            draw(start + along * ring * rng.uniform(15, 330), width)
        elif kind < 0.65:
            box = rng.uniform(40, 900) * np.array([0, 1, 1, 0, 0])
            draw(
                start + along * (box + 1j * rng.uniform(40, 600) * np.array([0, 0, 1, 1, 0])), width
            )
        else:
            is_scale, gap = kind > 0.83, 7 * 9 ** rng.random()
            gap, length = (
                (min(gap, rng.uniform(8, 21)), rng.uniform(25, 80)) if is_scale else (gap, 999)
            )
            thickness, count = gap * rng.uniform(0.1, 0.45), rng.integers(3, 60)
            for line in range(-count, count):
                reach = length * (1 + 0.5 * (line % 5 == 0))
                ends = np.array([0 if is_scale else -reach, reach]) * 1j + line * gap
                draw(start + along * ends, min(thickness, 5))
    return sheet
