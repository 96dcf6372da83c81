"""QuadFormer's training data: logged frames with their soft labels, each paired with pictures of the source set."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
import torch

from adapt_core.data.augment import Rng, random_window, rescale, turn
from adapt_core.quadformer.pairing import random_pairs, ssim_pairs, thumbnail
from adapt_core.quadformer.source_set import SourceSet
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.method import TrainingSample
from adapt_core.training.parts import Teacher
from adapt_core.training.progress import tracked
from adapt_core.training.settings import Share
from adapt_core.wires.logged import LoggedWireSettings, disturbed
from adapt_core.wires.pseudo_labels import PseudoLabelSettings, wire_label
from adapt_core.wires.teacher import finest_map
from panoseg.errors import PanosegError
from panoseg.images.arrays import GRID, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.wires.pyramid import NEAR_FACTORS, level_sizes, shrunk

NEAR_FACTOR = NEAR_FACTORS["wireformer"]


class PairSettings(LoggedWireSettings):
    by_ssim: bool = True
    self_paired: Share = 0.25  # in flight every frame is paired with itself, so training must see such pairs too
    near: Share = 0.2  # of the log's crops are from the pyramid's near level, where a road looks like a wire
    shape_rules: bool = True  # only long, sure finds are taught as wires


class Target(NamedTuple):
    """A logged frame, or a part of one. All are uint8."""

    image: np.ndarray
    wire: np.ndarray  # 255 x p0
    shapes: np.ndarray  # what a find here counts as: background if short, a wire if long and sure, else UNLABELLED
    body: np.ndarray  # UNLABELLED on the robot's body, else 0


def soft_label(teacher: Teacher, body: np.ndarray | None, rgb: np.ndarray) -> dict[str, np.ndarray]:
    """A `Target`: the frame at the base of its pyramid, the level that decides most of a mask in flight."""
    if min(rgb.shape[:2]) < GRID:
        raise PanosegError(f"a logged frame is {rgb.shape[1]}x{rgb.shape[0]}; use frames of {GRID}x{GRID} or more")
    base = reduce(shrunk, level_sizes(size_of(rgb)), rgb)
    wire = finest_map(teacher, base)
    hidden = np.zeros(wire.shape, np.uint8) if body is None else rescale(body.astype(np.uint8), size_of(base))
    shapes = wire_label(wire, PseudoLabelSettings())
    return Target(base, (255 * wire).round().astype(np.uint8), shapes, hidden * np.uint8(UNLABELLED))._asdict()


def near_level(frame: Target, side: int) -> Target:
    """Mirrored at its edges to at least `side` pixels. Wires that are too thin for this level are not denied."""
    width, height = (length // NEAR_FACTOR for length in size_of(frame.image))

    def small(array: np.ndarray) -> np.ndarray:
        level = rescale(np.asarray(array), (width, height))
        return cv2.copyMakeBorder(level, 0, max(0, side - height), 0, max(0, side - width), cv2.BORDER_REFLECT)

    sure, possible, body = (
        small(part * np.uint8(255)) for part in (frame.shapes == 1, frame.shapes > 0, frame.body > 0)
    )
    unlabelled = np.uint8(UNLABELLED)
    shapes = np.where(sure > 127, np.uint8(1), (possible > 0) * unlabelled)
    return Target(small(frame.image), small(frame.wire), shapes, (body > 0) * unlabelled)


class PairedCrops:
    def __init__(self, source: SourceSet, log: LabelledLog, side: int, settings: PairSettings) -> None:
        self.source, self.log, self.settings = source, log, settings
        frames = range(len(log))
        self.side = min(side, *(min(log.read(index, "wire").shape) for index in frames)) // GRID * GRID
        if settings.by_ssim:
            with ThreadPoolExecutor(torch.get_num_threads()) as threads:
                drawn = [threads.submit(self.source_thumbnail, index) for index in range(source.count)]
                thumbnails = np.stack([future.result() for future in tracked(drawn, "pairing")])
            self.pairs = ssim_pairs(thumbnails, np.stack([thumbnail(log.read(index, "image")) for index in frames]))
        else:
            self.pairs = random_pairs(source.count, len(log))

    def source_thumbnail(self, index: int) -> np.ndarray:
        return thumbnail(self.source.picture(index, (self.side, self.side))[0])

    def target_crop(self, rng: Rng, index: int) -> Target:
        frame = Target(*(self.log.read(index, name) for name in Target._fields))
        if not self.settings.shape_rules:
            frame = frame._replace(shapes=np.ones_like(frame.shapes))
        if rng.random() < self.settings.near:
            frame = near_level(frame, self.side)
        window = random_window(rng, frame.image.shape, (self.side, self.side), 1)
        return Target(*turn(rng, *(np.array(part[window]) for part in frame)))

    def __call__(self, rng: Rng) -> TrainingSample:
        source_index, target_index = self.pairs[rng.integers(len(self.pairs))].tolist()
        source, label = self.source.varied(rng, source_index, (self.side, self.side))
        plain, wire, shapes, given = self.target_crop(rng, target_index)
        found = ((wire > 127) & (shapes == 1)).view(np.uint8)
        return {
            "source": source,
            "label": label,
            "target": disturbed(rng, plain.copy(), found, given, self.settings),
            "plain_target": plain,
            "wire": wire,
            "shapes": shapes,
            "given": given,  # the body and any rendered wires, which overrule the pseudo-label; elsewhere 0
            "self_paired": np.array(rng.random() < self.settings.self_paired),
        }
