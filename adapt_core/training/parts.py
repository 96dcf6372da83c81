"""What a recipe's teacher and method are given, and what they must answer. adapt_core.recipes registers them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
from torch import Tensor

from adapt_core.data.frames import FrameSet
from adapt_core.data.marks import LabelledFrame
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model, starting_model
from adapt_core.training.loop import Schedule
from adapt_core.training.settings import CountByDevice, NumberByDevice, OptimiserSettings, Settings
from panoseg.bundle import Bundle
from panoseg.heads import Task
from panoseg.images.arrays import Size, size_of
from panoseg.images.squeeze import Squeeze

Teacher = Callable[[np.ndarray], Tensor]  # from a uint8 RGB frame to (1, K, h, w) class probabilities, of any size


@dataclass(frozen=True)
class StandIn:
    """A weaker teacher, given where the one that was asked for is out of reach. The gate's verdict says so."""

    teacher: Teacher
    why: str

    def __call__(self, rgb: np.ndarray) -> Tensor:
        return self.teacher(rgb)


@dataclass(frozen=True)
class TrainingInputs:
    parent: Bundle  # training starts from its weights
    original: Bundle  # the parent's ancestor that was never adapted, or the parent if that is lost
    frames: FrameSet  # stitched and levelled
    input_size: Size
    body: np.ndarray | None  # true where the frames show the robot itself
    vertical_range: tuple[float, float] | None  # the latitudes of a panorama's top and bottom, in degrees
    folder: Path  # for labels and checkpoints
    student_name: str | None = None
    backgrounds: Path | None = None
    source: Path | None = None
    schedule: Schedule = field(default_factory=Schedule)  # the whole run's, for a teacher that is slow to build
    labelled: Sequence[LabelledFrame] = ()  # from --labels, with the frames of earlier flights
    taught: "TeacherSettings | None" = None  # has learnt from them, and stands in for the recipe's teacher
    taught_minutes: float = 0  # that learning from them took
    classes: tuple[str, ...] = ()  # the student's, if labels name them
    regrouped: Path | None = None  # the parent's weights with those classes, if it has others

    @property
    def frame_size(self) -> Size:
        return size_of(self.frames[0])

    def parent_model(self) -> SegmentationModel:
        return load_model(self.regrouped or self.parent.path)

    def original_model(self) -> SegmentationModel:
        return load_model(self.original.path)

    def student(self) -> SegmentationModel | None:
        classes = self.classes or self.parent.manifest.classes
        return starting_model(self.student_name, classes) if self.student_name else None


class TeacherSettings(Settings):
    tasks: ClassVar[tuple[Task, ...]]

    @abstractmethod
    def build(self, model: SegmentationModel, inputs: TrainingInputs) -> Teacher:
        """`model` is the one that the method would learn from. A teacher need not use it."""

    @property
    def outside_model(self) -> str | None:
        """The name of a model that it teaches from, whose terms then bind the student."""
        return None

    def magnification(self, frame_size: Size, input_size: Size) -> float:
        """How many times more pixels across it sees than the model that flies."""
        return 1


class MethodSettings(Settings):
    tasks: ClassVar[tuple[Task, ...]]
    default_teacher: ClassVar[str | None] = None  # None if it makes its own labels, and takes no teacher
    uses_source: ClassVar[bool] = False  # whether it also learns from --source and --backgrounds

    # Where the schedule has no limit, a run ends at whichever of these comes first.
    usual_steps: CountByDevice = CountByDevice(cpu=1300, gpu=10_000)
    usual_minutes: NumberByDevice = NumberByDevice(cpu=8.5, gpu=60)
    optimiser: OptimiserSettings = OptimiserSettings()

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        return Schedule(self.usual_steps.here, self.usual_minutes.here, seed)

    def squeeze(self, inputs: TrainingInputs) -> Squeeze:
        """How the rows of the frames that it trains on are squeezed."""
        return ()

    @abstractmethod
    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        """Train, going on from what `inputs.folder` holds, and give the network to export."""
