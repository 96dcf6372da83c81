"""QuadFormer's ablations, with each row exported and scored as it would fly.

    python -m benchmarks.ablations quadformer SET --backgrounds DIR --warm-up-steps N --steps N

SET is as for gate_table. The same command resumes, and each row's weights stay in its folder under --work.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch

from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import save_model, starting_model
from adapt_core.quadformer.method import TABLE_4, TABLE_5, QuadFormerMethod
from adapt_core.training.identity import run_folder
from adapt_core.training.loop import Schedule, train
from adapt_core.wires.recipe import source_domain, warm_up
from benchmarks.gate_table import Table
from export.arguments import parse_size
from panoseg.images.class_ids import WIRE_CLASSES

WARM_UP_STEPS = 2000

Rows = Iterator[tuple[str, SegmentationModel]]


def quadformer_rows(table: Table, args: argparse.Namespace) -> Rows:
    source = source_domain(args.backgrounds)
    warm = warm_up(
        starting_model(args.model, WIRE_CLASSES), source, Schedule(args.warm_up_steps or WARM_UP_STEPS), args.work
    )
    yield "warm-up", warm
    for settings, name in {settings: name for name, settings in reversed((TABLE_4 | TABLE_5).items())}.items():
        torch.manual_seed(0)
        method = QuadFormerMethod(warm, source, table.log, args.work / "labels", settings)
        yield name, train(method, Schedule(args.steps), args.work / name, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=("quadformer",))
    parser.add_argument("set", type=Path)
    parser.add_argument("--model", default="segformer-b0", help="where the warm-up starts")
    parser.add_argument("--input-size", type=parse_size, help="default: 1024x576")
    parser.add_argument("--backgrounds", type=Path)
    parser.add_argument("--warm-up-steps", type=int, help=f"default: {WARM_UP_STEPS}")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--work", type=Path, default=Path("out/ablations"))
    args = parser.parse_args()
    settings = {name: value for name, value in vars(args).items() if name != "work"}
    args.work = run_folder(args.work / args.method, settings, Path(args.model))
    print(f"Working in {args.work}")
    table = Table(args.set, args.input_size or (1024, 576), args.work)
    torch.manual_seed(0)
    for name, model in quadformer_rows(table, args):
        weights = args.work / f"{name}.safetensors"
        save_model(model, weights)
        print(f"| {name} | {table.score(table.bundle(str(weights)))} |", flush=True)


if __name__ == "__main__":
    main()
