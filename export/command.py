"""What `python -m export` does: from the name of a model to a bundle in a folder."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from export.bundle import export_bundle
from export.destination import check_out, occupant, put
from export.sources import source_bundle
from panoseg.bags.reader import is_bag
from panoseg.bundle import BUILT_IN, Bundle, Manifest, Provenance, checked_name
from panoseg.errors import PanosegError
from panoseg.heads import TASKS, Task, head_of
from panoseg.images.arrays import Size
from panoseg.images.class_ids import WIRE_CLASSES
from panoseg.recordings.sources import read_frames

FRAME_NUMBERS = 0, 1, 4, 16, 64, 256  # of --frames: some of a small folder, and more than the take-off of a flight


@dataclass(frozen=True)
class ExportOptions:
    model: str
    task: Task | None = None
    name: str | None = None
    input_size: Size | None = None
    frames: Path | None = None
    topic: str | None = None
    seamless: bool | None = None
    half: bool = False
    out: Path | None = None
    command: str = ""  # as typed


def export_model(options: ExportOptions) -> Bundle:
    if options.topic and not (options.frames and is_bag(options.frames)):
        raise PanosegError("--topic picks a topic of the bag that --frames names; give such a bag, or leave it out")
    source = source_bundle(options.model)
    parent = source.manifest if source else None
    model = load_model(options.model)
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise PanosegError(f"{options.model} has NaN or infinite weights; export an earlier checkpoint")
    task = options.task or (parent.task if parent else likely_task(model))
    if parent and parent.task != task:
        raise PanosegError(f"{options.model} is a {parent.task} bundle, not a {task} one; leave out --task")
    if options.seamless and not head_of(task).wraps:
        raise PanosegError(f"--seamless joins the edges of a panorama, and this is a {task} model; leave it out")
    size = options.input_size or (parent.input_size if parent else head_of(task).default_input_size)
    out = options.out or Path("out", f"{_stem(options.model)}-{size[0]}x{size[1]}")
    check_out(out, [options.model, options.frames])
    _protect_adapted(out, parent)
    adapted, verdict = (parent.adapted, parent.verdict) if parent else (False, None)
    with tempfile.TemporaryDirectory(prefix="panoseg-export-") as scratch:
        draft = export_bundle(
            model,
            Path(scratch, "bundle"),
            task=task,
            input_size=size,
            frames=_reference_candidates(options, source),
            parent=parent if adapted else None,  # a model that was never adapted is its own root
            adapted=adapted,
            judge=(lambda _: verdict) if verdict else None,
            half=options.half,
            seamless=(not parent or parent.seamless) if options.seamless is None else options.seamless,
            name=options.name or _default_name(options.model, parent),
            provenance=_provenance(options.command, parent),
        )
        return put(draft, out)


def likely_task(model: SegmentationModel) -> Task:
    """A model of wires gets the head that takes just its classes, and any other the head that takes any."""
    count = len(WIRE_CLASSES) if model.classes == WIRE_CLASSES else None
    return next(task for task in TASKS if head_of(task).class_count == count)


def _stem(model: str) -> str:
    return Path(model).resolve().stem


def _default_name(model: str, parent: Manifest | None) -> str | None:
    if parent:
        return parent.name or (model if model in BUILT_IN else None)
    with suppress(ValueError):
        return checked_name(_stem(model))
    return None


def _provenance(command: str, parent: Manifest | None) -> Provenance | None:
    """A bundle keeps the record of how its weights were made, even where format 1 left that unknown."""
    if parent and (parent.provenance or parent.adapted):
        return parent.provenance
    return Provenance(command=command)


def _protect_adapted(out: Path, parent: Manifest | None) -> None:
    earlier = occupant(out)
    is_same_export = earlier and parent and earlier.parent_id == parent.id and earlier.verdict == parent.verdict
    if earlier and earlier.adapted and not is_same_export:
        raise PanosegError(f"{out} holds {earlier.title}, which adaptation made; choose another --out")


def _reference_candidates(options: ExportOptions, source: Bundle | None) -> list[np.ndarray]:
    if not options.frames:
        return source.reference_frames() if source else []
    first = islice(read_frames(options.frames, options.topic), max(FRAME_NUMBERS) + 1)
    return [frame.rgb for number, frame in enumerate(first) if number in FRAME_NUMBERS]
