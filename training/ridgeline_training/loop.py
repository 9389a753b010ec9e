"""The training loop that every network shares, with checkpoints that resume, and ONNX export."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from .muon import Muon

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6
WEIGHT_DECAY = 0.05

Losses = dict[str, torch.Tensor]
Forward = Callable[[torch.Tensor], torch.Tensor]


def train(
    network: nn.Module,
    losses: Callable[[Forward, np.random.Generator], Losses],
    checkpoint: Path,
    steps: int,
    rate: float,
) -> None:
    """Minimises the sum of `losses` over fresh batches, carrying on from `checkpoint`.

    The rate is flat until its final decay, so `steps` can be raised between runs.
    """
    network.to(memory_format=torch.channels_last)
    optimisers = _optimisers(network, rate)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    first = 0
    if checkpoint.exists():
        first, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        with _halved_precision():
            return network(inputs).float()

    network.train()
    recent: dict[str, list[float]] = defaultdict(list)
    saved_at = time.monotonic()
    for step in range(first + 1, steps + 1):
        share = min(step / WARM_UP_STEPS, 1, (steps + 1 - step) / (DECAY_SHARE * steps))
        torch.manual_seed(step)
        terms = losses(forward, np.random.default_rng(step))
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * share
            with _halved_precision():
                optimiser.step()
        for name, value in terms.items():
            recent[name].append(value.item())

        if step == steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, [part.state_dict() for part in parts]), partial)
            partial.rename(checkpoint)
            means = " ".join(f"{name} {np.mean(values):.4f}" for name, values in recent.items())
            log.info("%s step %d of %d: %s", checkpoint.stem, step, steps, means)
            recent.clear()
            saved_at = time.monotonic()
    network.eval()


def _optimisers(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the wide kernels, and AdamW for the narrow heads, scales and biases."""
    kernels: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weights in network.parameters():
        (kernels if weights.ndim > 1 and len(weights) >= 16 else others).append(weights)
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True)
    return [Muon(kernels, rate, WEIGHT_DECAY), adam]


def _halved_precision() -> torch.autocast:
    """It is faster only on a CPU that multiplies in bfloat16."""
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def export(network: nn.Module, example: torch.Tensor, free_axes: list[int], path: Path) -> None:
    """Writes a network with one input and one output, whose `free_axes` take any size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        copy.deepcopy(network).eval(),
        (example,),
        path,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {axis: f"axis{axis}" for axis in free_axes}},
        opset_version=17,
        dynamo=False,
    )
