"""Labels clean prints with pyfing: mask, ridge orientation and minutiae.

The labels are model-labelled. pyfing's networks run through ONNX Runtime, which is faster than
TensorFlow on a CPU, and none of their weights reach a shipped model.
"""

import json
import logging
from pathlib import Path

import cv2
import numpy as np
import onnx

from .inference import open_network
from .labels import FINGERS, Labels, ridge_wave
from .manifest import Print, by_finger
from .mindtct import reported_minutiae

log = logging.getLogger(__name__)

MIN_QUALITY = 0.25


class Teacher:
    """One of pyfing's networks, converted once and kept in the work folder."""

    def __init__(self, name: str, work: Path) -> None:
        path = work / f"teacher-{name}.onnx"
        if not path.exists():
            _convert(name, path)
        self.session = open_network(path)

    def __call__(self, planes: np.ndarray, multiple: int) -> np.ndarray:
        height, width = planes.shape[:2]
        padding = ((0, -height % multiple), (0, -width % multiple), (0, 0))
        batch = np.pad(planes, padding, mode="edge")[None].astype(np.float32)
        (output,) = self.session.run(None, {self.session.get_inputs()[0].name: batch})
        return np.asarray(output[0, :height, :width])


def _convert(name: str, path: Path) -> None:
    # TensorFlow takes seconds to load and is needed only here.
    import pyfing
    import tensorflow as tf
    import tf2onnx

    model = getattr(pyfing, name)().model
    signature = [tf.TensorSpec((1, None, None, model.input_shape[-1]), tf.float32)]
    function = tf.function(lambda x: model(x, training=False), input_signature=signature)
    converted, _ = tf2onnx.convert.from_function(function, signature, opset=17)
    _spell_out_erfc(converted.graph)
    path.write_bytes(converted.SerializeToString())


def _spell_out_erfc(graph: onnx.GraphProto) -> None:
    """ONNX has no Erfc, which TensorFlow's GELU uses."""
    graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), "one"))
    for node in [node for node in graph.node if node.op_type == "Erfc"]:
        erfc = node.output[0]
        node.op_type, node.output[0] = "Erf", f"{erfc}/erf"
        graph.node.append(onnx.helper.make_node("Sub", ["one", node.output[0]], [erfc]))


def label(prints: list[Print], work: Path, per_finger: int) -> None:
    """Labels up to `per_finger` impressions of each finger, skipping finished ones."""
    folder = work / "labels"
    folder.mkdir(parents=True, exist_ok=True)
    fingers = by_finger(prints).values()
    chosen = [mates[:: max(1, len(mates) // per_finger)][:per_finger] for mates in fingers]
    missing = [one for mates in chosen for one in mates if not (folder / f"{one.key}.npz").exists()]
    teachers = [Teacher(name, work) for name in ("Sufs", "Snfoe", "Leader") if missing]
    for done, one in enumerate(missing):
        _label_print(one, *teachers).save(folder / f"{one.key}.npz")
        if done % 50 == 0:
            log.info("labelled %d of %d prints", done, len(missing))
    (folder / FINGERS).write_text(json.dumps([[one.key for one in mates] for mates in chosen]))


def _label_print(one: Print, segment: Teacher, orient: Teacher, detect: Teacher) -> Labels:
    image = one.pixels()
    mask = (segment(image[..., None], 64)[..., 0] > 0.5).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    if width == 0:
        raise ValueError(f"{one.path}: the teacher found no ridges; remove it from the manifest")
    box = np.s_[top : top + height, left : left + width]

    # pyfing's angles run anticlockwise on the screen; ours are atan2(dy, dx) with y down.
    orientation = np.zeros(image.shape, np.float32)
    orientation[box] = -orient(np.dstack([image[box], mask[box]]), 32)
    found = detect(image[box][..., None], 32)
    rows, columns = np.nonzero((found[..., 3] >= MIN_QUALITY) & (mask[box] > 0))
    direction, quality = -found[rows, columns, 1], found[rows, columns, 3]
    minutiae = np.stack([columns + left, rows + top, direction, quality], 1).astype(np.float32)
    ridges = ridge_wave(image, mask, orientation)
    return Labels(image, mask, orientation, ridges, minutiae, reported_minutiae(image))
