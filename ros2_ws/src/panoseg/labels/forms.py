"""What the values in a set of labels mean. It is decided once, from the whole set."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from panoseg.errors import PanosegError
from panoseg.labels.classes import Groups, read_classes, ungrouped
from panoseg.labels.images import LabelFiles, read_label
from panoseg.tasks import CITYSCAPES_CLASSES, UNLABELLED

CITYSCAPES_LABEL_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)


class Labels:
    """A folder of labels, read as positions in `groups`, with 255 for the pixels to ignore."""

    def __init__(
        self, folder: Path, model_classes: Sequence[str], classes_file: Path | None = None, form: str | None = None
    ) -> None:
        self.files = LabelFiles(folder)
        self.groups = read_classes(classes_file, model_classes) if classes_file else ungrouped(model_classes)
        with ThreadPoolExecutor(4) as pool:
            histograms = np.array(list(pool.map(_histogram, self.files.paths)))
        self.form = form or _detect_form(histograms, self.files, self.groups, bool(classes_file))
        meanings = _meanings(self.form, self.groups)
        for path, histogram in zip(self.files.paths, histograms, strict=True):
            if unknown := set(np.flatnonzero(histogram).tolist()) - set(meanings):
                raise PanosegError(
                    f"{path} holds the value {min(unknown)}, which means nothing as {self.form} for "
                    f"{len(self.groups)} classes; set --label-form or --classes, or use 255 for pixels to ignore"
                )
        self._table = np.array([meanings.get(value, UNLABELLED) for value in range(256)], np.uint8)

    def read(self, path: Path) -> np.ndarray:
        return cv2.LUT(read_label(path), self._table)


def _histogram(path: Path) -> np.ndarray:
    return cv2.calcHist([read_label(path)], [0], None, [256], [0, 256]).ravel()


def _meanings(form: str, groups: Groups) -> dict[int, int]:
    if form == "0-255":
        return {0: 0, 255: 1}
    if form == "ids":
        return {value: value for value in (*range(len(groups)), UNLABELLED)}
    ids = CITYSCAPES_LABEL_IDS if form == "cityscapes-label-ids" else range(len(CITYSCAPES_CLASSES))
    position = {member: index for index, members in enumerate(groups.values()) for member in members}
    named = {value: position.get(name, UNLABELLED) for value, name in zip(ids, CITYSCAPES_CLASSES, strict=True)}
    return {value: named.get(value, UNLABELLED) for value in (*range(max(ids) + 1), UNLABELLED)}


def _detect_form(histograms: np.ndarray, files: LabelFiles, groups: Groups, has_classes_file: bool) -> str:
    def ambiguous(one: str, other: str) -> PanosegError:
        return PanosegError(f"the labels in {files.folder} are ambiguous: they could be {one}, or {other}")

    pixels = histograms.sum(axis=0)
    values = set(np.flatnonzero(pixels).tolist())
    highest = max(values - {UNLABELLED}, default=0)
    if files.paths[0].stem.endswith("_labelIds"):
        return "cityscapes-label-ids"
    if files.paths[0].stem.endswith("_labelTrainIds") and not has_classes_file:
        return "cityscapes-train-ids"
    if len(groups) == 2 and not has_classes_file and UNLABELLED in values:
        if highest > 1 or histograms[:, [1, UNLABELLED]].all(axis=1).any():
            return "ids"
        if highest == 1 or pixels[UNLABELLED] > pixels[0] / 2:  # two sets mixed, or too much to be wire
            raise ambiguous("0 and 255 for the two classes (--label-form 0-255)", "255 to ignore (--label-form ids)")
        return "0-255"
    if has_classes_file or tuple(groups) != CITYSCAPES_CLASSES:
        return "ids"
    # 19 is both a traffic light and a common "void"; 7 is both road and a sign.
    if highest == len(groups) or (7 in values and values <= {0, *CITYSCAPES_LABEL_IDS[:6]}):
        raise ambiguous("--label-form cityscapes-label-ids", "--label-form cityscapes-train-ids with 255 to ignore")
    if highest > len(groups):
        return "cityscapes-label-ids"
    folder = files.folder.resolve()
    for nearby in (place / "classes.yaml" for place in (folder, *folder.parents[:2])):
        if nearby.is_file() and highest < len(read_classes(nearby, CITYSCAPES_CLASSES)):
            raise ambiguous(f"numbered as in --classes {nearby}", "--label-form cityscapes-train-ids")
    return "cityscapes-train-ids"
