"""The body mask, from labels of the robot."""

from collections.abc import Sequence

import cv2
import numpy as np

from adapt_core.clicks.teacher import ClickTeacher
from adapt_core.training.progress import say
from panoseg.images.arrays import Size

LEAST_SHARE_OF_FRAMES = 0.5
CLICK_REACH = 0.01  # of the width: a part that comes this near to a click was meant by it
MOST_AREA = 0.5


def labelled_body(teacher: ClickTeacher, frames: Sequence[np.ndarray], size: Size) -> np.ndarray:
    """A bool mask of `size`: the robot's polygons, and the clicked parts that keep their place in `frames`."""
    annotations = teacher.annotations
    robot, body = annotations.classes.robot, np.zeros(size[::-1], bool)
    for frame, examples in zip(annotations.frames, annotations.examples, strict=True):
        if robot in examples.labels[examples.clicks :]:
            body |= annotations.regions(frame, size) == robot
    clicks = np.concatenate(
        [one.places[: one.clicks][one.labels[: one.clicks] == robot] for one in annotations.examples]
    )
    if not len(clicks):
        return body
    sightings = [teacher.robot(rgb, size)[0, 0].cpu().numpy() > 0.5 for rgb in frames]
    ignored, reach = 0, max(1, round(CLICK_REACH * size[0]))
    steady = (np.mean(sightings, axis=0) >= LEAST_SHARE_OF_FRAMES).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    parts = _parts_of_ring(cv2.morphologyEx(steady, cv2.MORPH_CLOSE, disc) > 0)
    for x, y in (clicks * size).astype(int):
        near = parts[max(0, y - reach) : y + reach + 1].take(range(x - reach, x + reach + 1), axis=1, mode="wrap")
        clicked = np.isin(parts, near[near > 0])
        if 0 < clicked.mean() <= MOST_AREA:
            body |= clicked
        else:
            ignored += 1
    if ignored:
        say(
            f"Warning: {ignored} of {len(clicks)} clicks on the robot mark no part that keeps its place, so they are "
            "not in the body mask, though training leaves out what looks like them. A `robot` polygon always is"
        )
    return body


def _parts_of_ring(mask: np.ndarray) -> np.ndarray:
    """Numbers the connected parts from 1. Those that meet at the seam are one."""
    _, parts = cv2.connectedComponents(mask.astype(np.uint8))
    for row in np.flatnonzero(mask[:, 0] & mask[:, -1]):
        if (left := parts[row, 0]) != (right := parts[row, -1]):
            parts[parts == right] = left
    return parts
