"""Label PNGs: finding the one for a frame, and reading its values."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from panoseg.errors import PanosegError
from panoseg.frames.folders import natural_order
from panoseg.frames.frame import FrameError
from panoseg.frames.stills import opened_image
from panoseg.tasks import UNLABELLED

ROLE = re.compile(r"(_?_(leftImg8bit|gtFine|gtCoarse|label(Train)?Ids|labels?|mask|gt)|\.(jpe?g|png))+$", re.I)
NOT_CLASS_IDS = re.compile(r"_(color|instance(Train)?Ids)$", re.I)
MAX_GREY_ID = 99


class LabelFiles:
    """The PNGs under a folder. A label has its frame's name, give or take an ending such as `_mask`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise PanosegError(f"{folder} is not a folder; give --labels the folder of label PNGs")
        found = (path.relative_to(folder) for path in folder.rglob("*.[pP][nN][gG]") if path.is_file())
        paths = [path for path in found if not any(part.startswith(".") for part in path.parts)]
        paths = [path for path in paths if not NOT_CLASS_IDS.search(path.stem)]
        # Cityscapes keeps each label in both numberings.
        if any(path.stem.endswith("_labelTrainIds") for path in paths):
            paths = [path for path in paths if not path.stem.endswith("_labelIds")]
        if not paths:
            raise PanosegError(f"{folder} holds no PNG; save labels as PNG, since JPEG changes their values")
        self.folder = folder
        self.paths = [folder / path for path in sorted(paths, key=natural_order)]
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_key[_key(path.stem)].append(path)

    def find(self, frame_name: str) -> Path | None:
        alike = self._by_key.get(_key(frame_name), [])
        exact = [path for path in alike if path.with_suffix("") == self.folder / frame_name]
        if len(alike) > 1 and len(exact) != 1:
            raise PanosegError(f"both {alike[0]} and {alike[1]} could label frame {frame_name}; remove one")
        return next(iter(exact or alike), None)


def read_label(path: Path) -> np.ndarray:
    """The uint8 values of a grey or palette PNG."""
    try:
        with opened_image(path.read_bytes()) as image:
            values = _palette_values(image) if image.mode == "P" else np.asarray(image)
    except FrameError as error:
        raise PanosegError(f"{path}: {error}") from error
    if values.ndim == 3:
        if values.shape[2] >= 3 and (values[..., 1:3] != values[..., :1]).any():
            raise PanosegError(f"{path} holds colours, not class ids; save labels as grey or palette PNG")
        values = values[..., 0]
    if values.itemsize > 1 and ((values > UNLABELLED) & (values != 65535)).any():
        raise PanosegError(f"{path} holds values over {UNLABELLED}; save class ids, not instance ids")
    return np.ascontiguousarray(values != 0 if values.dtype == bool else values, np.uint8)


def _palette_values(image: Image.Image) -> np.ndarray:
    """The indices, unless an optimiser has moved the ids into a palette of greys."""
    indices = np.asarray(image)
    palette = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
    used = np.flatnonzero(image.histogram())
    if (palette == palette[:, :1]).all() and used.max() < len(palette):
        greys = palette[used, 0]
        if len(set(greys)) == len(used) and ((greys <= MAX_GREY_ID) | (greys == UNLABELLED)).all():
            return palette[:, 0][indices]
    return indices


def _key(name: str) -> str:
    return ROLE.sub("", name.rpartition("/")[2]).lower()
