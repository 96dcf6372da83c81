"""The two tasks and their default classes."""

from typing import Literal, get_args

Task = Literal["panorama", "powerline"]
TASKS: tuple[Task, ...] = get_args(Task)

UNLABELLED = 255
WIRE_CLASSES = ("background", "wire")
CITYSCAPES_CLASSES = (
    *("road", "sidewalk", "building", "wall", "fence", "pole", "traffic light", "traffic sign", "vegetation"),
    *("terrain", "sky", "person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle"),
)
