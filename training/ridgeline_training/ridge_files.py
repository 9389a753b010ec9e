"""Moves the networks that read ridges between PyTorch and a folder of models."""

from pathlib import Path

import torch

from .descriptors import PLANES, SIDE
from .inference import export, exported_weights
from .ridge_networks import Weights, ridge_networks

FRONT_ENDS = {"quick": "front-end.onnx", "latent": "latent-front-end.onnx"}
DESCRIPTORS = "descriptors.onnx"


def read_weights(models: Path) -> Weights:
    front_ends = {
        f"{network}.{name}": values
        for network, file in FRONT_ENDS.items()
        for name, values in exported_weights(models / file).items()
    }
    return {"front-ends": front_ends, "descriptors": exported_weights(models / DESCRIPTORS)}


def write_weights(weights: Weights, models: Path) -> None:
    front_ends, describer = ridge_networks(weights)
    for network, file in FRONT_ENDS.items():
        export(getattr(front_ends, network), torch.zeros(1, 1, 64, 64), [0, 2, 3], models / file)
    export(describer, torch.zeros(1, PLANES, SIDE, SIDE), [0], models / DESCRIPTORS)
