"""Wires at every distance and resolution: one network on an image pyramid.

The base level, about 1024 pixels across, decides most of the mask, so a scene gives the same wires at any frame size.
Finer levels sharpen its outlines and add the wires that are too thin for it. One coarser level adds those too near.
All maps here are uint8: 255 x the probability of wire.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from panoseg.images.arrays import Size, size_of

LONGEST_BASE = 1300  # pixels along the longer side
LONGEST_UNSHRUNK, SHORTEST_SHRUNK = 2048, 1920
LONGEST_WITHOUT_NEAR = 640  # in a frame this small, no wire is too wide for a network
# How much smaller the near level is than the base. WireNet-Lite finds wires up to 60 px wide, and the others up to 32.
NEAR_FACTORS, USUAL_NEAR_FACTOR = {"wirenet-lite": 4, "wireformer": 4}, 2

# What only one level sees must be this long, as a share of the frame. Texture and small parts give short finds.
THIN_LENGTH, NEAR_LENGTH = 0.05, 0.25
FINE_WEIGHT = 0.4  # under a half, so that a finer level alone cannot strike out a sure wire
LEAST_DETAIL = 3  # grey levels
_OUTLINE = np.ones((3, 3), np.uint8)
_WIDE = np.ones((7, 7), np.uint8)
_NEAR = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))  # narrower finds are thin wires, smeared or merged

Network = Callable[[np.ndarray], np.ndarray]  # from an RGB image of any size to its map


def level_sizes(frame_size: Size) -> list[Size]:
    """From the finest level to the base. Large frames are halved, which leaves a wire of one pixel visible."""
    longest = max(frame_size)
    sizes = [_scaled(frame_size, 1 if longest <= LONGEST_UNSHRUNK else max(0.5, SHORTEST_SHRUNK / longest))]
    while max(sizes[-1]) > LONGEST_BASE:
        sizes.append(_scaled(sizes[-1], 0.5))
    return sizes


def shrunk(rgb: np.ndarray, size: Size) -> np.ndarray:
    """By area at whole factors, and bilinearly for the rest, where OpenCV's area resize is many times slower."""
    while rgb.shape[1] > 2 * size[0] + 1:
        rgb = cv2.resize(rgb, _scaled(size_of(rgb), 0.5))
    return rgb if size_of(rgb) == size else cv2.resize(rgb, size)


def wire_map(network: Network, rgb: np.ndarray, frame_size: Size, architecture: str) -> np.ndarray:
    """The map at the finest level. `rgb` is a frame of `frame_size`, or a reduced copy of it."""
    levels = [rgb]
    for size in level_sizes(frame_size):
        levels.append(shrunk(levels[-1], size))
    base = levels.pop()
    found = network(base)
    if max(base.shape) > LONGEST_WITHOUT_NEAR:
        factor = NEAR_FACTORS.get(architecture, USUAL_NEAR_FACTOR)
        found = _with_near_wires(found, network(shrunk(base, _scaled(size_of(base), 1 / factor))))
    for coarser, level in pairwise([base, *levels[:0:-1]]):
        found = _refined(found, network(level), _detailed(level, coarser))
    return found


def _with_near_wires(base: np.ndarray, near: np.ndarray) -> np.ndarray:
    wide = cv2.morphologyEx(near, cv2.MORPH_OPEN, _NEAR)
    kept = _long_pieces(wide, NEAR_LENGTH)
    return cv2.max(base, cv2.resize(wide & kept, size_of(base))) if kept.any() else base


def _detailed(level: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    """255 where a level shows more than the coarser one. In soft, defocused parts it only has less context."""
    gained = cv2.absdiff(cv2.extractChannel(level, 1), cv2.resize(cv2.extractChannel(coarser, 1), size_of(level)))
    return cv2.inRange(cv2.blur(gained, (9, 9)), LEAST_DETAIL, 255)


def _refined(coarse: np.ndarray, fine: np.ndarray, detailed: np.ndarray) -> np.ndarray:
    size = size_of(fine)
    enlarged = cv2.resize(coarse, size)
    joined = cv2.max(enlarged, fine & _long_pieces(fine, THIN_LENGTH))
    on_known_wire = _over_half(cv2.resize(cv2.dilate(coarse, _OUTLINE), size))
    cv2.copyTo(cv2.addWeighted(fine, FINE_WEIGHT, enlarged, 1 - FINE_WEIGHT, 0), on_known_wire & detailed, joined)
    # A finer level sees too little of a wide wire to have a say in it.
    return cv2.max(joined, cv2.resize(cv2.morphologyEx(coarse, cv2.MORPH_OPEN, _WIDE), size), joined)


def _long_pieces(found: np.ndarray, share: float) -> np.ndarray:
    """255 on and just around the connected finds that are longer than `share` of the map, else 0."""
    outlines, _ = cv2.findContours(_over_half(found), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    long = [outline for outline in outlines if math.hypot(*cv2.boundingRect(outline)[2:]) > share * max(found.shape)]
    return cv2.dilate(cv2.fillPoly(np.zeros_like(found), long, [255]), _OUTLINE)


def _over_half(found: np.ndarray) -> np.ndarray:
    return cv2.threshold(found, 127, 255, cv2.THRESH_BINARY)[1]


def _scaled(size: Size, zoom: float) -> Size:
    # On Arm, OpenCV 4.5 crashes when it dilates or erodes an image that is one pixel wide.
    return max(min(2, size[0]), round(size[0] * zoom)), max(1, round(size[1] * zoom))
