"""Users' labelled images: folders of label PNGs, or labelme files."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from adapt_core.data.augment import Rng, log_uniform, random_window, recolour, rescale
from adapt_core.data.labelme import draw_annotation, read_annotation
from panoseg.errors import PanosegError
from panoseg.frames.folders import named_images
from panoseg.frames.frame import FrameError
from panoseg.frames.stills import file_frame
from panoseg.labels.forms import Labels
from panoseg.tasks import UNLABELLED, WIRE_CLASSES

LABEL_FOLDERS = ("labels", "masks", "annotations")
WIRE_NAMES = re.compile(r"(wire|cable|conductor|(power ?)?line)s?( ?\d+)?")
VOID_NAMES = ("void", "ignore")
CLASS_CENTRED_SHARE = 0.5
# Panoramas and UAV frames show things smaller than large photographs do, so those are shrunk as far as this.
LEAST_WIDTH = 1024

LabelReader = Callable[[Path, np.ndarray], np.ndarray]  # from the label's path and its image
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledImages:
    """`images[i]` is RGB and its label: positions in `classes`, or 255. Both are read on demand."""

    classes: tuple[str, ...]
    paths: Sequence[tuple[Path, Path]]
    read_label: LabelReader

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        image_path, label_path = self.paths[index]
        try:
            rgb = file_frame(image_path).rgb
        except FrameError as error:
            raise PanosegError(f"{image_path}: {error}") from error
        label = self.read_label(label_path, rgb)
        if label.shape != rgb.shape[:2]:
            raise PanosegError(f"{label_path} has not the size of {image_path}; label each image at its own size")
        return rgb, label


@dataclass(frozen=True)
class LabelledCrops:
    """Random crops; of wires, a `WireSource`."""

    images: LabelledImages

    def sample(self, rng: Rng, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        rgb, label = self.images[int(rng.integers(len(self.images)))]
        zoom = log_uniform(rng, min(0.7, LEAST_WIDTH / rgb.shape[1]), 1.4)
        centre = place_of_any_class(rng, label) if rng.random() < CLASS_CENTRED_SHARE else None
        window = random_window(rng, rgb.shape, size, zoom, centre)
        rgb, label = rescale(rgb[window], size), cv2.resize(label[window], size, interpolation=cv2.INTER_NEAREST_EXACT)
        if rng.random() < 0.5:
            rgb, label = cv2.flip(rgb, 1), cv2.flip(label, 1)
        return recolour(rng, rgb, 0.5), label


def place_of_any_class(rng: Rng, label: np.ndarray, step: int = 3) -> np.ndarray | None:
    """Each class in the label is as likely as any other, however small it is."""
    coarse = label[::step, ::step]
    present = np.flatnonzero(np.bincount(coarse.ravel())[:UNLABELLED])
    return step * rng.choice(np.argwhere(coarse == rng.choice(present))) if len(present) else None


def labelled_wires(folder: Path) -> LabelledCrops:
    return LabelledCrops(open_labelled(folder, dict.fromkeys(WIRE_CLASSES, ())))


def open_labelled(folder: Path, classes: Mapping[str, Sequence[str]], form: str | None = None) -> LabelledImages:
    """`folder` holds images/ and labels/ (or masks/), or images with labelme files.

    `classes` gives each class the other names that labelme shapes may have for it.
    """
    if not folder.is_dir():
        raise PanosegError(f"{folder} is not a folder; give the one that holds images/ and labels/")
    parts = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    images, names = named_images(parts.get("images", folder)), tuple(classes)
    labels_folder = next((parts[name] for name in LABEL_FOLDERS if name in parts), None)
    drawn = {name: file for name, path in images.items() if (file := labelme_file(path, name, labels_folder))}
    if drawn:
        found, reader = drawn, labelme_reader(list(drawn.values()), classes)
    elif labels_folder:
        labels = Labels(labels_folder, names, form=form)
        found = {name: path for name in images if (path := labels.files.find(name))}
        reader = partial(read_png, labels)
    else:
        raise PanosegError(f"{folder} has no labels; add labels/NAME.png, or labelme's NAME.json, for each image")
    if not found:
        raise PanosegError(f"no label in {labels_folder} is named after an image in {folder}; give them equal names")
    if unlabelled := [name for name in images if name not in found]:
        logger.warning("warning: %d images have no label and are left out, such as %s", len(unlabelled), unlabelled[0])
    return LabelledImages(names, [(images[name], path) for name, path in found.items()], reader)


def read_png(labels: Labels, path: Path, _: np.ndarray) -> np.ndarray:
    return labels.read(path)


def labelme_file(image: Path, name: str, labels_folder: Path | None) -> Path | None:
    places = image.with_suffix(".json"), labels_folder and labels_folder / f"{name}.json"
    return next((path for path in places if path and path.is_file()), None)


def labelme_reader(files: Sequence[Path], classes: Mapping[str, Sequence[str]]) -> LabelReader:
    """What no shape covers is the class "background" if there is one, else unlabelled."""
    known = dict.fromkeys(VOID_NAMES, UNLABELLED)
    known |= {plain(alias): index for index, name in enumerate(classes) for alias in (name, *classes[name])}
    used = {shape.label: path for path in files for shape in read_annotation(path).shapes}
    ids = {label: known[plain(label)] for label in used if plain(label) in known}
    if tuple(classes) == WIRE_CLASSES:
        ids |= {label: 1 for label in used if WIRE_NAMES.fullmatch(plain(label))}
        if 1 not in ids.values():
            raise PanosegError(f"no shape in {files[0].parent} is a wire (found {sorted(used)}); label them 'wire'")
    elif unknown := sorted(set(used) - set(ids)):
        raise PanosegError(f"{used[unknown[0]]} has a shape {unknown[0]!r}, which is no class; add it to the classes")
    return partial(draw_annotation, ids, known.get("background", UNLABELLED))


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().lower()
