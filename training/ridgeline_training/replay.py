"""Replays a training step as a CUDA graph, since Python starts kernels slower than a GPU runs them."""

from collections import Counter
from collections.abc import Callable

import torch

# cuDNN chooses its kernels, and the optimisers make their state, in these first steps of a shape.
REHEARSALS = 3

Step = Callable[[list[torch.Tensor]], dict[str, torch.Tensor]]


def replayed(step: Step) -> Step:
    """`step` must do the same for all batches of one shape, and never wait for the GPU."""
    stream = torch.cuda.Stream()
    rehearsed: Counter[torch.Size] = Counter()
    recordings = {}

    def run(batch: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        shape = batch[0].shape
        if rehearsed[shape] < REHEARSALS:
            rehearsed[shape] += 1
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                terms = step(batch)
            torch.cuda.synchronize()
            return terms
        if shape not in recordings:
            graph, inputs = torch.cuda.CUDAGraph(), [part.clone() for part in batch]
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                recordings[shape] = graph, inputs, step(inputs)
        graph, inputs, terms = recordings[shape]
        for place, part in zip(inputs, batch, strict=True):
            place.copy_(part)
        graph.replay()
        return {name: value.clone() for name, value in terms.items()}

    return run
