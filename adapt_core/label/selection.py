"""Choosing a few varied frames from recordings of any length, with something to show from the start."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from adapt_core.adaptation.job import Job
from adapt_core.data.variety import signature, varied_order
from adapt_core.gate.holdout import split
from adapt_core.gate.usable import UsableFrames
from adapt_core.label.background import Background
from panoseg.camera import Geometry, UndeclaredFisheye
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame, FrameError

MOST_CANDIDATES = 512
MOST_LABELLED = 100  # each frame that is shown takes memory, and seconds to prepare
GLANCE_SIZE = 480, 240
FIRST_PREVIEW, PREVIEW_GROWTH = 100, 4  # the frames at 100, 400, 1600 and so on are shown while reading goes on


class Selected(NamedTuple):
    position: int  # among the frames of all the recordings
    frame: Frame
    geometry: Geometry


class Selection:
    """The same recordings always give the same frames. Those whose names `is_labelled` knows come on top of `count`."""

    def __init__(self, job: Job, count: int, is_labelled: Callable[[str], bool], background: Background) -> None:
        self.job, self.count, self.is_labelled, self.background = job, count, is_labelled, background
        self.read = self._labelled = 0
        self._signatures: dict[int, np.ndarray] = {}
        self._early: set[int] = set()
        self.held_out: set[int] = set()  # the positions that a run would keep for the gate

    def __iter__(self) -> Iterator[Selected]:
        yield from self._survey()
        if self.background.stopping.is_set():
            return
        positions = list(self._signatures)
        self.held_out = {positions[index] for index in split(len(positions))[1]}
        order = [positions[index] for index in varied_order(np.stack(list(self._signatures.values()))).order]
        rest = [position for position in order if position not in self._early][: self.count - len(self._early)]
        if rest:
            wanted = takewhile(lambda selected: selected.position <= max(rest), self._frames())
            yield from (selected for selected in wanted if selected.position in rest)

    def _survey(self) -> Iterator[Selected]:
        """Glances at evenly spaced frames, ever fewer as the recording goes on."""
        usable, fault, every, next_preview, seen = UsableFrames(), "", 1, 0, self._signatures
        for position, frame, geometry in self._frames():
            self.read = position + 1
            is_labelled = self._labelled < MOST_LABELLED and self.is_labelled(frame.name)
            self._labelled += is_labelled
            if position % every and not is_labelled:
                continue
            try:
                glance = geometry.stitched(frame.reduced(GLANCE_SIZE))
            except (FrameError, UndeclaredFisheye) as error:
                fault = fault or f"frame {frame.name}: {error}"
                continue
            is_early = False
            if position % every == 0 and usable.admits(glance, geometry.camera):
                seen[position] = signature(glance)
                is_early = position >= next_preview and len(self._early) < self.count
            if is_early:
                self._early.add(position)
                next_preview = max(FIRST_PREVIEW, PREVIEW_GROWTH * position)
            if is_early or is_labelled:
                yield Selected(position, frame, geometry)
            if len(seen) > MOST_CANDIDATES:
                every *= 2
                for dropped in list(seen)[1::2]:
                    del seen[dropped]
        if not (seen or self.background.stopping.is_set()):
            raise PanosegError(f"there is no frame to label; {fault or f'left out {usable.summary()}'}")

    def _frames(self) -> Iterator[Selected]:
        for position, (frame, geometry) in enumerate(self.job.frames()):
            if self.background.stopping.is_set():
                return
            yield Selected(position, frame, geometry)
