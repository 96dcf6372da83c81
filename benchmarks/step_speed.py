"""One training step of each paper's method against its equations written literally, and the time that pairing takes.

    python -m benchmarks.step_speed [--model MODEL] [--small]

Both sides run the same weights on the same batch, in turn, with the loop's precision and memory format.
A step is the forward and backward pass; the optimiser and the sampler are the same for both, and left out.
So is what 360SFUDA++ does only once for a frame; its literal form shows the source every patch in every step.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from adapt_core.demo.scenes import panoramic_view
from adapt_core.models.loading import load_model
from adapt_core.quadformer.method import QuadFormerSettings
from adapt_core.quadformer.pairing import THUMBNAIL, ssim_pairs
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.training.device import has_fast_bfloat16, training_device
from adapt_core.training.method import Batch, Method
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from tests.support.literal_quadformer import LiteralQuadFormer
from tests.support.literal_sfuda import LiteralSfuda, unmoved_batch
from tests.support.methods import batch_of, responsive_model
from tests.support.quadformer import method_on
from tests.support.sfuda import stages

Objective = Callable[[Batch], dict[str, Tensor]]


def seconds_of_step(objective: Objective, method: Method, batch: Batch) -> float:
    method.zero_grad()
    started = time.perf_counter()
    with torch.autocast(training_device().type, torch.bfloat16, enabled=has_fast_bfloat16()):
        total = torch.stack(list(objective(batch).values())).sum()
    total.backward()
    total.item()  # waits for a GPU
    return time.perf_counter() - started


def compare(
    name: str, method: Method, make_literal: Callable[[], Objective], rounds: int, given: Batch | None = None
) -> str:
    method.to(training_device(), memory_format=torch.channels_last)
    given = given or batch_of(method, range(method.batch_size))
    batch = {key: data.to(training_device()) for key, data in given.items()}
    literal = make_literal()
    with torch.no_grad():
        found, expected = method(batch), literal(batch)
    difference = max(float(abs(found[term] / expected[term] - 1)) for term in expected)
    timings = [[seconds_of_step(side, method, batch) for side in (method, literal)] for _ in range(rounds + 1)]
    ours, theirs = (1000 * statistics.median(side) for side in zip(*timings[1:], strict=True))
    return (
        f"| {name}, batch {method.batch_size} | {theirs:.0f} | {ours:.0f} | {theirs / ours:.1f}x | {difference:.0e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="360SFUDA++'s source model (default: EfficientViT-B0, random weights)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--small", action="store_true", help="tiny sizes, to check the script")
    args = parser.parse_args()
    rng, (width, height) = np.random.default_rng(0), (256, 128) if args.small else (1024, 512)

    source = load_model(args.model) if args.model else responsive_model("efficientvit-b0", CITYSCAPES_CLASSES)
    panoramas, name = [panoramic_view(rng)[0]], f"360SFUDA++, {source.architecture}, {width}x{height}"
    with tempfile.TemporaryDirectory() as folder:
        extraction, sfuda = stages(source, panoramas, (width, height), 180, Path(folder), balance=0, batch_size=1)
    batch = unmoved_batch(extraction, panoramas)
    rows = [compare(name, sfuda, lambda: LiteralSfuda(sfuda, extraction, 180), args.rounds, batch)]

    wires = RenderedWires()
    settings = QuadFormerSettings(source_pictures=8, segmentation_loss="cross-entropy", teach_missed_wires=True)
    settings = settings.changed({"crop": 128} if args.small else {})
    frames = [wires.sample(rng, (640, 512))[0]]
    with tempfile.TemporaryDirectory() as folder:
        quad = method_on(responsive_model("segformer-b0"), wires, frames, Path(folder), settings)
        name = f"QuadFormer, segformer-b0, crop {quad.sampler.side}"
        rows.append(compare(name, quad, lambda: LiteralQuadFormer(quad, momentum=1), args.rounds))

    print(f"\n{training_device()}, {torch.get_num_threads()} threads, {'bf16' if has_fast_bfloat16() else 'fp32'}\n")
    print("| Step | Literal, ms | Ours, ms | Ratio | Largest relative difference of a loss, in fp32 |")
    print("|---|---|---|---|---|", *rows, "", sep="\n")
    for counts in ((70, 38), (700, 380)) if args.small else ((700, 380), (7000, 3800)):
        thumbnails = [rng.integers(0, 256, (count, THUMBNAIL, THUMBNAIL), np.uint8) for count in counts]
        started = time.perf_counter()
        ssim_pairs(*thumbnails)
        print(f"Pairing {counts[0]} x {counts[1]} thumbnails: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
