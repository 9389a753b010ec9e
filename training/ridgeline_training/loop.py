"""The training loop that every network shares, with checkpoints that resume."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from .muon import Muon
from .replay import replayed

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6
WEIGHT_DECAY = 0.1
MIN_COMPILED_STEPS = 2500

Batch = list[torch.Tensor]
Losses = dict[str, torch.Tensor]
Forward = Callable[[torch.Tensor], torch.Tensor]
MakeBatch = Callable[[np.random.Generator], list[np.ndarray]]

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
torch.backends.cudnn.benchmark = True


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


def fed(make_batch: MakeBatch, numbers: range) -> Iterable[Batch]:
    """A GPU needs every core to feed it. Without one, the cores are better spent on the network."""
    feeders = len(os.sched_getaffinity(0)) - 1 if HAS_GPU and numbers else 0
    batches = _Batches(make_batch)
    return DataLoader(batches, None, sampler=numbers, num_workers=feeders, pin_memory=HAS_GPU)


def train(
    network: nn.Module,
    make_batch: MakeBatch,
    losses: Callable[[Forward, Batch], Losses],
    checkpoint: Path,
    schedule: Schedule,
    rate: float,
    prepare: Callable[[Batch], Batch] | None = None,
) -> None:
    """Minimises the sum of `losses` over fresh batches, carrying on from `checkpoint`.

    `prepare` sees each batch once it is on the device. Where it is given, a GPU replays the rest of
    the step, so `losses` must be fit for `replayed`.
    """
    if schedule.start:
        network.load_state_dict(schedule.start)
    network.to(DEVICE, memory_format=torch.channels_last)
    optimisers = _optimisers(network)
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
    if not HAS_GPU and steps - done >= MIN_COMPILED_STEPS:
        measured = torch.compile(measured, dynamic=False)

    def learn(batch: Batch) -> Losses:
        network.zero_grad()
        terms = measured(batch)
        torch.stack(list(terms.values())).sum().backward()
        with halved_precision():
            for optimiser in optimisers:
                optimiser.step()
        return {name: value.detach() for name, value in terms.items()}

    run = replayed(learn) if HAS_GPU and prepare else learn
    numbers = range(done + 1, steps + 1)
    network.train()
    recent: dict[str, list[torch.Tensor]] = defaultdict(list)
    save_at = min(time.monotonic() + CHECKPOINT_SECONDS, schedule.deadline)
    for step, batch in zip(numbers, fed(make_batch, numbers), strict=True):
        share = min(step / WARM_UP_STEPS, 1, (steps + 1 - step) / (DECAY_SHARE * steps))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"].fill_(rate * share)
        batch = [part.to(DEVICE, non_blocking=True) for part in batch]
        for name, value in run(prepare(batch) if prepare else batch).items():
            recent[name].append(value)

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


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the wide kernels, and AdamW for the narrow heads, scales and biases."""
    kernels: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weights in network.parameters():
        (kernels if weights.ndim > 1 and len(weights) >= 16 else others).append(weights)
    # A replayed step sees a change of rate only in a tensor.
    rate = torch.zeros((), device=DEVICE)
    adam = torch.optim.AdamW(
        others, rate, (0.9, 0.98), weight_decay=0, fused=True, capturable=HAS_GPU
    )
    return [Muon(kernels, rate, WEIGHT_DECAY), adam]


def halved_precision() -> torch.autocast:
    """It is faster only on a GPU, or a CPU that multiplies in bfloat16."""
    is_faster = HAS_GPU or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=bool(is_faster))
