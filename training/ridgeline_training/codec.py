"""Lossy coding of grey images with NumPy alone, since a bundle's machine may have no JPEG reader.

As in JPEG, each block of 8 x 8 pixels becomes rounded cosine waves. The archive then compresses them.
"""

import numpy as np

BLOCK = 8
_PLACES = np.arange(BLOCK)
_COSINES = np.cos(np.outer(_PLACES, _PLACES + 0.5) * np.pi / BLOCK)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)
_BASIS = np.kron(_COSINES, _COSINES).astype(np.float32)
# Rounding a little towards zero saves more bytes than it adds error.
ROUNDS_UP_FROM = 0.62

Arrays = dict[str, np.ndarray]


def encoded(image: np.ndarray, coarseness: float) -> Arrays:
    """Rounds in steps of `coarseness` times the contrast within the image's busier blocks."""
    padded = np.pad(image, [(0, -side % BLOCK) for side in image.shape], mode="edge")
    rows, columns = (side // BLOCK for side in padded.shape)
    places = padded.reshape(rows, BLOCK, columns, BLOCK).transpose(1, 3, 0, 2)
    blocks = places.reshape(BLOCK**2, rows, columns).astype(np.float32)
    waves = np.tensordot(_BASIS[1:], blocks, 1)
    contrast = float(np.quantile(blocks.std(0), 0.8))
    step = max(coarseness * contrast, float(np.abs(waves).max()) / 127, 1)
    return {
        "size": np.array(image.shape),
        "step": np.array(step),
        "means": np.diff(np.rint(blocks.mean(0)).astype(np.uint8), prepend=np.uint8(0)),
        "waves": np.trunc(waves / step + np.copysign(1 - ROUNDS_UP_FROM, waves)).astype(np.int8),
    }


def decoded(arrays: Arrays) -> np.ndarray:
    means = np.cumsum(arrays["means"], 1, np.uint8)
    blocks = np.tensordot(_BASIS[1:].T, arrays["waves"] * np.float32(arrays["step"]), 1) + means
    rows = blocks.reshape(BLOCK, BLOCK, *means.shape).transpose(2, 0, 3, 1)
    height, width = arrays["size"]
    image = rows.reshape(len(means) * BLOCK, -1)[:height, :width]
    return np.asarray(np.rint(image).clip(0, 255), np.uint8)
