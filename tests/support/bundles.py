"""Real bundles that take milliseconds to make and need no torch."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from panoseg.bundle.manifest import GRAPH, WEIGHTS
from panoseg.bundle.writer import seal
from panoseg.engines.base import INPUT, LOGITS
from panoseg.tasks import CITYSCAPES_CLASSES, WIRE_CLASSES


def tiny_bundle(folder, task="panorama", seed=0, *, linear=None, wrong_references=False, **manifest_overrides):
    """A model that labels each pixel by its colour alone. Its weights file is not a loadable network.

    Panorama: the nearest colour of `palette(classes, seed)`. Powerline: bright pixels (mean over about 200) are wire.
    `linear=(weights (K, 3), bias (K,))` sets the logits of a 0..255 pixel instead.
    `wrong_references` gives a bundle with sound checksums that no engine can pass.
    """
    fields = {
        "task": task,
        "architecture": "colour-rule",
        "classes": CITYSCAPES_CLASSES if task == "panorama" else WIRE_CLASSES,
        "input_size": (128, 64),
        "stride": 1,
        **manifest_overrides,
    }
    count = len(fields["classes"])
    weights, bias = (np.asarray(part, np.float32) for part in linear or _colour_rule(task, count, seed))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / GRAPH).write_bytes(colour_graph(weights, bias).SerializeToString())
    (folder / WEIGHTS).write_bytes(weights.tobytes() + bias.tobytes())

    width, height = fields["input_size"]
    rgb = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    mask = (rgb @ weights.T + bias).argmax(axis=2).astype(np.uint8)
    return seal(folder, [(rgb, (mask + 1) % count if wrong_references else mask)], **fields)


def palette(count, seed=0):
    """(count, 3) uint8: a pixel of colour k gets class k from the panorama bundle of that seed."""
    return np.random.default_rng(seed).integers(0, 256, (count, 3), np.uint8)


def colour_graph(weights, bias):
    graph = helper.make_graph(
        [
            helper.make_node("Cast", [INPUT], ["float"], to=TensorProto.FLOAT),
            helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
            helper.make_node("Conv", ["planes", "weights", "bias"], [LOGITS]),
        ],
        "colour-rule",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info(LOGITS, TensorProto.FLOAT, [1, len(bias), "height", "width"])],
        [numpy_helper.from_array(weights[:, :, None, None], "weights"), numpy_helper.from_array(bias, "bias")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _colour_rule(task, count, seed):
    if task == "powerline":
        return [[0, 0, 0], [0.125] * 3], [0, -75.0625 - seed / 1024 % 1]
    colours = palette(count, seed).astype(np.float32)
    return colours / 256, -(colours**2).sum(axis=1) / 512
