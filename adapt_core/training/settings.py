"""The base of every group of hyperparameters, and the groups that all methods share."""

from collections.abc import Mapping
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from adapt_core.training.device import training_device

Share = Annotated[float, Field(ge=0, le=1)]
Part = Annotated[float, Field(gt=0, lt=1)]  # a share that leaves some for the rest
Pixels = Annotated[int, Field(ge=32)]
Value = TypeVar("Value")
SomeSettings = TypeVar("SomeSettings", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("true and false do not fit here")
        return value

    def changed(self: SomeSettings, changes: Mapping[str, Any]) -> SomeSettings:
        """A validated copy. Within a group, what `changes` does not name stays as it is."""
        return self.model_validate(_merged(self.model_dump(), changes))


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for key, change in changes.items():
        is_group = isinstance(values.get(key), Mapping) and isinstance(change, Mapping | None)
        merged[key] = _merged(values[key], change or {}) if is_group else change
    return merged


class ByDevice(Settings, Generic[Value]):
    """One value for a CPU and one for a GPU. A plain value is for both."""

    cpu: Value
    gpu: Value

    @model_validator(mode="before")
    @classmethod
    def _plain_value(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | ByDevice) else {"cpu": value, "gpu": value}

    @property
    def here(self) -> Value:
        return self.gpu if training_device().type == "cuda" else self.cpu


CountByDevice = ByDevice[PositiveInt]
PixelsByDevice = ByDevice[Pixels]
NumberByDevice = ByDevice[PositiveFloat]


class OptimiserSettings(Settings):
    """The learning rate rises over `warmup_share` of a stage, and falls polynomially to zero."""

    warmup_share: Part = 0.03
    decay_power: float = Field(default=0.9, ge=0)
    gradient_norm_limit: PositiveFloat = 5.0


class LabellingSettings(Settings):
    """How much of a log the teacher labels."""

    time_share: Part = 0.25  # of a timed schedule, at most
    steps_per_frame: PositiveInt = 8
    fewest_frames: PositiveInt = 4
    most_frames: PositiveInt = 1000
    most_gigabytes: PositiveFloat = 10  # of labelled frames on disk; the fewest frames are kept whatever their size
