"""Segmenter against the stock pipelines, interleaved in one process, on real panoramas. See docs/results.md.

PANOSEG_DATA=DIR python -m benchmarks.speed [--only CASE...] [--repeats N] [--adapted BUNDLE...]

Every contender has the same threads and frames, and gives a mask and confidence of the frame's size. It is within
limits if its masks pass an engine's reference check. The floor is the time of the network's arithmetic alone.
An adapted model sees its poles squeezed, and is checked against its own float network, which sees them so too. Where
--adapted has no bundle of that size, the default recipe first makes one from street360/log, which takes minutes.
At 1024x512 that needs the recipe key poles.least_width, since it costs accuracy.
`nodes` is benchmarks.node_speed, with the adapted model at 2048x1024.
SegFormer has random weights, whose nearly tied logits make reduced precision harder to pass.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.adaptation.options import RunOptions
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from adapt_core.models.mit import HEADS
from adapt_core.models.segformer import VARIANTS
from benchmarks import speed_peers as peers
from benchmarks.speed_start import starters
from export.bundle import export_bundle, float_mask
from export.rewrites import rewritten
from panoseg.bundle import Bundle
from panoseg.engines.agreement import disagreement
from panoseg.engines.backends import open_backend
from panoseg.engines.base import Backend
from panoseg.engines.cpu import usable_cores
from panoseg.errors import one_line_errors
from panoseg.images.arrays import Result, Size, size_of
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from panoseg.images.scaling import laid_out, scale_result
from panoseg.images.squeeze import squeezed
from panoseg.segmenter import Segmenter

OURS = "panoseg"
SOURCE = "models/efficientvit_seg_b0_cityscapes.pt"


class Case(NamedTuple):
    model: str
    input_size: Size
    frames: str
    repeats: int  # times --repeats: quick cases need more
    is_adapted: bool = False


CASES = {
    "adapted-1024": Case("efficientvit-b0", (1024, 512), "street360", 5, is_adapted=True),
    "adapted-2048": Case("efficientvit-b0", (2048, 1024), "street360", 2, is_adapted=True),
    "efficientvit-1024": Case("efficientvit-b0", (1024, 512), "street360", 5),
    "efficientvit-2048": Case("efficientvit-b0", (2048, 1024), "street360", 2),
    "segformer-b0": Case("segformer-b0", (2048, 400), "camvid_ring", 1),
    "segformer-b2": Case("segformer-b2", (2048, 400), "camvid_ring", 1),
}
PARTS = *CASES, "start", "nodes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=PARTS,
        metavar="CASE",
        help=f"of {', '.join(PARTS)}",
    )
    parser.add_argument("--repeats", type=int, default=3, help="rounds for the slowest cases (default: 3)")
    parser.add_argument("--adapted", type=Bundle.open, nargs="+", default=[], metavar="BUNDLE")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--data", type=Path, default=os.environ.get("PANOSEG_DATA"), help="default: PANOSEG_DATA")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    if args.data is None:
        parser.error("set PANOSEG_DATA or give --data")
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(args.threads)
    with one_line_errors():
        backend = fastest_backend(args.threads)
        print(f"{backend.name} {backend.identity}, {args.threads} threads")
        figures = {}
        for name in args.only:
            if name == "nodes":  # in a process of its own, since importing rclpy may start Python again
                model = _adapted(CASES["adapted-2048"], args).path
                command = [sys.executable, "-m", "benchmarks.node_speed", f"--model={model}"]
                subprocess.run(command, env=os.environ | {"PANOSEG_DATA": str(args.data)}, check=True)
                continue
            with tempfile.TemporaryDirectory() as scratch:
                if name == "start":
                    figures[name] = measure_start(args, backend, Path(scratch))
                else:
                    figures[name] = measure(CASES[name], args, backend, Path(scratch))
            print(f"\n{name}\n{_lines(figures[name])}", flush=True)
            if args.json:
                args.json.write_text(json.dumps(figures, indent=2) + "\n")


def measure(case: Case, args: argparse.Namespace, backend: Backend, scratch: Path) -> dict[str, Any]:
    model, stock = _models(case, args, scratch)
    segmenter = _segmenter(case, model, args, backend, scratch)
    on_gpu = backend.name == "tensorrt"
    size = case.input_size
    networks = peers.gpu_peers(stock, size, backend.library) if on_gpu else peers.cpu_peers(stock, size, args.threads)
    pipeline = peers.resized_pipeline
    contenders = {OURS: segmenter, **{name: partial(pipeline, network, size) for name, network in networks.items()}}

    frames = _frames(args.data / case.frames / "test" / "images", 12)[: args.repeats * case.repeats]
    masks: dict[str, dict[int, np.ndarray]] = {name: {} for name in contenders}

    def run(name: str, turn: int) -> None:
        masks[name][turn % len(frames)] = contenders[name](frames[turn % len(frames)]).mask

    rounds = args.repeats * (10 if on_gpu else case.repeats)
    times = interleaved({name: partial(run, name) for name in contenders}, rounds, warm_up=2 if on_gpu else 1)

    float_network = peers.pytorch(stock, "cuda" if on_gpu else "cpu")
    truth = [pipeline(float_network, size, frame).mask for frame in frames]
    own_truth = [_float_mask(model, size, frame) for frame in frames] if case.is_adapted else truth
    rows = {}
    for name, found in masks.items():
        pairs = [((own_truth if name == OURS else truth)[index], mask) for index, mask in found.items()]
        rows[name] = {"ms": times[name], "pixels_agree": 100 * float(np.mean([(a == b).mean() for a, b in pairs]))}
        rows[name]["within_limits"] = disagreement(pairs, segmenter.bundle.manifest) is None
    ours = rows.pop(OURS)
    faithful = [row["ms"] for row in rows.values() if row["within_limits"]]
    segmenter.close()
    return {
        f"{OURS} {segmenter.precision}": ours,
        **rows,
        "speed-up over the fastest peer": min(row["ms"] for row in rows.values()) / ours["ms"],
        "speed-up over the fastest peer within limits": min(faithful) / ours["ms"] if faithful else None,
        "arithmetic floor, ms": 1000
        * _flops(model, segmenter.bundle.manifest.squeezed_size)
        / _peak_flops(segmenter.precision),
    }


def measure_start(args: argparse.Namespace, backend: Backend, scratch: Path) -> dict[str, Any]:
    case = CASES["efficientvit-1024"]
    with _segmenter(case, _models(case, args, scratch)[0], args, backend, scratch) as segmenter:
        module = backend.library.trt.__name__ if backend.name == "tensorrt" else None
        starts = starters(segmenter.bundle.path, scratch / "cache", module)
    times = interleaved({name: lambda _, start=start: start() for name, start in starts.items()}, 2 * args.repeats, 1)
    return {**{name: {"ms": ms} for name, ms in times.items()}, "ratio": times[OURS] / times["runtime alone"]}


def interleaved(contenders: dict[str, Callable[[int], object]], rounds: int, warm_up: int) -> dict[str, float]:
    """Median milliseconds. Each round starts with another contender."""
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(warm_up + rounds):
        for name in np.roll(names, turn).tolist():
            time.sleep(0.02)  # lets the last contender's threads stop spinning
            start = time.perf_counter()
            contenders[name](turn)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values[warm_up:]) for name, values in times.items()}


def fastest_backend(threads: int) -> Backend:
    if not torch.cuda.is_available():
        return open_backend("openvino", threads)
    from tests.support.tensorrt import backend

    torch.backends.cudnn.allow_tf32 = False  # for the float model's masks
    return backend()


def _models(case: Case, args: argparse.Namespace, scratch: Path) -> tuple[SegmentationModel, peers.Stock]:
    if case.model not in VARIANTS:
        model = load_model(_adapted(case, args).path if case.is_adapted else args.data / SOURCE)
        return model, peers.Stock(model)
    import transformers

    shape, decoder_width = VARIANTS[case.model]
    config = transformers.SegformerConfig(
        hidden_sizes=list(shape.widths),
        depths=list(shape.depths),
        num_attention_heads=list(HEADS),
        decoder_hidden_size=decoder_width,
        id2label=dict(enumerate(CITYSCAPES_CLASSES)),
    )
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    published = transformers.SegformerForSemanticSegmentation(config)
    published.save_pretrained(scratch / "published")
    return load_model(scratch / "published"), peers.Stock(published)


def _adapted(case: Case, args: argparse.Namespace) -> Bundle:
    if not any(bundle.manifest.input_size == case.input_size for bundle in args.adapted):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as recipe:
            print("method: {name: distillation, poles: {least_width: 1024}}", file=recipe, flush=True)
            log, source = args.data / case.frames / "log", str(args.data / SOURCE)
            options = RunOptions([log], model=source, input_size=case.input_size, recipe=recipe.name)
            args.adapted.append(adapt(plan_jobs(options)[0]))
    return next(bundle for bundle in args.adapted if bundle.manifest.input_size == case.input_size)


def _float_mask(model: SegmentationModel, size: Size, rgb: np.ndarray) -> np.ndarray:
    layout = squeezed(size, model.squeeze)
    mask = float_mask(model, laid_out(rgb, layout), seamless=True)
    return scale_result(Result(mask, mask), size_of(rgb), layout.cuts).mask


def _segmenter(
    case: Case, model: SegmentationModel, args: argparse.Namespace, backend: Backend, scratch: Path
) -> Segmenter:
    if case.is_adapted:
        return Segmenter(_adapted(case, args), backend, cache=scratch / "cache")
    frames = _frames(args.data / case.frames / "log", 3)
    # The stock pipelines have a seam, and are checked against this bundle's masks.
    bundle = export_bundle(
        model, scratch / "bundle", task="panorama", input_size=case.input_size, frames=frames, seamless=False
    )
    return Segmenter(bundle, backend, cache=scratch / "cache")


def _frames(folder: Path, count: int) -> list[np.ndarray]:
    paths = sorted(folder.iterdir())
    return [
        cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB) for path in paths[:: max(1, len(paths) // count)][:count]
    ]


def _flops(model: SegmentationModel, size: Size) -> int:
    """Of the rewritten network's convolutions and matrix products."""
    network = rewritten(model, seamless=False)
    with torch.no_grad(), torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        with FlopCounterMode(display=False) as counter:
            network(torch.zeros(1, 3, size[1], size[0]))
        return counter.get_total_flops()


@cache
def _peak_flops(precision: str) -> float:
    """Of a large matrix product."""
    side, device = (8192, "cuda") if torch.cuda.is_available() else (2048, "cpu")
    dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]
    matrix = torch.rand(side, side, device=device, dtype=dtype)
    forms = [matrix, matrix.numpy()] if (device, precision) == ("cpu", "fp32") else [matrix]  # either BLAS may lead
    seconds = min(min(timeit.repeat(lambda m=form: float((m @ m)[0, 0]), number=1, repeat=4)) for form in forms)
    return 2 * side**3 / seconds


def _lines(figures: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        if isinstance(value, dict):
            return "  ".join(f"{key} {show(part)}" for key, part in value.items())
        return f"{value:8.2f}" if isinstance(value, float) else str(value)

    return "\n".join(f"  {name:46}{show(value)}" for name, value in figures.items())


if __name__ == "__main__":
    main()
