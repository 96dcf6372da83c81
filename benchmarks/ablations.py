"""QuadFormer with no real label, term by term, with each row exported and scored as it would fly.

    python -m benchmarks.ablations quadformer SET --backgrounds DIR... --steps N [--rows NAME...] [--seeds N...]

One warm-up on rendered scenes, from ImageNet weights, labels the log once and starts every row.
SET is as for gate_table. Commands that differ only in rows and seeds share the warm-up, and the same command resumes.
"""

import argparse
import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import save_model, starting_model
from adapt_core.quadformer.method import PAPER, TABLE_4, TABLE_5, QuadFormerMethod
from adapt_core.quadformer.pairs import soft_label
from adapt_core.quadformer.source_set import SourceSet
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.starter import LABELLED_ENCODER, pretrained
from adapt_core.training.identity import run_folder
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.wires.recipe import background_photos, warm_up
from adapt_core.wires.starter_recipe import StarterSettings, StarterTraining, settle_batch_norm
from adapt_core.wires.teacher import AS_IN_FLIGHT
from benchmarks.gate_table import Table
from export.arguments import parse_size
from panoseg.images.class_ids import WIRE_CLASSES

WARM_UP = StarterSettings().changed({"crop": {"cpu": 256}, "batch_size": {"cpu": 4}, "settling_batches": 32})
ROWS = {
    **TABLE_5,
    **{name: settings for name, settings in TABLE_4.items() if settings != PAPER},
    "plain self-training": TABLE_5["self-training"].changed({"cross_source": False, "cross_target": False}),
    "random pairs": PAPER.changed({"student_pairs": {"by_ssim": False}}),
    "no shape rules": PAPER.changed({"student_pairs": {"shape_rules": False}}),
    "printed weights": PAPER.changed({"target_weight": 0.1, "adversarial_weight": 1}),
}


def warmed_up(source: SourceSet, args: argparse.Namespace) -> SegmentationModel:
    schedule = Schedule(args.warm_up_steps)
    if args.model:
        return warm_up(starting_model(args.model, WIRE_CLASSES), source, schedule, args.work)
    method = StarterTraining(pretrained("wirenet-lite", LABELLED_ENCODER, 0), source, WARM_UP.rate, WARM_UP)
    model = train(method.optimised_with(WARM_UP.optimiser), schedule, args.work / "warm-up", "warm-up")
    settle_batch_norm(model, source, WARM_UP.settling_batches, WARM_UP)
    return model


def quadformer_rows(table: Table, args: argparse.Namespace) -> Iterator[tuple[str, SegmentationModel]]:
    photos = [photo for folder in args.backgrounds for photo in background_photos(folder)]
    source = SourceSet(RenderedWires(photos), args.source_pictures)
    warm = warmed_up(source, args)
    yield "warm-up", warm
    labeller = partial(soft_label, AS_IN_FLIGHT.build(copy.deepcopy(warm)), None)
    log, _ = label_in_time(table.log, labeller, Schedule(args.steps), args.work / "labels", PAPER.labelling)
    for seed in args.seeds:
        for row in args.rows:
            torch.manual_seed(seed)
            name, method = f"{row}, seed {seed}", QuadFormerMethod(warm, source, log, ROWS[row].for_student())
            yield name, train(method, Schedule(args.steps, seed=seed), args.work / name, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("method", choices=("quadformer",))
    add("set", type=Path)
    add("--model", help="warm up this in place of a WireNet-Lite, such as nvidia/mit-b0")
    add("--input-size", type=parse_size, default=(1024, 576), help="default: 1024x576")
    add("--backgrounds", type=Path, nargs="+", default=[], metavar="DIR")
    add("--source-pictures", type=int, default=2000, help="default: %(default)s")
    add("--warm-up-steps", type=int, default=1000, help="default: %(default)s")
    add("--steps", type=int, required=True)
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="NAME", help="; ".join(ROWS))
    add("--seeds", type=int, nargs="+", default=[0], metavar="N")
    add("--work", type=Path, default=Path("out/ablations"))
    args = parser.parse_args()
    shared = {name: value for name, value in vars(args).items() if name not in ("work", "rows", "seeds")}
    args.work = run_folder(args.work / args.method, shared, args.model and Path(args.model))
    print(f"Working in {args.work}")
    table = Table(args.set, args.input_size, args.work)
    torch.manual_seed(0)
    for name, model in quadformer_rows(table, args):
        weights = args.work / f"{name}.safetensors"
        save_model(model, weights)
        print(f"| {name} | {table.score(table.bundle(str(weights)))} |", flush=True)


if __name__ == "__main__":
    main()
