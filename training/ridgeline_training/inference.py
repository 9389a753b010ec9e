"""Opens ONNX networks, to run them or to train them further."""

from pathlib import Path

import onnx
import onnxruntime
import torch


def open_network(path: Path) -> onnxruntime.InferenceSession:
    """The network, set to run on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def exported_weights(path: Path) -> dict[str, torch.Tensor]:
    """The state of a network that has no batch normalisation, whose weights keep their names."""
    tensors = onnx.load(path).graph.initializer
    return {it.name: torch.tensor(onnx.numpy_helper.to_array(it)) for it in tensors}
