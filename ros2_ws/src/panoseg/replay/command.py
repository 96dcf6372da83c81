"""What `panoseg replay` does with its options."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from panoseg.bags.reader import is_bag
from panoseg.bags.storage import Warn
from panoseg.bags.viewpoints import Locating
from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.camera.recorded import with_recorded_lenses
from panoseg.engines.backends import open_backend
from panoseg.engines.base import Backend
from panoseg.engines.cpu import usable_cores
from panoseg.errors import PanosegError
from panoseg.heads.base import Head
from panoseg.labels.forms import Labels
from panoseg.logs.log import Log
from panoseg.poses.sources import Sources
from panoseg.replay.ground import GroundView
from panoseg.replay.outputs import check_lines_file, check_masks_folder, check_report_folder
from panoseg.replay.recording import stills_of
from panoseg.replay.run import Replay, Step
from panoseg.replay.tables import headline, tables
from panoseg.replay.verdict import finding
from panoseg.replay.wires import WireRun, WriteFrame, lines_file
from panoseg.segmenter import Segmenter

FEW_CORES = 6

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReplayOptions:
    path: Path
    model: Path | str
    topic: str | None = None
    camera: Path | None = None
    against: Path | str | None = None
    labels: Path | None = None
    classes: Path | None = None
    label_form: str | None = None
    masks: Path | None = None
    lines: Path | None = None
    report: Path | None = None
    backend: str = "auto"
    json: bool = False
    drivable: str | None = None
    sources: Sources = field(default_factory=Sources)


def replay_command(options: ReplayOptions) -> None:
    _check_options(options)
    log = Log.at(options.path)
    bundles = [Bundle.open(model) for model in (options.model, options.against) if model is not None]
    first, last = bundles[0].manifest, bundles[-1].manifest
    if first.task != last.task:
        raise PanosegError(f"--model is a {first.task} model and --against a {last.task} one; compare within a task")
    if options.classes and first.head.class_count:
        raise PanosegError(f"{first.task} labels hold only {' and '.join(first.classes)}; leave out --classes")
    if options.lines and not first.head.sees_wires:
        raise PanosegError(f"a {first.task} model finds no wires; leave out --lines")
    warnings: list[str] = []
    if log and log.task != first.task:
        warnings.append(f"{options.path} is a {log.task} camera's log, but --model is a {first.task} model")
    camera = _camera(options, log, first.head, warnings.append)
    ground = GroundView(first, camera, options.drivable)
    labels = Labels(options.labels, first.classes, options.classes, options.label_form) if options.labels else None
    if labels and labels.form == "0-255" and not options.label_form:
        logger.warning("the labels hold only 0 and 255, so 255 is read as %s and not ignored", list(labels.groups)[1])

    with ExitStack() as stack:
        if log:
            stack.enter_context(log.reading())
        backend, count = _shared_backend(options.backend)
        segmenters, *twins = (
            [stack.enter_context(Segmenter(bundle, backend, camera)) for bundle in bundles] for _ in range(count)
        )
        follows_wires = first.head.sees_wires and (options.lines or options.report)
        wires = WireRun(stills=bool(log or stills_of(options.path))) if follows_wires else None
        replay = Replay(segmenters, labels, options.masks, wires, twins)
        for warning in warnings:
            replay.warn(warning)
        locating = Locating(options.sources, camera.mount.optical_pose)
        # Closed before the engines are, since its threads may be in them.
        steps = _with_progress(stack.enter_context(closing(replay.run(options.path, options.topic, locating))))
        if options.lines:
            steps = _with_lines(steps, stack.enter_context(lines_file(options.lines)))
        if options.report:
            from panoseg.replay.report import write_report

            logger.warning("wrote %s", write_report(replay, steps, options.path, options.report, ground))
        else:
            deque(steps, maxlen=0)
    if options.json:
        print(json.dumps(replay.summary()))
    else:
        _print_tables(replay)


def _shared_backend(name: str) -> tuple[Backend, int]:
    """A back end, and how many frames it should work on at once.

    A CPU engine's threads wait for each other, so one that shares its core with a decoder stalls them all. Where no
    core is spare, several narrow engines keep every core busy.
    """
    cores = usable_cores()
    threads = max(1, cores // 2) if cores <= FEW_CORES else None
    backend = open_backend(name, threads)
    return backend, cores // threads if threads and backend.name != "tensorrt" else 1


def _check_options(options: ReplayOptions) -> None:
    if (options.classes or options.label_form) and not options.labels:
        raise PanosegError("--classes and --label-form describe labels; add --labels DIR")
    if options.topic is not None and options.path.exists() and not is_bag(options.path):
        raise PanosegError(f"{options.path} is not a bag, so it has no topics; leave out --topic")
    if options.drivable is not None and not options.report:
        raise PanosegError("--drivable is for the report's view of the ground; add --report DIR")
    if options.masks:
        check_masks_folder(options.masks, options.path, options.labels)
    if options.lines:
        check_lines_file(options.lines, options.path, options.labels, [options.masks, options.report])
    if options.report:
        check_report_folder(options.report, options.path)


def _camera(options: ReplayOptions, log: Log | None, head: Head, warn: Warn) -> Camera:
    camera = Camera.load(options.camera) if options.camera else log.camera if log else Camera()
    try:
        camera.geometry(head)
    except PanosegError as error:
        if options.camera:
            raise PanosegError(f"{options.camera}: {error}") from error
        warn(f"the log's camera file is not used, since {error}")
        camera = Camera()
    camera = with_recorded_lenses(camera, options.path, head, warn)
    if camera.projection is None and len(head.projections) > 1:
        logger.warning("no projection is declared with --camera, so the frames are taken as %s", head.projections[0])
    return camera


def _with_progress(steps: Iterator[Step]) -> Iterator[Step]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.completed:.0f} frames"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for step in steps:
            progress.advance(task)
            yield step


def _with_lines(steps: Iterator[Step], write: WriteFrame) -> Iterator[Step]:
    for step in steps:
        write(step.name, step.wires, step.blindness[0], step.ranging)
        yield step


def _print_tables(replay: Replay) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(" ".join(finding(replay)).strip(), soft_wrap=True)
    console.print(headline(replay), soft_wrap=True)
    for figures in tables(replay):
        columns = (Column(name, justify="right", overflow="fold") for name in figures.columns(replay.names))
        table = Table(figures.title, *columns)
        for row in figures.rows:
            table.add_row(*row)
        console.print(table)
