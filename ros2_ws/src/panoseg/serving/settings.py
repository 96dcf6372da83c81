"""The node's parameters. launch/perception.yaml documents each of them."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home, robot_name
from panoseg.ground.settings import GroundSettings
from panoseg.heads import DEFAULT_CAMERAS, TASKS, Task
from panoseg.poses.sources import Sources
from panoseg.ranging.settings import ScanSettings

_TOPIC = "/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*/?"


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SwapSettings(_Group):
    hold_topic: str = ""
    build_timeout_s: float = Field(default=1800.0, gt=0)
    retry_after_s: float = Field(default=30.0, gt=0)
    latency_budget_ms: float = Field(default=0.0, ge=0)
    shadow_frames: int = Field(default=5, ge=0)
    probation_frames: int = Field(default=150, ge=0)


class LogSettings(_Group):
    enabled: bool = True
    budget_gb: float = Field(default=10.0, gt=0)
    floor_gb: float = Field(default=0.0, ge=0)


class PoseSettings(_Group):
    source: str = Field(default=Sources.pose, pattern=f"^{_TOPIC}$")
    robot_frame: str = Field(default=Sources.robot_frame, min_length=1)
    fixed_frame: str = ""
    optical_frame: str = ""


class Settings(_Group):
    cameras: tuple[str, ...] = DEFAULT_CAMERAS
    camera_name: str = Field(default="", exclude=True)  # no parameter: it comes from the node's namespace
    task: Task = TASKS[0]
    topic: str = ""
    robot: str = Field(default="", pattern=r"^([A-Za-z0-9][A-Za-z0-9._-]{0,63})?$", coerce_numbers_to_str=True)
    autostart: bool = True
    home: str = ""
    camera: str = ""
    transport: Literal["both", "raw", "compressed"] = "both"
    compressed_topic: str = ""
    camera_info_topic: str = Field(default="", pattern=f"^({_TOPIC})?$")
    image_kind: Literal["auto", "raw", "rectified"] = "auto"
    stale_after_s: float = Field(default=1.5, gt=0)
    backend: Literal["auto", "tensorrt", "openvino", "onnxruntime"] = "auto"
    decoder: Literal["auto", "hardware", "software"] = "auto"
    threads: int = Field(default=0, ge=0)
    pose: PoseSettings = PoseSettings()
    ground: GroundSettings = GroundSettings()
    wires: ScanSettings = ScanSettings()
    swap: SwapSettings = SwapSettings()
    log: LogSettings = LogSettings()

    @model_validator(mode="before")
    @classmethod
    def _name_default_camera(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"camera_name": values.get("task", TASKS[0]), **values}

    @field_validator("compressed_topic")
    @classmethod
    def _is_read(cls, topic: str, info: ValidationInfo) -> str:
        if topic and info.data.get("transport") == "raw":
            raise ValueError("it is never read while transport is raw")
        return topic

    @property
    def robot_name(self) -> str:
        return self.robot or robot_name()

    @property
    def pose_sources(self) -> Sources:
        frames = self.pose.model_dump(exclude={"source"})
        return Sources(self.pose.source, self.camera_info_topic, self.image_kind, **frames)

    @property
    def home_folder(self) -> Path:
        return Path(self.home).expanduser() if self.home else panoseg_home()

    def flat(self) -> dict[str, Any]:
        """By ROS parameter name, such as `swap.hold_topic`."""
        return dict(_flattened(self.model_dump(mode="json")))

    @classmethod
    def from_flat(cls, values: dict[str, Any]) -> "Settings":
        nested: dict[str, Any] = {}
        for name, value in values.items():
            *groups, key = name.split(".")
            reduce(lambda outer, group: outer.setdefault(group, {}), groups, nested)[key] = value
        try:
            return cls.model_validate(nested)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                raise PanosegError(f"the parameter {name} is missing") from error
            if name == "ground":
                raise PanosegError(f"ground: {fault['msg'].removeprefix('Value error, ')}") from error
            cause = "use up to 64 letters, digits and ._- as in a host name" if name == "robot" else fault["msg"]
            if name in ("pose.source", "camera_info_topic"):
                cause = "give a topic's name, as `ros2 topic list` shows it" + ", or auto, tf or none" * ("." in name)
            raise PanosegError(f"the parameter {name} is {fault['input']!r}: {cause}") from error


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        yield from _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
