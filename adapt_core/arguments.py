"""Options that the training commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from panoseg.heads import TASKS


def at_least(kind: type, least: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return value

    return number


def add_schedule_arguments(parser: argparse.ArgumentParser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--steps", type=at_least(int, 1), metavar="N", help="train for N steps: reproducible on a CPU")
    length.add_argument("--minutes", type=at_least(float, 0.01), metavar="N", help="train for N minutes")
    parser.add_argument("--seed", type=at_least(int, 0), default=0, metavar="N")


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--logged-bag",
        nargs="*",
        type=Path,
        required=True,
        metavar="PATH",
        help="logs, bags, image folders or videos; with none, the last flight of each of a robot's cameras",
    )
    add("--task", choices=TASKS, help="default: the log's, or the model's")
    add("--topic", help="the image topic, if a bag has several")
    add("--camera", type=Path, metavar="YAML", help="default: the log's camera file")
