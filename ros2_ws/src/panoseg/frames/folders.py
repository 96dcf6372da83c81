"""Finding the files in a folder as people keep it."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from panoseg.frames.stills import SUFFIXES

NOT_PHOTOS = re.compile(r"[.@].*|__MACOSX|labels?|masks?|annotations?|gt(Fine|Coarse)?|thumb(nail)?s", re.I)


def natural_order(path: Path) -> tuple[list[int | str], Path]:
    """Sort key that puts frame2 before Frame10."""
    parts = re.split(r"([0-9]+)", str(path).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    found = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted((path for path in found if path.is_file()), key=natural_order)


def photo_folders_in(folder: Path) -> list[Path]:
    found = (path for path in folder.iterdir() if path.is_dir() and not NOT_PHOTOS.fullmatch(path.name))
    return sorted(found, key=natural_order)


def image_files(folder: Path, depth: int = 3) -> list[Path]:
    """The images of a folder or, where it has none itself, of its subfolders, as on a camera's card."""
    files = files_in(folder, SUFFIXES)
    if files or not depth:
        return files
    return [path for subfolder in photo_folders_in(folder) for path in image_files(subfolder, depth - 1)]


def named_images(folder: Path) -> dict[str, Path]:
    """Images by their stem or, where two share one, by as much of their path as tells them apart."""
    files = image_files(folder)
    stems = Counter(path.stem for path in files)
    siblings = Counter(path.with_suffix("") for path in files)

    def name(path: Path) -> str:
        if stems[path.stem] == 1:
            return path.stem
        bare = path.with_suffix("")
        return (bare if siblings[bare] == 1 else path).relative_to(folder).as_posix()

    return {name(path): path for path in files}
