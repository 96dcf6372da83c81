"""QuadFormer term by term, from a WireNet that has seen no real label.

    python -m benchmarks.ablations quadformer SET --model MODEL --steps N [--backgrounds DIR...] [--seeds N...]

MODEL, such as one from `adapt_core.starter --log`, labels SET/log once and starts every row. Each row adds to the one
above, and all rows of a seed see the same crops. They are scored on SET/test, in PyTorch, through the image pyramid.
Commands that differ only in their seeds share their work, and the same command resumes.
"""

import argparse
import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from adapt_core.data.frames import FrameSet
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.models.loading import load_model, save_model
from adapt_core.models.wirenet import WireNet
from adapt_core.quadformer.method import PAPER, TABLE_5, QuadFormerMethod
from adapt_core.quadformer.pairs import soft_label
from adapt_core.quadformer.source_set import SourceSet
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.training.device import training_device
from adapt_core.training.identity import run_folder
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.wires.recipe import background_photos
from adapt_core.wires.teacher import AS_IN_FLIGHT
from benchmarks.wire_sets import real
from panoseg.errors import PanosegError, one_line_errors
from panoseg.frames.folders import image_files
from panoseg.scoring.scores import WireScorer

ROWS = {
    "Source only": TABLE_5["source only"].changed({"teach_missed_wires": True}),
    "+ missed wires left out": TABLE_5["source only"],
    "+ plain self-training": TABLE_5["self-training"].changed({"cross_source": False, "cross_target": False}),
    "+ cross streams": TABLE_5["self-training"],
    "+ adversarial loss": TABLE_5["+ adversarial loss"],
    "+ label correction": PAPER,
}
START = "The start"
REMEMBERED_CROPS, REMEMBERED_LEVELS = 400, 4  # a crop of 256 takes 6 MB
STRICT = 0.75  # a second threshold, which shows what a row gains beyond marking less


@contextmanager
def shared_encoder(start: WireNet, remembered: int) -> Iterator[None]:
    """Every row has the frozen encoder of `start`, which is most of the work, so an image goes through it once."""
    encode = partial(WireNet.convolutional_stages, as_teacher(copy.deepcopy(start)))

    @lru_cache(remembered)
    @torch.no_grad()
    def stages_of(pixels: bytes, shape: tuple[int, ...]) -> list[Tensor]:
        rgb = np.frombuffer(pixels, np.uint8).reshape(1, *shape)
        return encode(channels_first(torch.tensor(rgb, device=training_device())))

    def stages(_: WireNet, images: Tensor) -> list[Tensor]:
        each = (stages_of(rgb.tobytes(), rgb.shape) for rgb in images.permute(0, 2, 3, 1).cpu().numpy())
        return [torch.cat(maps) for maps in zip(*each, strict=True)]

    with patch.object(WireNet, "convolutional_stages", stages):
        yield


def trained_rows(start: WireNet, args: argparse.Namespace) -> dict[str, list[SegmentationModel]]:
    """Each row's models, by seed."""
    work = run_folder(args.work, start, args.set / "log", args.backgrounds, args.steps, ROWS)
    photos = [photo for folder in args.backgrounds for photo in background_photos(folder)]
    source = SourceSet(RenderedWires(photos), PAPER.source_pictures.here)
    labeller = partial(soft_label, AS_IN_FLIGHT.build(copy.deepcopy(start)), None)
    frames = FrameSet.of_files(image_files(args.set / "log"))
    log, _ = label_in_time(frames, labeller, Schedule(args.steps), work / "labels", PAPER.labelling)

    def trained(row: str, seed: int) -> SegmentationModel:
        name = f"{row}, seed {seed}"
        if not (weights := work / f"{name}.safetensors").exists():
            torch.manual_seed(seed)
            method = QuadFormerMethod(start, source, log, ROWS[row].changed({"kept_share": 1}))
            save_model(train(method, Schedule(args.steps, seed=seed), work / name, name), weights)
        return load_model(weights)

    with shared_encoder(start, REMEMBERED_CROPS):
        by_seed = [{row: trained(row, seed) for row in ROWS} for seed in args.seeds]
    return {row: [models[row] for models in by_seed] for row in ROWS}


def print_scores(rows: Mapping[str, list[SegmentationModel]], data: Path) -> None:
    scorers = {
        model: {threshold: WireScorer(model.classes) for threshold in (0.5, STRICT)}
        for models in rows.values()
        for model in models
    }
    for rgb, label in real(data.name, data.parent):
        for model, by_threshold in scorers.items():
            wire = resize(AS_IN_FLIGHT.build(model)(rgb), label.shape)[0, 1].numpy()
            for threshold, scorer in by_threshold.items():
                scorer.add(scorer.compare((wire > threshold).view(np.uint8), label))

    print(f"| Row | IoU, by seed | Mean | Precision, recall | IoU at {STRICT} |\n|---|---|---|---|---|")
    for row, models in rows.items():
        usual, strict = ([scorers[model][threshold].scores() for model in models] for threshold in (0.5, STRICT))
        by_seed = ", ".join(f"{scores['iou']:.1f}" for scores in usual)
        found = ", ".join(average(usual, f"{measure}_at_tolerance") for measure in ("precision", "recall"))
        print(f"| {row} | {by_seed} | {average(usual, 'iou')} | {found} | {average(strict, 'iou')} |")


def average(seeds: list[dict[str, float | None]], measure: str) -> str:
    return f"{mean(scores[measure] or 0 for scores in seeds):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("method", choices=("quadformer",))
    add("set", type=Path)
    add("--model", required=True)
    add("--backgrounds", type=Path, nargs="+", default=[], metavar="DIR")
    add("--steps", type=int, required=True)
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N")
    add("--work", type=Path, default=Path("out/ablations"))
    args = parser.parse_args()
    with one_line_errors():
        start = load_model(args.model)
        if not isinstance(start, WireNet):
            raise PanosegError(f"--model is a {start.architecture}; give a wirenet, as adapt_core.starter --log makes")
        rows = {START: [start], **trained_rows(start, args)}
        with shared_encoder(start, REMEMBERED_LEVELS):
            print_scores(rows, args.set)


if __name__ == "__main__":
    main()
