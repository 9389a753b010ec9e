"""Fits the re-ranker's judge, which weighs the evidence of an alignment."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .scorer import EVIDENCE_FEATURES, Scores

UNITS = 16
STEPS = 400
LOWEST = -100.0
# The last features describe the two prints, and not their alignment.
SETTING_FEATURES = 5
LEVELLED_AT_BITS = 8
# Whether more of each feature can only help (1), can only harm (-1), or gives context (0). Holding
# the judge to this keeps it sensible on matches better than any it was fitted to.
SENSE = torch.tensor(
    [1, 0, 1, -1, -1, 1, 1, 1, -1, 0, 0, -1, 0, 0, -1, 1, 0, 1, 1, 0, 1, 1]
    + [1, 1, 1, 1]
    + [0] * SETTING_FEATURES
)


# The fit stops caring once mates and impostors are apart, so the units level off. This much weight
# on the pairs and on far ridge phase lets a rich match go on gaining bits, as large galleries need.
LEAST_LINEAR = {0: 1.5, 2: 1.5, 18: 4.0, 21: 4.0, 24: 1.5}


class Judge(nn.Module):
    """Mirrors `Judge` in lib/fingerprint, over standardised evidence."""

    def __init__(self, mean: torch.Tensor, deviation: torch.Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = mean, deviation
        self.linear = nn.Linear(EVIDENCE_FEATURES, 1)
        self.units = nn.Linear(EVIDENCE_FEATURES, UNITS)
        self.gains = nn.Parameter(torch.rand(UNITS) * 0.2)

    def forward(self, evidence: torch.Tensor, pair: torch.Tensor, pairs: int) -> torch.Tensor:
        """The verdict on each pair's best alignment."""
        standard = (evidence - self.mean) / self.deviation
        verdicts = self.linear(standard)[:, 0] + torch.tanh(self.units(standard)) @ self.gains
        return torch.full((pairs,), LOWEST).scatter_reduce(0, pair, verdicts, "amax")

    def keep_sensible(self) -> None:
        with torch.no_grad():
            self.gains.clamp_(min=0)
            for weights in (self.linear.weight, self.units.weight):
                weights.masked_fill_(weights * SENSE < 0, 0)
            for feature, least in LEAST_LINEAR.items():
                self.linear.weight[0, feature].clamp_(min=least * float(self.deviation[feature]))

    def verdicts(self, scores: Scores) -> np.ndarray:
        evidence, pair = torch.from_numpy(scores.evidence), torch.from_numpy(scores.evidence_pair)
        return np.asarray(self(evidence, pair, len(scores.cosines)).detach())

    def as_json(self) -> dict[str, object]:
        """With the standardisation folded into the weights."""

        def folded(layer: nn.Linear) -> list[tuple[list[float], float]]:
            weights = layer.weight / self.deviation
            return list(
                zip(weights.tolist(), (layer.bias - weights @ self.mean).tolist(), strict=True)
            )

        ((linear, bias),) = folded(self.linear)
        units = zip(folded(self.units), self.gains.tolist(), strict=True)
        return {
            "linear": linear,
            "bias": bias,
            "units": [
                {"weights": weights, "bias": bias, "gain": gain} for (weights, bias), gain in units
            ],
        }


def fit_judge(scores: Scores, used: np.ndarray, mated: np.ndarray) -> Judge:
    """Logistic regression on the pairs in `used`; both masks have one entry for each pair."""
    torch.manual_seed(0)
    numbers, pair = np.unique(scores.evidence_pair[used[scores.evidence_pair]], return_inverse=True)
    evidence = torch.from_numpy(scores.evidence[used[scores.evidence_pair]])
    mates = torch.from_numpy(mated[numbers])
    judge = Judge(evidence.mean(0), evidence.std(0) + 1e-3)
    optimiser = torch.optim.Adam(judge.parameters(), 0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        verdicts = judge(evidence, torch.from_numpy(pair), len(numbers))
        # Some mates share no area or were never aligned, and no weights can explain those.
        missed = -torch.log(torch.sigmoid(verdicts[mates]) + 0.01).sum()
        false = functional.softplus(verdicts[~mates]).sum()
        size = sum(
            weights.square().sum()
            for weights in (judge.units.weight, judge.gains, judge.linear.weight)
        )
        optimiser.zero_grad()
        ((missed + false + 0.5 * size) / mates.sum()).backward()
        optimiser.step()
        judge.keep_sensible()
        schedule.step()
    return judge


def level(judge: Judge, scores: Scores, used: np.ndarray, stands_for: np.ndarray) -> None:
    """Shifts the verdicts so that strong impostors score alike for rich probes and poor ones.

    Log odds do not, so one curve would promise too little for the rich and too much for the poor.
    `used` marks the impostor pairs, each of which `stands_for` a number of others.
    """
    pairs, first = np.unique(scores.evidence_pair, return_index=True)
    pairs, first = pairs[used[pairs]], first[used[pairs]]
    settings = ((torch.from_numpy(scores.evidence[first]) - judge.mean) / judge.deviation)[
        :, -SETTING_FEATURES:
    ]
    verdicts = torch.from_numpy(judge.verdicts(scores)[pairs])
    weights = torch.from_numpy(stands_for[pairs] / stands_for[pairs].sum()).float()
    slopes, height = torch.zeros(SETTING_FEATURES, requires_grad=True), verdicts.quantile(0.97)
    optimiser = torch.optim.Adam([slopes, height.requires_grad_()], 0.02)
    for _ in range(STEPS):
        gap = verdicts - settings @ slopes - height
        optimiser.zero_grad()
        (weights @ (gap.relu() * 2**LEVELLED_AT_BITS - gap)).backward()
        optimiser.step()
    with torch.no_grad():
        judge.linear.weight[0, -SETTING_FEATURES:] -= slopes
