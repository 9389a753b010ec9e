"""Writes ONNX networks, and opens them to run them or to train them further."""

import copy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

# Weights are stored in half precision when there are this many in one tensor.
MIN_HALVED = 4096


def export(
    network: torch.nn.Module, example: torch.Tensor, free_axes: list[int], path: Path
) -> None:
    """Writes a network with one input and one output, whose `free_axes` take any size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        copy.deepcopy(network).cpu().eval(),
        (example,),
        path,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {axis: f"axis{axis}" for axis in free_axes}},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(path)
    _halve_weights(model.graph)
    onnx.save(model, path)


def _halve_weights(graph: onnx.GraphProto) -> None:
    """The runtimes widen them again as they load the file, so they compute in full precision."""
    for tensor in graph.initializer:
        name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
        if values.size >= MIN_HALVED:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}/half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)


def open_network(path: Path) -> onnxruntime.InferenceSession:
    """The network, set to run on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def exported_weights(path: Path) -> dict[str, torch.Tensor]:
    """The state of a network that has no batch normalisation, whose weights keep their names."""
    tensors = onnx.load(path).graph.initializer
    arrays = {it.name.removesuffix("/half"): onnx.numpy_helper.to_array(it) for it in tensors}
    return {name: torch.tensor(values) for name, values in arrays.items()}
