"""The training loop that every network shares, with checkpoints that resume, and ONNX export."""

import copy
import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from .muon import Muon

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6
WEIGHT_DECAY = 0.05
MIN_COMPILED_STEPS = 2500

Batch = list[torch.Tensor]
Losses = dict[str, torch.Tensor]
Forward = Callable[[torch.Tensor], torch.Tensor]
MakeBatch = Callable[[np.random.Generator], list[np.ndarray]]

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Schedule:
    """How long a network trains, and from which weights.

    The rate is flat until its final decay, so `steps` can be raised between runs. A run stops with
    `OutOfTime` at the first step after `deadline`, which is a reading of `time.monotonic`.
    """

    steps: int
    start: dict[str, torch.Tensor] = field(default_factory=dict)
    deadline: float = math.inf


class OutOfTime(Exception):
    """The checkpoint is saved, and the next run carries on from it."""


class _Batches(Dataset[list[np.ndarray]]):
    """A step's batch depends on its number alone, so a resumed run sees the same ones."""

    def __init__(self, make: MakeBatch) -> None:
        self.make = make

    def __getitem__(self, step: int) -> list[np.ndarray]:
        return self.make(np.random.default_rng(step))


def train(
    network: nn.Module,
    make_batch: MakeBatch,
    losses: Callable[[Forward, Batch], Losses],
    checkpoint: Path,
    schedule: Schedule,
    rate: float,
) -> None:
    """Minimises the sum of `losses` over fresh batches, carrying on from `checkpoint`."""
    if schedule.start:
        network.load_state_dict(schedule.start)
    network.to(DEVICE, memory_format=torch.channels_last)
    optimisers = _optimisers(network, rate)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    done, steps = 0, schedule.steps
    if checkpoint.exists():
        done, states = torch.load(checkpoint, DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        with halved_precision():
            return network(inputs).float()

    def measured(batch: Batch) -> Losses:
        return losses(forward, batch)

    # Compiling takes a minute, and fuses the many small steps between the convolutions.
    if DEVICE.type == "cpu" and steps - done >= MIN_COMPILED_STEPS:
        measured = torch.compile(measured, dynamic=False)

    # A GPU needs every core to feed it. Without one, the cores are better spent on the network.
    feeders = len(os.sched_getaffinity(0)) - 1 if DEVICE.type == "cuda" else 0
    numbers = range(done + 1, steps + 1)
    batches = DataLoader(_Batches(make_batch), None, sampler=numbers, num_workers=feeders)
    network.train()
    recent: dict[str, list[torch.Tensor]] = defaultdict(list)
    save_at = min(time.monotonic() + CHECKPOINT_SECONDS, schedule.deadline)
    for step, batch in zip(numbers, batches, strict=True):
        share = min(step / WARM_UP_STEPS, 1, (steps + 1 - step) / (DECAY_SHARE * steps))
        terms = measured([part.to(DEVICE) for part in batch])
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * share
            with halved_precision():
                optimiser.step()
        for name, value in terms.items():
            recent[name].append(value.detach())

        if step == steps or time.monotonic() > save_at:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, [part.state_dict() for part in parts]), partial)
            partial.rename(checkpoint)
            means = [f"{name} {torch.stack(seen).mean():.4f}" for name, seen in recent.items()]
            log.info("%s step %d of %d: %s", checkpoint.stem, step, steps, " ".join(means))
            recent.clear()
            if step < steps and time.monotonic() > schedule.deadline:
                raise OutOfTime(f"{checkpoint.stem} is at step {step} of {steps}")
            save_at = min(time.monotonic() + CHECKPOINT_SECONDS, schedule.deadline)
    network.cpu().eval()


def start_logging() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")


def _optimisers(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the wide kernels, and AdamW for the narrow heads, scales and biases."""
    kernels: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weights in network.parameters():
        (kernels if weights.ndim > 1 and len(weights) >= 16 else others).append(weights)
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True)
    return [Muon(kernels, rate, WEIGHT_DECAY), adam]


def halved_precision() -> torch.autocast:
    """It is faster only on a GPU, or a CPU that multiplies in bfloat16."""
    is_faster = DEVICE.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=bool(is_faster))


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
