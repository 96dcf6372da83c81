"""Knowing a frame again by its content, whatever its recording is called later."""

import hashlib
from collections.abc import Iterable

from panoseg.bundle import Manifest
from panoseg.bundle.provenance import FrameUse
from panoseg.frames.frame import Frame

MOST_REMEMBERED = 20_000  # training frames, over all rounds; they take a fifth of a manifest's limit


def digest_of(frame: Frame) -> str:
    return hashlib.sha256(frame.jpeg or frame.rgb.tobytes()).hexdigest()[:10]


def frame_use(training: Iterable[str], held_out: Iterable[str], parent: Manifest | None) -> FrameUse:
    """A model has also learnt from its parent's frames."""
    earlier = (parent and parent.provenance and parent.provenance.frames) or FrameUse()
    learnt = dict.fromkeys([*training, *earlier.training.split()])
    unseen = [digest for digest in dict.fromkeys([*held_out, *earlier.held_out.split()]) if digest not in learnt]
    return FrameUse(training=" ".join(list(learnt)[:MOST_REMEMBERED]), held_out=" ".join(unseen))
