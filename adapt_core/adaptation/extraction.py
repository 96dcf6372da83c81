"""Streaming recordings into a folder of stills, which training reads in any order."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt_core.adaptation.job import Job
from adapt_core.clicks.folder import still_of
from adapt_core.clicks.labelled import LabelMatcher
from adapt_core.data.frame_use import digest_of
from adapt_core.data.frames import FrameSet
from adapt_core.gate.usable import UsableFrames
from adapt_core.training.disk import require_room
from adapt_core.training.progress import say
from panoseg.camera import Camera, Geometry, UndeclaredFisheye
from panoseg.errors import PanosegError
from panoseg.files.durable import replacing
from panoseg.frames.frame import Frame, FrameError
from panoseg.images.arrays import Size

MOST_FRAMES = 4096
LEAST_SIDE = 64
SIZE_FILE = "frame_size.json"
DIGEST_SUFFIX = ".digest"  # beside each still: that of its frame as recorded


class Extracted(NamedTuple):
    frames: FrameSet  # stitched and levelled, as a network sees them in flight
    frame_size: Size  # as the job's camera sends them


def extracted(folder: Path) -> Extracted:
    width, height = json.loads((folder / SIZE_FILE).read_text())
    return Extracted(FrameSet(sorted(folder.glob("*.jpg"))), (width, height))


def digests_of(stills: Iterable[Path]) -> list[str]:
    """A labelled frame of an earlier flight has none."""
    return [path.read_text() for still in stills if (path := still.with_suffix(DIGEST_SUFFIX)).exists()]


def extract_frames(job: Job, folder: Path) -> None:
    """Blind and frozen frames are left out. Over MOST_FRAMES are thinned evenly. Labelled ones all stay."""
    require_room(folder.parent, _expected_bytes(job), "for a copy of the frames")
    with replacing(folder) as draft:
        draft.mkdir()
        sizes = _write_stills(job, draft)
        (draft / SIZE_FILE).write_text(json.dumps(sizes.get(job.camera) or next(iter(sizes.values()))))


def _expected_bytes(job: Job) -> int:
    """Logs hold stills already. What other recordings take is known only as they are read."""
    count = sum(log.info.frames for log in job.logs)
    return sum(log.size_bytes for log in job.logs) * min(count, MOST_FRAMES) // max(count, 1)


def _write_stills(job: Job, folder: Path) -> dict[Camera, Size]:
    """Returns the size of each camera's first frame."""
    kept: list[Path] = []
    sizes: dict[Camera, Size] = {}
    every, faults, usable = 1, [], UsableFrames()
    matcher, labelled = LabelMatcher(job.options.labels) if job.options.labels else None, 0
    for index, (frame, geometry) in enumerate(job.frames()):
        if index % every and not (matcher and matcher.may_be_labelled(frame)):
            continue
        try:
            stitched = _stitched(frame, geometry)
        except (FrameError, UndeclaredFisheye) as error:
            faults.append(f"frame {frame.name}: {error}")
            continue
        still = folder / f"{index:09}.jpg"
        is_labelled = matcher and matcher.claims(frame, stitched, geometry, still)
        if not is_labelled and (index % every or not usable.admits(stitched, geometry.camera)):
            continue
        sizes.setdefault(geometry.camera, frame.size)
        jpeg = still_of(frame, geometry.level(stitched, frame.size))
        require_room(folder, len(jpeg), f"for a copy of more than {len(kept):,} frames")
        still.write_bytes(jpeg)
        still.with_suffix(DIGEST_SUFFIX).write_text(digest_of(frame))
        if is_labelled:
            labelled += 1
        else:
            kept.append(still)
        if len(kept) > MOST_FRAMES:
            for path in kept[1::2]:
                path.unlink()
                path.with_suffix(DIGEST_SUFFIX).unlink()
            kept, every = kept[::2], 2 * every
    _report(len(kept) + labelled, faults, usable)
    if matcher:
        matcher.finish(folder, job.camera, job.head)
    if every > 1:
        say(f"The recording is long: using one frame in {every}")
    return sizes


def _report(kept: int, faults: list[str], usable: UsableFrames) -> None:
    if left_out := usable.summary():
        if not kept:
            raise PanosegError(f"there is nothing to learn from, with {left_out}; check the camera")
        say(f"Left out {left_out}")
    readable = kept + usable.left_out.total()
    if not (faults or readable):
        raise PanosegError("the recordings hold no frames; give others")
    if len(faults) >= readable:
        raise PanosegError(f"{len(faults)} of {len(faults) + readable} frames cannot be used; {faults[0]}")
    if faults:
        say(f"Skipped {len(faults)} frames; the first: {faults[0]}")


def _stitched(frame: Frame, geometry: Geometry) -> np.ndarray:
    if min(frame.size) < LEAST_SIDE:
        raise FrameError(f"it is {frame.size[0]}x{frame.size[1]}; adaptation needs {LEAST_SIDE} pixels a side")
    return geometry.stitched(frame.rgb)
