"""Training a new wire network: a warm-up on the source domain, and rounds of self-training on a log."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from adapt_core.data.augment import rescale
from adapt_core.data.crops import CropSource, Mixture
from adapt_core.data.frames import FrameSet
from adapt_core.data.labelled import labelled_wires
from adapt_core.models.base import SegmentationModel
from adapt_core.models.segformer import SegFormer
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.parts import MethodSettings
from adapt_core.training.settings import (
    CountByDevice,
    LabellingSettings,
    NumberByDevice,
    OptimiserSettings,
    Part,
    Pixels,
    Settings,
    Share,
)
from adapt_core.training.time_left import run_clock
from adapt_core.wires.logged import LoggedWires, LoggedWireSettings
from adapt_core.wires.method import WireTraining, WireTrainingSettings
from adapt_core.wires.pseudo_labels import PseudoLabelSettings, label_frame
from adapt_core.wires.teacher import PyramidTeacher
from panoseg.recordings.sources import read_frames


class SourceSettings(Settings):
    labelled_share: Share = 0.5  # of the source's pictures, given --source; the others are rendered
    most_backgrounds: PositiveInt = 128
    background_width: Pixels = 1600


class WarmUpSettings(WireTrainingSettings):
    rate: PositiveFloat = 1e-3
    transformer_rate: PositiveFloat = 5e-4
    optimiser: OptimiserSettings = OptimiserSettings()


class WireMethodSettings(MethodSettings):
    tasks = ("powerline",)
    uses_source = True

    usual_steps: CountByDevice = CountByDevice(cpu=2400, gpu=10_000)
    usual_minutes: NumberByDevice = NumberByDevice(cpu=17, gpu=60)
    source: SourceSettings = SourceSettings()


class WireSelfTraining(Settings):
    rounds: PositiveInt = 3
    rate: NumberByDevice = NumberByDevice(cpu=2e-4, gpu=4e-4)  # small CPU batches give noisy gradients
    student_rate: PositiveFloat = 1e-3
    logged_share: Share = 0.65  # of the crops; the others are the source's
    # Masks come out wider than their labels. Only the last round narrows the labels, so that this does not add up.
    last_outline: Part = 0.7
    labelling: LabellingSettings = LabellingSettings()
    pseudo_labels: PseudoLabelSettings = PseudoLabelSettings()
    logged_crops: LoggedWireSettings = LoggedWireSettings()
    training: WireTrainingSettings = WireTrainingSettings()
    optimiser: OptimiserSettings = OptimiserSettings()


USUAL, USUAL_WARM_UP, USUAL_SOURCE = WireSelfTraining(), WarmUpSettings(), SourceSettings()
TEACHER = PyramidTeacher(views=((1.0, 0), (0.7, 4), (1.4, 4)))  # a halved view is never sure of a thin wire


def source_domain(
    backgrounds: Path | None, labelled: Path | None = None, settings: SourceSettings = USUAL_SOURCE
) -> CropSource:
    rendered = RenderedWires(background_photos(backgrounds, settings) if backgrounds else [])
    return Mixture(labelled_wires(labelled), rendered, settings.labelled_share) if labelled else rendered


def background_photos(folder: Path, settings: SourceSettings = USUAL_SOURCE) -> list[np.ndarray]:
    frames = islice(read_frames(folder), settings.most_backgrounds)
    return [at_most_wide(frame.rgb, settings.background_width) for frame in frames]


def at_most_wide(photo: np.ndarray, width: int) -> np.ndarray:
    zoom = min(1, width / photo.shape[1])
    return rescale(photo, (round(photo.shape[1] * zoom), round(photo.shape[0] * zoom)))


def warm_up(
    model: SegmentationModel,
    source: CropSource,
    schedule: Schedule,
    folder: Path,
    settings: WarmUpSettings = USUAL_WARM_UP,
) -> SegmentationModel:
    rate = settings.transformer_rate if isinstance(model, SegFormer) else settings.rate
    method = WireTraining(model, source, rate, settings).optimised_with(settings.optimiser)
    return train(method, schedule, folder / "warm-up", "warm-up")


def self_train(
    parent: SegmentationModel,
    model: SegmentationModel,
    source: CropSource,
    frames: FrameSet | None,
    ignore: np.ndarray | None,
    schedule: Schedule,
    folder: Path,
    settings: WireSelfTraining = USUAL,
) -> SegmentationModel:
    """If `model` is `parent`, it labels the log anew for each round. For a student, `parent` labels it once.

    With no `frames`, the same rounds run on the source domain alone: the control for what the log adds.
    """
    rounds, rate = (settings.rounds, settings.rate.here) if parent is model else (1, settings.student_rate)
    for number in range(1, rounds + 1):
        part, pictures = schedule.part(1 / rounds, seed_offset=number), source
        if frames is not None:
            run_clock().labellings_to_come = rounds - number
            rules = settings.pseudo_labels.changed({"outline": settings.last_outline} if number == rounds else {})
            labeller = partial(label_frame, TEACHER.build(parent), rules, ignore)
            log, part = label_in_time(frames, labeller, part, folder / f"labels-{number}", settings.labelling)
            pictures = Mixture(LoggedWires(log, settings.logged_crops), source, settings.logged_share)
        method = WireTraining(model, pictures, rate, settings.training).optimised_with(settings.optimiser)
        model = train(method, part, folder / f"round-{number}", f"round {number} of {rounds}")
    return model
