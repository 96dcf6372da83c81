"""What `panoseg replay` does with its options."""

import json
import logging
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.folders import image_files
from panoseg.labels.forms import Labels
from panoseg.logs.log import Log
from panoseg.replay.run import Replay, Step
from panoseg.replay.tables import headline, tables
from panoseg.segmenter import Segmenter

logger = logging.getLogger(__name__)


def replay_command(args: Namespace) -> None:
    _check_options(args)
    log = Log.at(args.path)
    bundles = [Bundle.open(model) for model in (args.model, args.against) if model]
    first, last = bundles[0].manifest, bundles[-1].manifest
    if first.task != last.task:
        raise PanosegError(f"--model is a {first.task} model and --against a {last.task} one; compare within a task")
    camera = Camera.load(args.camera) if args.camera else log.camera if log else Camera()
    if first.task == "panorama" and camera.projection is None:
        logger.warning("no projection is declared with --camera, so the frames are taken as equirectangular")
    if first.task == "powerline" and args.classes:
        raise PanosegError("wire labels hold only background and wire; leave out --classes")
    labels = args.labels and Labels(args.labels, first.classes, args.classes, args.label_form)
    if labels and labels.form == "0-255" and not args.label_form:
        logger.warning("the labels hold only 0 and 255, so 255 is read as %s and not ignored", first.classes[1])

    with ExitStack() as stack:
        if log:
            stack.enter_context(log.reading())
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
