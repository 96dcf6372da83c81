"""The default panorama recipe."""

import copy
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adapt_core.data.frames import FrameSet
from adapt_core.data.labelled_log import LabelledLog
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.selftrain.crops import PanoramaCrops
from adapt_core.selftrain.teacher import label_frame
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.method import Batch, Method
from panoseg.engines.base import Size


class Distillation(Method):
    def __init__(self, model: SegmentationModel, log: LabelledLog, k) -> None:
        super().__init__()
        self.model, self.k, self.batch_size = model, k, k.batch
        self.sampler = crops = PanoramaCrops(log, k)
        area = torch.tensor(crops.area, dtype=torch.float32)
        weights = (area + 0.002) ** -k.balance
        self.register_buffer("class_weights", weights / (weights * area).sum() * area.sum())
        self.average = copy.deepcopy(model).requires_grad_(False)
        self.steps = 0

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.model.parameters()), "lr": self.k.lr, "weight_decay": self.k.wd}]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        self.model.train(self.share_done < self.k.freeze)
        target = shares = batch["shares"].float() / 255
        logits = self.model(channels_first(batch["image"])).logits.float()
        log_p = resize(logits, shares.shape[1:3]).permute(0, 2, 3, 1).log_softmax(3)
        return {"cross_entropy": -((target * log_p).mean((0, 1, 2)) * self.class_weights).sum()}

    @torch.no_grad()
    def after_step(self) -> None:
        self.steps += 1
        pick = lambda m: [t for t in (*m.parameters(), *m.buffers()) if t.is_floating_point()]
        if self.steps % 5 == 0:
            torch._foreach_lerp_(pick(self.average), pick(self.model), min(1, 5 * 8 / self.steps))


K = dict(
    ch=256,
    area=256 * 384,
    batch=4,
    rare=0.5,
    paste=0.5,
    mix=0,
    colour=0.7,
    zoom=(0.8, 1.4),
    aspect=0.08,
    balance=0.5,
    lr=6e-4,
    wd=0.01,
    freeze=2,
    photo=0,
)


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
    return train(Distillation(model, log, SimpleNamespace(**K)), rest, folder / "distillation")
