"""A recipe: a teacher, a method and a schedule."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from adapt_core.training.loop import Schedule
from adapt_core.training.parts import MethodSettings, TeacherSettings, TrainingInputs
from adapt_core.training.settings import Settings
from panoseg.files.yaml_files import write_yaml

FORMAT_VERSION = 1
RECIPE_FILE = "recipe.yaml"


class ScheduleSettings(Settings):
    """With neither limit, a run is as long as is usual for its method and device."""

    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: int = Field(default=0, ge=0, lt=2**40)


@dataclass(frozen=True)
class Recipe:
    teacher_name: str | None
    teacher: TeacherSettings | None
    method_name: str
    method: MethodSettings
    schedule: ScheduleSettings

    def schedule_for(self, inputs: TrainingInputs) -> Schedule:
        if self.schedule.steps or self.schedule.minutes:
            return Schedule(self.schedule.steps, self.schedule.minutes, self.schedule.seed)
        return self.method.usual_schedule(inputs, inputs.taught or self.teacher, self.schedule.seed)

    def as_json(self) -> dict[str, Any]:
        """Every value, so that the recipe stays the same when a default changes."""
        return {
            "format_version": FORMAT_VERSION,
            "teacher": self.teacher and {"name": self.teacher_name, **self.teacher.model_dump(mode="json")},
            "method": {"name": self.method_name, **self.method.model_dump(mode="json")},
            "schedule": self.schedule.model_dump(mode="json"),
        }

    def save(self, path: Path) -> None:
        write_yaml(path, self.as_json())
