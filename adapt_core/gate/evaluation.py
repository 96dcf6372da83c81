"""What a verdict rests on, for each head: the scenes, the masks of the baselines (the earlier models), the checks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from adapt_core.data.frames import FrameSet
from adapt_core.data.people import PEOPLE
from adapt_core.gate.evidence import BaselineMasks, Scene, WireScene, baseline_wire_masks, wire_scene
from adapt_core.gate.holdout import MOST_HELD_OUT
from adapt_core.gate.panorama_vetoes import against_earlier_model, against_teacher, on_shared_classes
from adapt_core.gate.refuted import Refuted, around_wires, faint_scenes, without_refuted
from adapt_core.gate.sufficiency import (
    missing_panorama_evidence,
    missing_teacher_evidence,
    missing_wire_evidence,
    too_little_stable,
)
from adapt_core.gate.taught import (
    confirmed_masks,
    panorama_scene,
    people_among,
    teachers_masks,
    translation,
    with_overlooked_people,
)
from adapt_core.gate.usable import UsableFrames
from adapt_core.gate.vetoes import FEWEST_WIRES, Case, Measurement, wire_measurements
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.training.parts import Teacher
from panoseg.bundle import Bundle, Manifest
from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.frames.frame import evenly_spaced
from panoseg.heads import Task
from panoseg.images.class_ids import UNLABELLED
from panoseg.scoring.wire_widths import WIDTH_NAMES
from panoseg.segmenter import Segmenter

MOST_SCENES = 20
TEACHER = "teacher"  # its name as a baseline
RENDERED_SCENES, RENDERED_SIZE = 8, (384, 256)
WANTED_WIRE_SCENES, MOST_SEARCHED = 6, 200


class Evaluation(ABC):
    logged: Sequence[Scene]
    rendered: Sequence[Scene] = ()
    faint: Sequence[Scene] = ()
    baselines: dict[str, list[BaselineMasks]]  # of each earlier model, on the logged, rendered and faint scenes in turn
    subjects: Sequence[str]  # all that can be checked for being kept
    remarks: Sequence[str] = ()  # that go with any verdict
    needs_teacher = False  # one that has a teacher can do without an earlier model

    def __init__(
        self,
        new: Manifest,
        bundles: Mapping[str, Bundle],
        teacher: Teacher | None,
        held_out: Sequence[np.ndarray],
        seen: Sequence[np.ndarray],
        camera: Camera,
        cache: Path,
        refuted: Refuted | None = None,
    ) -> None:
        self.usable, self._camera, self._seen = UsableFrames(), camera, seen
        self._manifest, self._teacher, self._refuted = new, teacher, refuted
        self._geometry = camera.geometry(self._manifest.head)
        kept_back = evenly_spaced(len(held_out), MOST_HELD_OUT)
        self._taken = self._chosen(seen, MOST_SCENES - len(kept_back))
        parts = (held_out, kept_back, True), (seen, self._taken, False)
        frames = ((part[index], is_held_out) for part, indices, is_held_out in parts for index in indices)
        self._gather(bundles, ((rgb, flag) for rgb, flag in frames if self.usable.admits(rgb, camera)), cache)

    def _chosen(self, seen: Sequence[np.ndarray], count: int) -> Sequence[int]:
        return evenly_spaced(len(seen), count)

    def fallback(self) -> dict[str, list[BaselineMasks]]:
        """The baseline for when no earlier model gives enough evidence."""
        return {}

    @abstractmethod
    def _gather(self, bundles: Mapping[str, Bundle], frames: Iterator[tuple[np.ndarray, bool]], cache: Path) -> None:
        """Make the scenes from these frames, each with whether it was held out, and run the earlier models."""

    @abstractmethod
    def measurements(self, against: str, cases: Sequence[Case]) -> Iterator[Measurement]: ...

    @abstractmethod
    def missing_evidence(
        self, against: str, cases: Sequence[Case], measurements: Sequence[Measurement]
    ) -> Iterator[str]: ...


class PanoramaEvaluation(Evaluation):
    needs_teacher = True

    def _chosen(self, seen: Sequence[np.ndarray], count: int) -> Sequence[int]:
        """Those that training has had labelled first, as any other costs the teacher's time."""
        if isinstance(seen, FrameSet):
            return sorted(map(seen.paths.index, seen.by_variety().paths[:count]))
        return super()._chosen(seen, count)

    def _gather(self, bundles: Mapping[str, Bundle], frames: Iterator[tuple[np.ndarray, bool]], cache: Path) -> None:
        if not (teacher := self._teacher):
            raise PanosegError("the gate needs a teacher to judge a panorama model")
        classes = self._manifest.classes
        self.subjects = list(dict.fromkeys("people" if name.lower() in PEOPLE else name for name in classes))
        self._classes = {name: bundle.manifest.classes for name, bundle in bundles.items()}
        size = max([self._manifest.input_size, *(bundle.manifest.input_size for bundle in bundles.values())])
        scenes = [panorama_scene(rgb, size, self._geometry, teacher, len(classes), flag) for rgb, flag in frames]
        self.logged, self._taught, self.baselines = scenes, teachers_masks(scenes), {}
        for name, bundle in bundles.items():
            if self._shared(name):
                masks = confirmed_masks(bundle, scenes, classes, cache)
                # An adapted model finds its own mistakes again at any size. The next round may correct them.
                if not _descends(bundle, bundles):
                    masks = with_overlooked_people(masks, bundle, scenes, classes, cache)
                self.baselines[name] = masks
        if not people_among(classes) and any(map(people_among, self._classes.values())):
            self.remarks = ["the earlier model has a class for people, and this one has none"]

    def _shared(self, name: str) -> set[int]:
        return set(translation(self._classes[name], self._manifest.classes).tolist()) - {UNLABELLED}

    def fallback(self) -> dict[str, list[BaselineMasks]]:
        return {TEACHER: self._taught}

    def measurements(self, against: str, cases: Sequence[Case]) -> Iterator[Measurement]:
        classes = self._manifest.classes
        if against == TEACHER:
            return against_teacher(cases, classes)
        # A model that knows nothing of the site is very steady, and no standard for anything but what it has right.
        if set(self._classes[against]) == set(classes) and not too_little_stable(cases):
            return against_earlier_model(cases, classes)
        return on_shared_classes(cases, classes, self._shared(against))

    def missing_evidence(
        self, against: str, cases: Sequence[Case], measurements: Sequence[Measurement]
    ) -> Iterator[str]:
        return (missing_teacher_evidence if against == TEACHER else missing_panorama_evidence)(cases, measurements)


