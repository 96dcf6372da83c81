"""The replay loop. Reading, decoding, inference and writing overlap, so that the engine does not wait."""

import logging
import os
import time
from array import array
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cv2
import numpy as np

from panoseg.bags.viewpoints import Locating
from panoseg.bundle.manifest import short_names
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.stills import encode_png
from panoseg.images.arrays import Size
from panoseg.images.blindness import FreezeWatch, unknown_result
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.forms import Labels
from panoseg.poses import Viewpoint
from panoseg.ranging.ranger import Ranging
from panoseg.recordings.sources import read_frames
from panoseg.replay.model_run import ModelRun, Observation
from panoseg.replay.outputs import output_file
from panoseg.replay.prefetch import mapped, prefetched
from panoseg.replay.recording import stills_of
from panoseg.replay.viewpoints import ViewpointTally
from panoseg.replay.wires import WireRun
from panoseg.scoring.differences import Difference
from panoseg.scoring.scores import Scorer
from panoseg.segmenter import PreparedFrame, Result, Segmenter
from panoseg.wires.tracks import TrackedWire

THREADS = min(6, os.cpu_count() or 1)

logger = logging.getLogger(__name__)


@dataclass
class Step:
    """One frame on its way through the loop. The lists have an entry for each model."""

    name: str
    stamp_ns: int
    size: Size
    prepared: list[PreparedFrame]
    viewpoint: Viewpoint = field(default_factory=Viewpoint)
    results: list[Result] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    blindness: list[str | None] = field(default_factory=list)  # why the result is unknown
    frozen: bool = False
    observations: list[Observation] = field(default_factory=list)
    label: np.ndarray | None = None
    difference: np.ndarray | None = None  # where two models name different classes
    wires: list[TrackedWire] | None = None  # None where they are unknown, or not followed
    ranging: Ranging | None = None  # None without a calibration and a pose


