"""Impostor distributions, as curves from raw score to bits."""

import logging
from dataclasses import dataclass

import numpy as np

log = logging.getLogger(__name__)

MIN_IN_TAIL = 30
TAIL_BITS = 4


@dataclass
class Curve:
    """Mirrors `Curve` in lib/fingerprint."""

    knots: list[tuple[float, float]]
    measured_to: float

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Bits, which are 0 where there is no score."""
        scores, bits = np.array(self.knots).T
        slopes = np.diff(bits) / np.diff(scores)
        stretch = np.clip(np.searchsorted(scores, raw) - 1, 0, len(slopes) - 1)
        return np.asarray(np.fmax(bits[stretch] + (raw - scores[stretch]) * slopes[stretch], 0))


def fit_curve(
    impostors: np.ndarray, stands_for: np.ndarray | None = None, *, heavy_tail: bool = False
) -> Curve:
    """Quantiles while enough impostors lie above them, then an exponential tail.

    A heavy tail is exponential in the root of the score, which suits sums of votes. In a sample
    that favours the hard impostors, each `stands_for` a number of others.
    """
    scores = np.nan_to_num(impostors, nan=float(np.nanmin(impostors))).astype(np.float64)
    weights = np.ones(len(scores)) if stands_for is None else stands_for
    in_tail = weights[np.argsort(scores)[-MIN_IN_TAIL:]].sum()
    measured_to = float(np.floor(np.log2(weights.sum() / in_tail)))
    if measured_to <= TAIL_BITS:
        raise ValueError(f"{len(scores)} impostor scores are too few to calibrate: add fingers")
    bits = np.concatenate([[0, 0.05, 0.25, 0.5], np.arange(1, measured_to + 1)])
    quantiles = np.quantile(scores, 1 - 2.0**-bits, method="inverted_cdf", weights=weights)

    power = 0.5 if heavy_tail else 1
    last, earlier = quantiles[-1] ** power, quantiles[-1 - TAIL_BITS] ** power
    beyond = 2.0 ** np.arange(7 if heavy_tail else 1)
    quantiles = np.append(quantiles, (last + beyond * (last - earlier) / TAIL_BITS) ** (1 / power))
    bits = np.append(bits, measured_to + beyond)

    # Where many impostors tie, the fewest bits are the true ones.
    rounded, first = np.unique(quantiles.round(5), return_index=True)
    return Curve(list(zip(rounded.tolist(), bits[first].tolist(), strict=True)), measured_to)


def report(name: str, bits: np.ndarray) -> None:
    """Logs how many mates reach each of a few scores."""
    shares = ", ".join(
        f"{np.mean(bits >= least):.1%} at {least}" for least in (3, 6, 9, 12, 16, 20)
    )
    log.info("%s: of %d held-out mates, %s bits", name, len(bits), shares)
