"""The default panorama recipe: the source model, given more pixels, teaches the model that flies."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from adapt_core.data.frames import FrameSet
from adapt_core.data.labelled_log import LabelledLog
from adapt_core.models.base import SegmentationModel
from adapt_core.selftrain.method import Bold, Careful, probes
from adapt_core.selftrain.teacher import label_frame
from adapt_core.training.inference import as_teacher
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.pixelwise import labels_of
from adapt_core.training.statistics import averaged
from panoseg.engines.base import Size, size_of
from panoseg.scaling import network_size

BOLD_TIME = 0.55  # of the schedule
BOLD_WEIGHT = 0.6  # in the average, at full headroom
LEAST_BOLD_HEADROOM = 0.25  # below it, that weight is not worth the time
NOVICE_AGREEMENT = 0.5


def headroom_of(frame_width: int, input_width: int) -> float:
    """From 0 to 1: how much the teacher sees that the input loses. With little to gain, bold training only forgets."""
    return float(np.clip((frame_width / input_width - 1) / 2, 0, 1))


@torch.no_grad()
def knows_the_task(model: SegmentationModel, log: LabelledLog) -> bool:
    images, shares = probes(log)
    said = labels_of(as_teacher(model)(images).logits, shares.shape[1:3])
    return bool(shares.gather(3, said[..., None]).sum() >= NOVICE_AGREEMENT * shares.sum())


def distil(
    teacher: SegmentationModel,
    model: SegmentationModel,
    frames: FrameSet,
    input_size: Size,
    ignore: np.ndarray | None,
    schedule: Schedule,
    folder: Path,
) -> SegmentationModel:
    labeller = partial(label_frame, as_teacher(teacher), input_size, ignore)
    log, rest = label_in_time(frames, labeller, schedule, folder / "labels")
    if not knows_the_task(model, log):
        return train(Bold(model, log, novice=True), rest, folder / "student", "student")
    frame_size = size_of(frames[0])
    headroom = headroom_of(frame_size[0], network_size(frame_size, input_size)[0])
    if headroom < LEAST_BOLD_HEADROOM:
        return train(Careful(model, log, headroom), rest, folder / "careful", "careful run")
    careful = train(Careful(model, log, headroom), rest.part(1 - BOLD_TIME), folder / "careful", "careful run")
    bold = train(Bold(model, log), rest.part(BOLD_TIME, seed_offset=1), folder / "bold", "bold run")
    return averaged(careful, bold, BOLD_WEIGHT * headroom, probes(log)[0])
