"""What `panoseg replay` does with its options."""

import json
import logging
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from panoseg.bundle import Bundle
from panoseg.camera import CAMERA_FILE, Camera
from panoseg.errors import PanosegError
from panoseg.frames.folders import image_files
from panoseg.labels.forms import Labels
from panoseg.replay.run import Replay, Step
from panoseg.replay.tables import headline, tables
from panoseg.segmenter import Segmenter

logger = logging.getLogger(__name__)


def replay_command(args: Namespace) -> None:
    _check_options(args)
    bundles = [Bundle.open(model) for model in (args.model, args.against) if model]
    first, last = bundles[0].manifest, bundles[-1].manifest
    if first.task != last.task:
        raise PanosegError(f"--model is a {first.task} model and --against a {last.task} one; compare within a task")
    camera = _camera(args.camera, args.path)
    if first.task == "panorama" and camera.projection is None:
        logger.warning("no projection is declared with --camera, so the frames are taken as equirectangular")
    classes = args.classes if first.task == "panorama" else None
    labels = args.labels and Labels(args.labels, first.classes, classes, args.label_form)

    with ExitStack() as stack:
        segmenters = [stack.enter_context(Segmenter(bundle, args.backend, camera)) for bundle in bundles]
        replay = Replay(segmenters, labels, args.masks)
        steps = _with_progress(replay.run(args.path, args.topic))
        if args.report:
            from panoseg.replay.report import write_report

            logger.warning("wrote %s", write_report(replay, steps, args.path, args.report))
        else:
            deque(steps, maxlen=0)
    if args.json:
        print(json.dumps(replay.summary()))
    else:
        _print_tables(replay)


def _check_options(args: Namespace) -> None:
    if (args.classes or args.label_form) and not args.labels:
        raise PanosegError("--classes and --label-form describe labels; add --labels DIR")
    if args.masks:
        images = image_files(args.path) if args.path.is_dir() else [args.path]
        in_use = [args.labels, *{image.parent for image in images if image.suffix.lower() == ".png"}]
        if args.path.is_dir() and images:
            in_use.append(args.path)
        if args.masks.resolve() in {folder.resolve() for folder in in_use if folder}:
            raise PanosegError(f"{args.masks} holds the images or labels; give --masks a folder of its own")
    if args.report and args.path.resolve() == (args.report / "overlay.mp4").resolve():
        raise PanosegError(f"the report would overwrite {args.path}; give --report another folder")


def _camera(declared: Path | None, recording: Path) -> Camera:
    """The camera file that was given, or else the one that a log carries."""
    path = declared or recording / CAMERA_FILE
    return Camera.load(path) if declared or path.is_file() else Camera()


def _with_progress(steps: Iterator[Step]) -> Iterator[Step]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.completed:.0f} frames"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for step in steps:
            progress.advance(task)
            yield step


def _print_tables(replay: Replay) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(headline(replay), soft_wrap=True)
    for title, rows in tables(replay):
        table = Table(title, *(Column(track.manifest.id, justify="right", overflow="fold") for track in replay.tracks))
        for row in rows:
            table.add_row(*row)
        console.print(table)
