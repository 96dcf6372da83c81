"""python -m adapt_core.starter: train a first power-line model, such as the one in the package, with no real label."""

import argparse
from pathlib import Path

from adapt_core.arguments import add_schedule_arguments
from panoseg.errors import one_line_errors

ENCODER = "timm/resnet18.a1_in1k"
LICENCE = f"Apache-2.0; its encoder starts from {ENCODER} (Apache-2.0), which was trained on ImageNet-1k"
DEFAULT_STEPS = 12_000
WARM_UP_SHARE = 0.5


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m adapt_core.starter", description="Train a first wire model.")
    add = parser.add_argument
    add("--log", type=Path, required=True, metavar="DIR", help="unlabelled UAV frames that show wires")
    add("--backgrounds", type=Path, metavar="DIR", help="photographs with no wires")
    add("--encoder", default=ENCODER, help="a ResNet-18: its Hugging Face name, file or folder")
    add("--rendered-only", action="store_true", help="the control: the same schedule, without learning from the log")
    add("--work", type=Path, default=Path("out/starter"), metavar="DIR", help="checkpoints; a run resumes from them")
    add("--out", type=Path, required=True, metavar="BUNDLE")
    add_schedule_arguments(parser)
    with one_line_errors():
        make_starter(parser.parse_args(argv))


def make_starter(args: argparse.Namespace) -> None:
    import numpy as np
    import torch

    from adapt_core.data.frames import FrameSet
    from adapt_core.models.checkpoint import read_checkpoint
    from adapt_core.models.loading import find_weights
    from adapt_core.models.wirenet import WireNet
    from adapt_core.training.device import process_group
    from adapt_core.training.loop import Schedule
    from adapt_core.wires.recipe import self_train, source_domain, warm_up
    from adapt_core.wires.source import RenderedWires
    from export.__main__ import DEFAULT_INPUT_SIZES
    from export.bundle import check_destination, export_bundle
    from panoseg.errors import PanosegError
    from panoseg.frames.folders import image_files
    from panoseg.tasks import WIRE_CLASSES

    check_destination(args.out)
    frames, source = FrameSet(image_files(args.log)), source_domain(args.backgrounds)
    if not frames:
        raise PanosegError(f"{args.log} holds no images; give a folder of JPEG or PNG frames")
    schedule = Schedule(args.steps or (None if args.minutes else DEFAULT_STEPS), args.minutes, args.seed)
    torch.manual_seed(args.seed)
    network = WireNet("wirenet", WIRE_CLASSES)
    network.load_encoder(read_checkpoint(find_weights(args.encoder))[0])
    model = warm_up(network, source, schedule.part(WARM_UP_SHARE), args.work)
    log, folder = (None, args.work / "rendered-only") if args.rendered_only else (frames, args.work)
    model = self_train(model, model, source, log, None, schedule.part(1 - WARM_UP_SHARE), folder)
    model.licence = LICENCE
    if process_group().is_main_process:
        size = DEFAULT_INPUT_SIZES["powerline"]
        # Reference frames travel with a bundle, and this one is made to be passed on, so they are not the log's.
        scenes = [RenderedWires().sample(np.random.default_rng(seed), size)[0] for seed in range(6)]
        bundle = export_bundle(model, args.out, task="powerline", input_size=size, frames=scenes, half=True)
        print(f"Exported {bundle.manifest.id} to {bundle.path}")


if __name__ == "__main__":
    main()
