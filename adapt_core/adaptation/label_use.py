"""Which frames are held out, and how a later run finds the labels that taught its model."""

import hashlib
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from adapt_core.adaptation.job import Job
from adapt_core.data.frames import FrameSet
from adapt_core.data.marks import LabelledFrame
from adapt_core.gate import split
from adapt_core.training.progress import say
from export.sources import source_bundle
from panoseg.bundle import SourceLabels
from panoseg.files.durable import replacing
from panoseg.files.home import panoseg_home
from panoseg.images.arrays import size_of

AMPLE_FRAMES = 40  # for the gate


def split_frames(frames: FrameSet, labelled: Sequence[LabelledFrame]) -> tuple[FrameSet, FrameSet]:
    """Training and held-out frames. The nearest frame without labels is held out in place of one that has some.

    Where too few have none, those with the fewest marks make up the number: without them nothing could be promoted.
    Training also gets the labelled frames of earlier flights, which may show a class that this one does not.
    """
    marks = {frame.path: len(frame.marks) + 1000 * bool(frame.mask) for frame in labelled}
    frames = without_long_stops(frames, marks)
    usual = split(len(frames))[1]

    def reluctance(index: int) -> tuple[int, int]:
        return marks.get(frames.paths[index], -1), min((abs(index - other) for other in usual), default=0)

    held_out = sorted(sorted(range(len(frames)), key=reluctance)[: len(usual)])
    if count := sum(marks.get(frames.paths[index], 0) > 0 for index in held_out):
        say(f"Nearly all frames have labels, so {count} with the fewest are held out. Their labels still count")
    training = frames.pick(sorted(set(range(len(frames))) - set(held_out)))
    earlier = [frame for frame in labelled if not frame.is_logged]
    alike = [frame.path for frame in earlier if frame.geometry.levelled_size(frame.size) == size_of(frames[0])]
    return FrameSet([*training.paths, *alike]), frames.pick(held_out)


def without_long_stops(frames: FrameSet, labelled: Collection[Path]) -> FrameSet:
    """Where most frames repeat a view, those held out would be copies of a training frame, and test nothing."""
    count = max(frames.view_count(), AMPLE_FRAMES)
    if len(frames) <= 2 * count:
        return frames
    kept = {*frames.by_variety()[:count].paths, *labelled}
    varied = FrameSet(path for path in frames.paths if path in kept)
    say(f"Left out {len(frames) - len(varied):,} of {len(frames):,} frames, which repeat a view")
    return varied


def recorded_labels(job: Job, labelled: Sequence[LabelledFrame]) -> SourceLabels | None:
    """For the bundle, which names no folder of this machine. That is noted here, under the labels' checksum."""
    if not (folder := job.options.labels):
        return None
    files = (path for frame in labelled for path in (frame.labelme, frame.mask) if path and path.is_file())
    checksum = hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)).hexdigest()
    paths = {"labels": folder, "classes": job.options.classes}
    with replacing(_note(checksum)) as draft:
        fields = {name: path and str(path.resolve()) for name, path in paths.items()}
        draft.write_text(json.dumps({"format_version": 1, **fields}))
    name = folder.resolve().name.encode(errors="replace").decode()
    return SourceLabels(name=name, frames=len(labelled), marks=sum(len(one.marks) for one in labelled), sha256=checksum)


def with_earlier_labels(job: Job) -> Job:
    """Without the labels that taught the run's model, its teacher would bring the old mistakes back."""
    bundle = None if job.options.labels else source_bundle(job.model)
    if not (bundle and (provenance := bundle.manifest.provenance) and (used := provenance.labels)):
        return job
    with suppress(OSError, ValueError):
        note = json.loads(_note(used.sha256).read_text())
        if (folder := Path(note["labels"])).is_dir() and not (job.head.wraps and job.recipe.teacher is None):
            say(f"Using the labels in {folder}, which taught {bundle.manifest.title}")
            classes = Path(note["classes"]) if note["classes"] and Path(note["classes"]).is_file() else None
            return replace(job, options=replace(job.options, labels=folder), earlier_classes=classes)
    say(f"Warning: {bundle.manifest.title} learnt from the labels in a folder {used.name!r}; give it as --labels again")
    return job


def _note(checksum: str) -> Path:
    return panoseg_home() / "labels-used" / f"{checksum}.json"
