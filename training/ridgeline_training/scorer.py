"""Runs `ridgeline-scorer`, so that what is calibrated is what the product computes."""

import hashlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .trials import Trial, Trials

PROGRAMS = Path(__file__).resolve().parents[2] / "target/release"
PATCHES = 10
EVIDENCE_FEATURES = 31
NETWORKS = ("front-end", "pose", "patches", "descriptors")
NO_PAIRS = np.zeros((0, 2), int)


@dataclass
class Scores:
    """Raw scores, NaN where there is none. Those of the indexes are probes by prints."""

    summaries: np.ndarray
    poses: np.ndarray
    patch: np.ndarray
    mcc: np.ndarray
    descriptor: np.ndarray
    cosines: np.ndarray
    evidence: np.ndarray
    evidence_pair: np.ndarray


@dataclass
class Scorer:
    """Scores one set of trials with the models in a folder, as they are at each call."""

    program: Path
    models: Path
    work: Path
    trials: Trials

    def __call__(
        self,
        pairs: np.ndarray = NO_PAIRS,
        *,
        rerank: str | None = None,
        ablation: str | None = None,
    ) -> Scores:
        """`pairs` has a probe's and a print's number in each row. `rerank` is "quick" or "full"."""
        prints = {"gallery": _items(self.trials.gallery), "probes": _items(self.trials.probes)}
        networks = [(self.models / f"{name}.onnx").read_bytes() for name in NETWORKS]
        inputs = hashlib.sha256(b"".join([json.dumps(prints).encode(), *networks]))
        folder = self.work / f"scores-{inputs.hexdigest()[:12]}"
        folder.mkdir(exist_ok=True)
        job = {
            "models": str(self.models),
            "folder": str(folder),
            "pairs": pairs.tolist(),
            "rerank": rerank,
            "ablation": ablation,
        }
        subprocess.run([self.program], input=json.dumps(job | prints), text=True, check=True)

        def table(name: str, *shape: int) -> np.ndarray:
            return np.fromfile(folder / f"{name}.f32", np.float32).reshape(-1, *shape)

        index, evidence = (
            table("index", len(self.trials.gallery), 3),
            table("evidence", 1 + EVIDENCE_FEATURES),
        )
        return Scores(
            summaries=table("probes").reshape(len(self.trials.probes), -1),
            poses=table("poses", 3),
            patch=index[..., 0],
            mcc=index[..., 1],
            descriptor=index[..., 2],
            cosines=table("cosines", PATCHES),
            evidence=evidence[:, 1:],
            evidence_pair=evidence[:, 0].astype(np.int64),
        )


def _items(trials: list[Trial]) -> list[dict[str, object]]:
    return [
        {"path": str(one.path), "ppi": one.ppi, "minutiae_only": one.minutiae_only}
        for one in trials
    ]
