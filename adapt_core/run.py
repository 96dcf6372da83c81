"""python -m adapt_core.run: from a log of unlabelled frames to a bundle that has been through the gate."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from adapt_core.adaptation.options import RunOptions
from adapt_core.arguments import add_recording_arguments, add_schedule_arguments
from adapt_core.recipes import RECIPES
from export.arguments import parse_name, parse_size
from panoseg.cli.once import Once
from panoseg.errors import one_line_errors


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m adapt_core.run",
        description="Adapt a model to unlabelled frames. Run the same command again to resume an interrupted run.",
    )
    add_recording_arguments(parser)
    add = parser.add_argument
    add_once = partial(add, action=Once)
    add_once("--robot", metavar="NAME", help="whose last flight; default: that of --deploy, else the one pulled last")
    add_once("--camera-name", metavar="NAME", help="the one camera to adapt and deploy for; default: each log's own")
    add("--model", help="where to start; default: the model in the log, else in the store, else the task's default")
    add("--student", metavar="MODEL", help="train this model or architecture instead, with --model as its teacher")
    add(
        "--input-size", type=parse_size, metavar="WxH", help="default: the bundle's; else 2048 wide, 1024x576 for wires"
    )
    add(
        "--recipe",
        default="default",
        metavar="|".join([*RECIPES, "FILE"]),
        help="paper: 360SFUDA++ or QuadFormer as published; FILE: YAML, such as the recipe.yaml that a run saves",
    )
    add_schedule_arguments(parser)
    parser.set_defaults(seed=None, command="")  # the recipe has a seed
    add("--name", type=parse_name, help="a readable name for the bundle; default: ROBOT-CAMERA-DATE")
    add("--out", type=Path, metavar="BUNDLE", help="also copy the bundle here, from PANOSEG_HOME/runs")
    add_once("--deploy", nargs="?", const="", metavar="STORE", help="to PANOSEG_HOME, a folder or user@host[:folder]")

    add = parser.add_argument_group("labels").add_argument
    add(
        "--labels",
        type=lambda text: Path(text).expanduser(),
        metavar="DIR",
        help="clicks, polygons or masks for some frames, to learn from",
    )
    add(
        "--classes",
        type=Path,
        metavar="YAML",
        help="the classes of --check-set's labels. With --labels, the new model's; "
        "without --model it then starts from weights that may be used commercially",
    )

    add = parser.add_argument_group("power lines").add_argument
    add("--backgrounds", type=Path, metavar="DIR", help="photographs with no wires, to render wires onto")
    add("--source", type=Path, metavar="DIR", help="a labelled set to learn from too: images/ and masks/, or labelme")

    add = parser.add_argument_group("gate").add_argument
    add(
        "--check-set",
        nargs=2,
        type=Path,
        metavar=("FRAMES", "LABELS"),
        help="labelled frames that decide the verdict; LABELS are PNG masks, or labelme, COCO or YOLO files",
    )
    return parser


def parse_options(arguments: list[str]) -> RunOptions:
    options = RunOptions(**vars(make_parser().parse_args(arguments)))
    from panoseg.bundle import typed_command  # only now, so that `--help` does not wait for it

    return replace(options, command=typed_command("adapt_core.run", arguments))


def main(argv: list[str] | None = None) -> None:
    options = parse_options(sys.argv[1:] if argv is None else argv)
    with one_line_errors():
        from adapt_core.adaptation.flow import adapt_all  # torch takes seconds to import

        adapt_all(options)


if __name__ == "__main__":
    main()
