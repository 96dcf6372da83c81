"""A Hugging Face segmentation model as the teacher. Its classes are matched with the student's by name."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from adapt_core.foundation.cache import cached, weights_identity
from adapt_core.foundation.segmenter import STRIDE, PretrainedSegmenter
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.panoramas.soft_labels import resized
from adapt_core.panoramas.teacher import MultiViewTeacher
from adapt_core.training.parts import Teacher, TrainingInputs
from adapt_core.training.progress import say
from panoseg.errors import PanosegError
from panoseg.images.arrays import size_of


class HuggingFaceTeacher(MultiViewTeacher):
    """Where it has no class of the student's to offer, the multi-view teacher's answer stands."""

    model: str = ""  # a name or a folder
    classes: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  # its classes that count as each of the student's
    width: PositiveFloat = 2048  # at which it sees a panorama

    @property
    def outside_model(self) -> str:
        return self.model

    def build(self, model: SegmentationModel, inputs: TrainingInputs) -> Teacher:
        if not self.model:
            raise PanosegError("the teacher hugging-face needs `model:`, a Hugging Face name or a folder")
        segmenter = PretrainedSegmenter(self.model)
        members = self.members(model.classes, segmenter.classes)
        if lacking := [name for name, row in zip(model.classes, members, strict=True) if not row.any()]:
            say(f"{self.model} has no {', '.join(lacking)}, so the source model answers for those; see teacher.classes")
        identity = f"segmenter 1 {weights_identity(segmenter.network)} {self.width} {members.tolist()}"

        def computed(rgb: np.ndarray) -> np.ndarray:
            width, height = (STRIDE * max(1, round(side * self.width / rgb.shape[1] / STRIDE)) for side in size_of(rgb))
            own = segmenter(resized(rgb, (width, height))).cpu()
            return torch.einsum("sk,bkhw->bshw", members.float(), own).half().numpy()

        def said(rgb: np.ndarray) -> Tensor:
            return torch.from_numpy(cached(identity, rgb, computed)).float()

        return partial(combined, super().build(model, inputs), said, members.any(1))

    def members(self, students: Sequence[str], own: Sequence[str]) -> Tensor:
        """(student's, its own) true where a class of its own counts as the student's."""
        names = [{part.strip() for part in (label.lower(), *re.split("[,;]", label.lower()))} for label in own]
        members = torch.tensor([[student.lower() in synonyms for synonyms in names] for student in students])
        for student, wanted in self.classes.items():
            if student not in students:
                raise PanosegError(f"teacher.classes names {student!r}; the model's classes are {', '.join(students)}")
            for name in wanted:
                found = torch.tensor([name.lower() in synonyms for synonyms in names])
                if not found.any():
                    raise PanosegError(f"teacher.classes names {name!r}; {self.model} has {', '.join(own)}")
                members[:, found] = False
                members[students.index(student), found] = True
        if not members.any():
            raise PanosegError(f"{self.model} shares no class name with the model; match them under teacher.classes")
        return members & (members.cumsum(0) == 1)  # a class with several names counts once


def combined(source: Teacher, outside: Teacher, is_shared: Tensor, rgb: np.ndarray) -> Tensor:
    probability = source(rgb)
    said, is_shared = resize(outside(rgb).to(probability), probability.shape[2:]), is_shared.to(probability.device)
    shared = probability[:, is_shared].sum(1, keepdim=True)
    unmatched = (1 - said.sum(1, keepdim=True)).clamp(min=0)
    return torch.where(is_shared[:, None, None], shared * said + unmatched * probability, probability)
