"""Entry point of the `panoseg` command."""

import argparse
import logging
from collections.abc import Sequence

from panoseg.cli import bag, camera, doctor, logs, models, replay
from panoseg.errors import PanosegError, one_line_errors


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="panoseg", description="Panorama and power-line segmentation for ROS 2.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (replay, models, logs, bag, camera, doctor):
        command.add_parser(subparsers)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    with one_line_errors():
        try:
            args.run(args)
        except ModuleNotFoundError as error:
            if error.name != "cv2":  # an extra, so that installing never replaces a robot's own OpenCV
                raise
            raise PanosegError("OpenCV is missing; install python3-opencv, or opencv-python-headless by pip") from error