class WireEvaluation(Evaluation):
    subjects = tuple(f"wires {width} wide" for width in WIDTH_NAMES)

    def _gather(self, bundles: Mapping[str, Bundle], frames: Iterator[tuple[np.ndarray, bool]], cache: Path) -> None:
        logged = [self._scene(rgb, flag) for rgb, flag in frames]
        rendered = list(_rendered_scenes(Camera().geometry(self._manifest.head), wires_only=bool(self._refuted)))
        faint = list(faint_scenes([scene for scene in logged if scene.held_out])) if self._refuted else []
        self.baselines = {}
        for name, bundle in bundles.items():
            with Segmenter(bundle, cache=cache) as segmenter:
                found = [baseline_wire_masks(segmenter, scene) for scene in logged]
                if name == "running":
                    self._add_wire_scenes(segmenter, logged, found)
                self.baselines[name] = found + [baseline_wire_masks(segmenter, scene) for scene in (*rendered, *faint)]
        self.logged, self.rendered, self.faint = logged, rendered, faint

    def _scene(self, rgb: np.ndarray, held_out: bool) -> WireScene:
        scene = wire_scene(rgb, self._geometry, held_out)
        return without_refuted(scene, self._refuted) if self._refuted else scene

    def _add_wire_scenes(self, segmenter: Segmenter, scenes: list[WireScene], found: list[BaselineMasks]) -> None:
        """A long flight may pass wires only now and then, and frames that are evenly spread then miss them."""

        def shows_wires(scene: Scene, labels: np.ndarray) -> bool:
            return bool(scene.weights[labels == 1].sum() >= FEWEST_WIRES)

        count = sum(shows_wires(scene, masks.stable) for scene, masks in zip(scenes, found, strict=True))
        for index in sorted(set(evenly_spaced(len(self._seen), MOST_SEARCHED)) - set(self._taken)):
            if count >= WANTED_WIRE_SCENES:
                return
            if not self.usable.admits(rgb := self._seen[index], self._camera):
                continue
            scene = wire_scene(rgb, self._geometry, held_out=False)
            if shows_wires(scene, scene.mask(segmenter, scene.frame)):
                scene = self._scene(rgb, held_out=False)
                masks = baseline_wire_masks(segmenter, scene)
                if shows_wires(scene, masks.stable):
                    scenes.append(scene)
                    found.append(masks)
                    count += 1

    def measurements(self, against: str, cases: Sequence[Case]) -> Iterator[Measurement]:
        return wire_measurements(cases)

    def missing_evidence(
        self, against: str, cases: Sequence[Case], measurements: Sequence[Measurement]
    ) -> Iterator[str]:
        return missing_wire_evidence(cases, measurements)


EVALUATIONS: dict[Task, type[Evaluation]] = {"panorama": PanoramaEvaluation, "powerline": WireEvaluation}


def _descends(bundle: Bundle, bundles: Mapping[str, Bundle]) -> bool:
    """Whether its original, or what stands in for that, is among the others."""
    own = bundle.manifest
    roots = (
        other.manifest.root_id if name == "original" else other.manifest.id
        for name, other in bundles.items()
        if other is not bundle
    )
    return own.id != own.root_id and own.root_id in roots


def _rendered_scenes(upright: Geometry, wires_only: bool) -> Iterator[WireScene]:
    """A log may show few kinds of wire, and a model that forgot the others would then look perfect."""
    rng = np.random.default_rng(0)
    for _ in range(RENDERED_SCENES):
        rgb, label = RenderedWires().sample(rng, RENDERED_SIZE)
        scene = wire_scene(rgb, upright, held_out=False, is_logged=False)
        yield around_wires(scene, label) if wires_only else scene
