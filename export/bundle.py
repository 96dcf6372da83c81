"""Exporting a model as a bundle."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model, save_model
from adapt_core.models.wirenet import WireNet
from adapt_core.models.wirenet_lite import WireNetLite
from export.graph import store_weights_as_half, to_onnx
from export.precision import measured_fp32_nodes
from export.references import choose_references
from export.wrapping import WrapLongitude
from panoseg.bundle import Bundle, BundleError, Manifest, Provenance, Verdict
from panoseg.bundle.manifest import FULL_SIZE_MASK, GRAPH, MANIFEST, MAX_INPUT_SIDE, WEIGHTS
from panoseg.bundle.reader import repeated
from panoseg.bundle.writer import seal
from panoseg.engines.labelling import decode_logits
from panoseg.files.durable import replacing
from panoseg.heads import Task, head_of
from panoseg.heads.semantic import MIN_PANORAMA_WIDTH
from panoseg.images.arrays import GRID, Size

MAX_TILE_PIXELS = 2048 * 1152  # the finest level of a 4K frame's pyramid


def export_bundle(
    model: SegmentationModel,
    out: Path,
    *,
    task: Task,
    input_size: Size,
    frames: Sequence[np.ndarray] = (),
    parent: Manifest | None = None,
    adapted: bool = False,
    judge: Callable[[Bundle], Verdict] | None = None,
    half: bool = False,
    seamless: bool = True,
    name: str | None = None,
    provenance: Provenance | None = None,
) -> Bundle:
    """Write `model` to the folder `out`, which appears whole or not at all, and replaces only an earlier bundle.

    `frames` are candidates for reference frames. `judge` sees the finished bundle, and its verdict is sealed in.
    `half` stores the weights in fp16, which halves the files; the graph still computes in fp32.
    `seamless` joins a panorama's left and right edges. Without it, the graph computes what the model does as published.
    `name` defaults to the architecture. Neither it nor `provenance` is part of the id.
    """
    out = Path(out).expanduser().resolve()
    check_destination(out)
    head = head_of(task)
    if head.class_count not in (None, count := len(model.classes)):
        raise BundleError(f"a {task} model has {head.class_count} classes and this one has {count}; change --task")
    input_size = fitted_input_size(input_size, task)
    seamless = head.wraps and seamless
    with replacing(out) as draft:
        draft.mkdir()
        save_model(model, draft / WEIGHTS, half)
        # Everything else comes from the saved weights: in fp32, on the CPU, and free of what training attached.
        model = load_model(draft / WEIGHTS)
        graph = to_onnx(model, seamless)
        if half:
            store_weights_as_half(graph)
        (draft / GRAPH).write_bytes(graph.SerializeToString())
        shutil.copymode(draft / GRAPH, draft / WEIGHTS)  # safetensors writes for its owner only
        fields: dict[str, Any] = {
            "task": task,
            "architecture": model.architecture,
            "classes": model.classes,
            "licence": model.licence,
            "input_size": input_size,
            "tile_scale": _tile_scale(model, input_size),
            "stride": _stride(model),
            "seamless": seamless,
            "squeeze": model.squeeze,
            "parent_id": parent and parent.id,
            "root_id": parent and parent.root_id,
            "adapted": adapted,
            "name": name or f"{model.architecture}{'-adapted' * adapted}",
            "provenance": provenance,
        }
        references = choose_references(
            partial(float_mask, model, seamless=seamless), frames, task, input_size, model.squeeze
        )
        unmeasured = seal(draft, references, **fields)
        if (usual := head.usual_input(unmeasured.manifest)) != unmeasured.manifest.squeezed_size:
            mask = float_mask(model, repeated(references[0][0], usual), seamless)
            (draft / FULL_SIZE_MASK).write_bytes(cv2.imencode(".png", mask)[1].tobytes())
        bundle = seal(draft, references, fp32_nodes=measured_fp32_nodes(unmeasured), **fields)
        if judge:
            bundle.manifest.model_copy(update={"verdict": judge(bundle)}).write(draft)
        check_destination(out)
    return Bundle.open(out, verify=False)


@torch.inference_mode()
def float_mask(model: SegmentationModel, rgb: np.ndarray, seamless: bool) -> np.ndarray:
    """What the network, as trained and in fp32, gives for one input."""
    with WrapLongitude() if seamless else nullcontext():
        logits = model(torch.tensor(rgb).permute(2, 0, 1)[None]).logits[0].nan_to_num(0, 0, 0).numpy()
    return decode_logits(logits, len(rgb) // logits.shape[1], wrap=seamless).mask


def fitted_input_size(size: Size, task: Task) -> Size:
    """The nearest size that the networks' strides divide."""
    if not all(GRID <= side <= MAX_INPUT_SIDE for side in size):
        raise BundleError(f"input size {size[0]}x{size[1]}: each side must be from {GRID} to {MAX_INPUT_SIDE}")
    rows = head_of(task).row_multiple
    return max(MIN_PANORAMA_WIDTH, round(size[0] / GRID) * GRID), round(size[1] / rows) * rows


def check_destination(out: Path) -> None:
    """Refuse a path where an export would destroy anything but an earlier bundle."""
    if not out.exists():
        return
    own = set()
    with suppress(BundleError, OSError):
        own = {MANIFEST, *Manifest.read(out).files}
    if not out.is_dir() or any(path.name not in own for path in out.iterdir()):
        raise BundleError(f"{out} exists and is not just an earlier bundle; choose a new or empty folder")


def _tile_scale(model: SegmentationModel, input_size: Size) -> int:
    """Larger tiles have fewer borders and less overlap. Attention, though, must see the size that it was trained on."""
    is_convolutional = type(model) in (WireNet, WireNetLite)
    return 2 if is_convolutional and 4 * input_size[0] * input_size[1] <= MAX_TILE_PIXELS else 1


@torch.inference_mode()
def _stride(model: SegmentationModel) -> int:
    return 2 * GRID // model(torch.zeros(1, 3, 2 * GRID, 2 * GRID)).logits.shape[-1]