class Replay:
    """One or two models over a recording. `masks` and `wires` take the first model's.

    Each of `twins` is another set of `segmenters`, which works on other frames meanwhile.
    """

    def __init__(
        self,
        segmenters: Sequence[Segmenter],
        labels: Labels | None = None,
        masks: Path | None = None,
        wires: WireRun | None = None,
        twins: Sequence[Sequence[Segmenter]] = (),
    ) -> None:
        self.frames_at_once = 1 + len(twins)
        self._idle: SimpleQueue[Sequence[Segmenter]] = SimpleQueue()
        for each in (segmenters, *twins):
            self._idle.put(each)
        self.labels, self._masks, self.wires = labels, masks, wires
        self.models = [ModelRun(segmenter, _scorer(segmenter, labels) if labels else None) for segmenter in segmenters]
        self.names = short_names([model.manifest for model in self.models])
        self.warnings: list[str] = []
        self.difference = array("f")  # percent of each frame
        self._used_labels: set[Path] = set()
        self._seconds = 0.0
        self._frozen_frames, self._last_name = 0, ""
        self._viewpoints = ViewpointTally()
        self._freeze_watch: FreezeWatch | None = None
        self._as_first = _renumbering(self.models[-1].manifest.classes, self.models[0].manifest.classes)

    def run(
        self, recording: Path, topic: str | None = None, locating: Locating | None = None
    ) -> Generator[Step, None, None]:
        start = time.perf_counter()
        for warning in self.labels.warnings if self.labels else ():
            self.warn(warning)
        self._freeze_watch = None if stills_of(recording) else FreezeWatch()
        decoded = mapped(self._decode, prefetched(read_frames(recording, topic, self.warn, locating)), THREADS)
        # However the run ends, no thread is left in an engine.
        with closing(mapped(self._segment, filter(None, decoded), self.frames_at_once)) as segmented:
            yield from map(self._count, mapped(self._finish, map(self._unknown_if_frozen, segmented), THREADS))
        self._seconds = time.perf_counter() - start
        if not self.models[0].latency_ms:
            raise PanosegError(f"no frame of {recording} could be decoded: {self.warnings[-1]}")
        for reason, count in self.models[0].blindness.items():
            self.warn(f"{count} of {len(self.models[0].latency_ms)} frames are blind, and so unknown: {reason}")
        for warning in self._viewpoints.warnings(locating.sources) if locating else ():
            self.warn(warning)
        if self.labels:
            self._check_labels_used(self.labels, self._last_name)

    def summary(self) -> dict[str, Any]:
        first, *others = (model.summary() for model in self.models)
        frames = len(self.models[0].latency_ms)
        rate = round(frames / self._seconds, 2)
        summary = {"frames": frames, "frozen_frames": self._frozen_frames, **first, "frames_per_second": rate}
        summary["frames_at_once"] = self.frames_at_once
        if self.labels and (scorer := self.models[0].scorer):
            summary |= {"labelled_frames": len(scorer.counts), "label_form": self.labels.form}
        if self.wires:
            summary |= self.wires.summary()
        if others:
            summary |= {"against": others[0], "differing_pixels_percent": round(float(np.mean(self.difference)), 3)}
        if differences := self.differences():
            summary["differences"] = {name: difference._asdict() for name, difference in differences.items()}
        return summary | self._viewpoints.summary() | {"warnings": self.warnings}

    def differences(self) -> dict[str, Difference]:
        """The first model's scores less the second's. Empty without labels or a second model."""
        scorers = [model.scorer for model in self.models if model.scorer]
        return scorers[0].differences(scorers[1]) if len(scorers) == 2 else {}

    def warn(self, text: str) -> None:
        logger.warning("warning: %s", text)
        self.warnings.append(text)

    def _decode(self, frame: Frame) -> Step | None:
        try:
            # Smallest first, or one model would be handed the other's larger decode and score differently.
            needed = [model.segmenter.needed_size(frame.size) for model in self.models]
            pixels = {least: frame.reduced(least) for least in sorted(needed)}
        except FrameError as error:
            self.warn(f"skipped frame {frame.name}: {error}")
            return None
        prepared = [
            model.segmenter.prepare(pixels[least], frame.size) for model, least in zip(self.models, needed, strict=True)
        ]
        return Step(frame.name, frame.stamp_ns, prepared[0].size, prepared, frame.viewpoint)

    def _segment(self, step: Step) -> Step:
        segmenters = self._idle.get()
        try:
            for segmenter, frame in zip(segmenters, step.prepared, strict=True):
                start = time.perf_counter()
                step.results.append(segmenter(frame))
                step.seconds.append(time.perf_counter() - start)
                step.blindness.append(segmenter.blindness)
        finally:
            self._idle.put(segmenters)
        return step

    def _unknown_if_frozen(self, step: Step) -> Step:
        if self._freeze_watch and (frozen := self._freeze_watch(step.prepared[0].rgb, step.stamp_ns / 1e9)):
            step.frozen = not step.blindness[0]
            step.results = [unknown_result(step.size) for _ in step.results]
            step.blindness = [blindness or frozen for blindness in step.blindness]
        return step

    def _finish(self, step: Step) -> Step:
        if self.labels and (label_path := self.labels.files.find(step.name)):
            step.label = self.labels.read(label_path, step.size)
            self._used_labels.add(label_path)
        if self._masks:
            self._write_mask(self._masks / f"{step.name}.png", step.results[0].mask)
        for model, result, seconds, blind in zip(self.models, step.results, step.seconds, step.blindness, strict=True):
            step.observations.append(model.observe(result, seconds, blind, step.label))
        if len(step.results) == 2:
            step.difference = step.results[0].mask != cv2.LUT(step.results[1].mask, self._as_first)
        return step

    def _count(self, step: Step) -> Step:
        for model, observation in zip(self.models, step.observations, strict=True):
            model.add(observation)
        self._frozen_frames += step.frozen
        self._viewpoints.add(step.viewpoint)
        if self.wires:
            step.wires = self.wires.follow(step.results[0], step.blindness[0], step.stamp_ns)
            step.ranging = self.wires.ranges.follow(step.wires, step.prepared[0].rgb, step.viewpoint, step.stamp_ns)
        if step.difference is not None:
            self.difference.append(100 * np.count_nonzero(step.difference) / step.difference.size)
        self._last_name = step.name
        return step

    def _write_mask(self, path: Path, mask: np.ndarray) -> None:
        if self.labels and path.resolve().is_relative_to(self.labels.files.folder.resolve()):
            raise PanosegError(f"{path} would lie among the labels; give --masks a folder of its own")
        with output_file(path) as partial:
            partial.write_bytes(encode_png(mask))

    def _check_labels_used(self, labels: Labels, frame_name: str) -> None:
        paths = labels.files.paths
        unused = [path for path in paths if path not in self._used_labels]
        if len(unused) == len(paths):
            raise PanosegError(
                f"no label in {labels.files.folder} is named after a frame: "
                f"found {paths[0].name}, expected names such as {frame_name}{paths[0].suffix}"
            )
        if (scorer := self.models[0].scorer) and not scorer.confusion.any():
            raise PanosegError(
                f"the labels in {labels.files.folder} mark nothing to score: read as {labels.form}, every pixel is "
                "ignored; label some, or set --label-form"
            )
        if unused:
            self.warn(f"{len(unused)} of {len(paths)} labels match no frame and were not scored, such as {unused[0]}")


def _scorer(segmenter: Segmenter, labels: Labels) -> Scorer:
    manifest = segmenter.bundle.manifest
    return manifest.head.scorer(labels.groups, manifest.classes)


def _renumbering(classes: Sequence[str], target: Sequence[str]) -> np.ndarray:
    table = np.full(256, UNLABELLED, np.uint8)
    table[: len(classes)] = [target.index(name) if name in target else UNLABELLED for name in classes]
    return table
