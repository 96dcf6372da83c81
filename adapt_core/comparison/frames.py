"""The frames that neither model was trained on."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from adapt_core.adaptation.recordings import Recording
from adapt_core.data.frame_use import digest_of
from adapt_core.gate.usable import UsableFrames
from panoseg.bundle import Manifest
from panoseg.camera import Geometry
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame, FrameError, evenly_spaced
from panoseg.frames.stills import encode_jpeg, still_frame
from panoseg.recordings.sources import read_frames

MOST_FRAMES = 24


class Still(NamedTuple):
    name: str
    digest: str
    jpeg: bytes  # as the camera sends it
    geometry: Geometry

    @property
    def rgb(self) -> np.ndarray:
        return still_frame(self.jpeg).rgb


def unseen_stills(recordings: Sequence[Recording], topic: str | None, models: Sequence[Manifest]) -> list[Still]:
    """Of a recording that a model learnt from, only the held-out frames: the others look like the frames it saw."""
    uses = [model.provenance.frames for model in models if model.provenance and model.provenance.frames]
    sets = [(set(use.training.split()), set(use.held_out.split())) for use in uses]
    places = []
    for number, recording in enumerate(recordings):
        digests = dict(enumerate(map(_digest, _frames(recording, topic))))
        for training, held_out in sets:
            if not training.isdisjoint(digests.values()):
                digests = {index: digest for index, digest in digests.items() if digest in held_out - training}
        places += [(number, index) for index, digest in digests.items() if digest]
    chosen = {places[index] for index in evenly_spaced(len(places), MOST_FRAMES)}
    stills: dict[str, Still] = {}
    usable = UsableFrames()
    for number, recording in enumerate(recordings):
        geometry = recording.camera.geometry(models[0].head)
        for index, frame in enumerate(_frames(recording, topic)):
            with suppress(FrameError):
                if (number, index) in chosen and usable.admits(geometry.stitched(frame.rgb), recording.camera):
                    name = f"{frame.name} (recording {number + 1})" if frame.name in stills else frame.name
                    stills[name] = Still(name, digest_of(frame), frame.jpeg or encode_jpeg(frame.rgb), geometry)
    if not stills:
        raise PanosegError("these recordings have no usable frame that both models' training left out; give a new one")
    return list(stills.values())


def unknown_training(models: Sequence[Manifest]) -> list[str]:
    return [
        f"{model.title} does not say which frames it was adapted on; if these are among them, it may look too good"
        for model in models
        if model.adapted and not (model.provenance and model.provenance.frames)
    ]


def _frames(recording: Recording, topic: str | None) -> Iterator[Frame]:
    with recording.log.reading() if recording.log else nullcontext():
        yield from read_frames(recording.path, None if recording.log else topic)


def _digest(frame: Frame) -> str:
    with suppress(FrameError):
        return digest_of(frame)
    return ""
