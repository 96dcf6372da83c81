"""python -m export: turn a model into a bundle, and optionally deploy it."""

import argparse
import sys
from pathlib import Path

from export.arguments import parse_name, parse_size
from panoseg.cli.once import Once
from panoseg.errors import PanosegError, one_line_errors
from panoseg.heads import TASKS


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m export", description="Turn a model into a bundle for the robot.")
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a bundle, a checkpoint file or folder, a Hugging Face name, "
        "efficientvit-b0-cityscapes or powerline-starter",
    )
    parser.add_argument("--name", type=parse_name, help="a readable name; default: the bundle's, else MODEL's")
    parser.add_argument("--task", choices=TASKS, help="default: the bundle's; else powerline for a wire model")
    parser.add_argument(
        "--input-size",
        type=parse_size,
        metavar="WxH",
        help="default: the bundle's; else 2048x1024 for panoramas (1024x512 suits CPUs) and 1024x576 for wires",
    )
    parser.add_argument(
        "--frames", type=Path, metavar="PATH", help="a bag, folder or video to take reference frames from"
    )
    parser.add_argument("--topic", help="the image topic of --frames, if that bag has several")
    parser.add_argument(
        "--seamless",
        action=argparse.BooleanOptionalAction,
        help="join a panorama's left and right edges; --no-seamless gives the model as published, "
        "for frames that do not go all the way round; default: the bundle's, else joined",
    )
    parser.add_argument("--half", action="store_true", help="store the weights in fp16, for half the size")
    parser.add_argument("--out", type=Path, metavar="BUNDLE", help="default: out/MODEL-WxH")
    parser.add_argument(
        "--deploy",
        action=Once,
        nargs="?",
        const="",
        metavar="STORE",
        help="also deploy it, to PANOSEG_HOME, a folder or user@host[:folder]",
    )
    parser.add_argument(
        "--camera-name", action=Once, metavar="NAME", help="the camera to deploy to, if several have this task"
    )
    return parser


def main(argv: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if argv is None else argv
    options = vars(make_parser().parse_args(arguments))
    store, camera = options.pop("deploy"), options.pop("camera_name")
    with one_line_errors():
        if camera is not None and store is None:
            raise PanosegError("--camera-name says which camera --deploy is for; add --deploy, or leave it out")
        # Only now, so that `--help` does not wait for torch.
        from export.command import ExportOptions, export_model
        from panoseg.bundle import licence_notice, typed_command
        from panoseg.remote import Location, deploy

        Location.parse(store or None)
        bundle = export_model(ExportOptions(**options, command=typed_command("export", arguments)))
        manifest = bundle.manifest
        width, height = manifest.input_size
        print(f"Exported {manifest.title}, {manifest.architecture} at {width}x{height}, to {bundle.path}")
        if manifest.head.wraps and not manifest.seamless and options["seamless"] is None:
            print("Like the bundle that it came from, it has a seam; --seamless joins its left and right edges")
        print(licence_notice(manifest))
        if store is not None:
            deploy(bundle, store or None, camera=camera)


if __name__ == "__main__":
    main()
