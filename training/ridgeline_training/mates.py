"""Pairs the minutiae of two clean, roughly upright impressions of one finger."""

import numpy as np

SEEDS = 24
MAX_TURN = 0.9
MIN_PAIRS = 10


def turn_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From the angles `a` to the angles `b`, between -pi and pi."""
    return np.asarray((b - a + np.pi) % (2 * np.pi) - np.pi)


def mated_minutiae(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows of a minutia's number in each print. There are none unless many agree."""
    a, b = (minutiae[:, 0] + 1j * minutiae[:, 1] for minutiae in (first, second))
    turns = turn_between(first[:, None, 2], second[None, :, 2])
    rows, columns = np.nonzero(np.abs(turns) < MAX_TURN)
    seeds = np.nonzero(rows < SEEDS)[0]
    if len(seeds) == 0:
        return np.zeros((0, 2), int)

    start, end, turn = a[rows], b[columns], turns[rows, columns]
    spans = start - start[seeds, None]
    misses = np.abs(spans * np.exp(1j * turn[seeds, None]) - (end - end[seeds, None]))
    fits = (misses < 7 + 0.07 * np.abs(spans)) & (np.abs(turn - turn[seeds, None]) < 0.3)
    best = fits[(fits / (1 + np.abs(spans) / 150)).sum(1).argmax()]
    pairs = np.column_stack([rows[best], columns[best]])
    usual_turn = np.median(turn[best])

    z = (a - a[pairs[:, 0]].mean()) / 150
    terms = np.column_stack([np.ones_like(z), z, z.conj(), z * z, z * z.conj(), z.conj() ** 2])
    stiffness = np.diag([1e-6, 1e-6, 0.1, 0.5, 0.5, 0.5])
    for reach in (14, 11, 9):
        known = terms[pairs[:, 0]]
        warp = np.linalg.solve(known.conj().T @ known + stiffness, known.conj().T @ b[pairs[:, 1]])
        gaps = np.abs((terms @ warp)[:, None] - b) + 99 * (np.abs(turns - usual_turn) > 0.5)
        nearest = (gaps == gaps.min(0)) & (gaps == gaps.min(1, keepdims=True))
        pairs = np.argwhere(nearest & (gaps < reach))
    return pairs if len(pairs) >= MIN_PAIRS else pairs[:0]
