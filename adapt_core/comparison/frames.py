"""The frames that neither model was trained on."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from adapt_core.adaptation.recordings import Recording
from adapt_core.data.frame_use import digest_of
from adapt_core.gate.usable import UsableFrames
from panoseg.bundle import Manifest
from panoseg.camera import Geometry
from panoseg.errors import PanosegError
from panoseg.frames.frame import FrameError
from panoseg.frames.stills import encode_jpeg, still_frame

MOST_FRAMES = 24


class Still(NamedTuple):
    name: str
    digest: str
    jpeg: bytes  # as the camera sends it
    geometry: Geometry

    @property
    def rgb(self) -> np.ndarray:
        return still_frame(self.jpeg).rgb


class _Place(NamedTuple):
    recording: int
    index_in_it: int
    still: Still


_Sample = dict[str, _Place]  # by digest


def unseen_stills(recordings: Sequence[Recording], topic: str | None, models: Sequence[Manifest]) -> list[Still]:
    """Those with the lowest digests: a fair sample, the same each time, that takes one pass over any recording."""
    sample: _Sample = {}
    for number, recording in enumerate(recordings):
        sample = _lowest(_unseen_in(recording, number, topic, models) | sample)
    stills: dict[str, Still] = {}
    usable = UsableFrames()
    for number, _, still in sorted(sample.values()):
        with suppress(FrameError):
            if usable.admits(still.geometry.stitched(still.rgb), recordings[number].camera):
                name = f"{still.name} (recording {number + 1})" if still.name in stills else still.name
                stills[name] = still._replace(name=name)
    if not stills:
        raise PanosegError("these recordings have no usable frame that both models' training left out; give a new one")
    return list(stills.values())


def _unseen_in(recording: Recording, number: int, topic: str | None, models: Sequence[Manifest]) -> _Sample:
    """If a model learnt from it, only the frames that this model held out: the others look like the frames it saw."""
    uses = [model.provenance.frames for model in models if model.provenance and model.provenance.frames]
    training, held_out = [set(use.training.split()) for use in uses], [set(use.held_out.split()) for use in uses]
    geometry = recording.camera.geometry(models[0].head)
    learners: set[int] = set()
    samples: dict[frozenset[int], _Sample] = defaultdict(dict)  # by the models that held their frames out
    for index, frame in enumerate(recording.frames(topic)):
        with suppress(FrameError):
            digest = digest_of(frame)
            if trained := _holders(digest, training):
                learners |= trained
                continue
            sample = samples[holders := _holders(digest, held_out)]
            if digest not in sample and (len(sample) < MOST_FRAMES or digest < max(sample)):
                still = Still(frame.name, digest, frame.jpeg or encode_jpeg(frame.rgb), geometry)
                samples[holders] = _lowest(sample | {digest: _Place(number, index, still)})
    return dict(item for holders, sample in samples.items() if holders >= learners for item in sample.items())


def _holders(digest: str, sets: Sequence[set[str]]) -> frozenset[int]:
    return frozenset(index for index, digests in enumerate(sets) if digest in digests)


def _lowest(sample: _Sample) -> _Sample:
    return {digest: sample[digest] for digest in sorted(sample)[:MOST_FRAMES]}


def unknown_training(models: Sequence[Manifest]) -> list[str]:
    return [
        f"{model.title} does not say which frames it was adapted on; if these are among them, it may look too good"
        for model in models
        if model.adapted and not (model.provenance and model.provenance.frames)
    ]
