"""Finding the label files in a folder, and the one that belongs to a frame."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from panoseg.errors import PanosegError
from panoseg.frames.folders import natural_order

ROLE = re.compile(r"(_?_(leftImg8bit|gtFine|gtCoarse|label(Train)?Ids|labels?|mask|gt)|\.(jpe?g|png))+$", re.I)
LABEL_ENDING = re.compile(r"_(label(Train)?Ids|labels?|mask|gt)$", re.I)
NOT_CLASS_LABELS = re.compile(r"_((color|instance(Train)?Ids)\.png|gt(Fine|Coarse)_polygons\.json)$", re.I)
LABEL_FOLDERS = ("labels", "masks", "annotations", "segmentationclass", "segmentationclasspng")
IMAGE_FOLDERS = ("images", "jpegimages", "leftimg8bit")
NOT_LABEL_FOLDERS = re.compile(r"[.@].*|__MACOSX|ImageSets|Segmentation(Object.*|ClassVisualization)", re.I)


class LabelFiles:
    """Labels by name. A label has its frame's name, give or take an ending such as `_mask`."""

    def __init__(self, folder: Path, names: Mapping[Path, str]) -> None:
        self.folder, self._names = folder, names
        self.paths = sorted(names, key=natural_order)
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_key[frame_key(names[path])].append(path)

    def find(self, frame_name: str) -> Path | None:
        alike = self._by_key.get(frame_key(frame_name), [])
        exact = [path for path in alike if self._names[path] == frame_name]
        deeper = [path for path in alike if self._names[path].endswith(f"/{frame_name}")]
        fitting = exact or deeper or alike
        if len(fitting) > 1:
            raise PanosegError(f"both {fitting[0]} and {fitting[1]} could label frame {frame_name}; remove one")
        return next(iter(fitting), None)


def frame_key(name: str) -> str:
    return ROLE.sub("", name.rpartition("/")[2]).lower()


def name_in(folder: Path, path: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def files_under(folder: Path, suffix: str) -> list[Path]:
    return sorted(
        (path for path in _walk(folder) if path.suffix.lower() == suffix and not NOT_CLASS_LABELS.search(path.name)),
        key=natural_order,
    )


def label_pngs(folder: Path, beside_drawings: bool) -> list[Path]:
    """The PNGs that are labels, and not the frames that lie among them. Beside drawings, a label must say it is one."""
    paths = files_under(folder, ".png")
    # Cityscapes keeps each label in both numberings.
    if any(path.stem.endswith("_labelTrainIds") for path in paths):
        paths = [path for path in paths if not path.stem.endswith("_labelIds")]
    marked = {path for path in paths if LABEL_ENDING.search(path.stem)}
    marked_names = {(path.parent, frame_key(path.stem)) for path in marked}
    mixed = {path.parent for path in set(paths) - marked if (path.parent, frame_key(path.stem)) in marked_names}

    def is_label(path: Path) -> bool:
        if path in marked or path.parent in mixed:
            return path in marked
        if _in_any(folder.name / path.relative_to(folder), (*LABEL_FOLDERS, "gt")):
            return True
        return not beside_drawings and not _in_any(path.relative_to(folder), IMAGE_FOLDERS)

    return list(filter(is_label, paths))


def nearby_folders(start: Path, top: Path) -> list[Path]:
    """From `start` up to the second folder above `top`: where a tool keeps the class names of its export."""
    start, top = start.resolve(), top.resolve()
    above = [start, *start.parents]
    return above[: (above.index(top) if top in above else 0) + 3]


def _in_any(path: Path, folder_names: Iterable[str]) -> bool:
    return not {part.lower() for part in path.parent.parts}.isdisjoint(folder_names)


def _walk(folder: Path, within: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links to folders, but not in a circle."""
    within |= {folder.resolve()}
    for path in folder.iterdir():
        if not path.is_dir():
            if path.is_file() and not path.name.startswith("."):
                yield path
        elif not NOT_LABEL_FOLDERS.fullmatch(path.name) and path.resolve() not in within:
            yield from _walk(path, within)
