"""A random street, made of boxes and ellipsoids. Units are metres: x along the street, y across it, z up."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from adapt_core.data.augment import Rng

CLASSES = ("road", "sidewalk", "building", "pole", "vegetation", "sky", "person", "car")
ROAD, SIDEWALK, BUILDING, POLE, VEGETATION, SKY, PERSON, CAR = range(len(CLASSES))
LENGTH = 70  # each way from the camera

WALLS = ((0.72, 0.42, 0.32), (0.86, 0.78, 0.62), (0.62, 0.64, 0.68), (0.55, 0.36, 0.3), (0.84, 0.66, 0.42))
PAINTS = ((0.8, 0.1, 0.1), (0.1, 0.25, 0.7), (0.9, 0.9, 0.92), (0.14, 0.15, 0.18), (0.92, 0.7, 0.1), (0.1, 0.5, 0.55))
SKINS = ((0.9, 0.7, 0.58), (0.68, 0.48, 0.34), (0.42, 0.28, 0.2))
GLASS, RUBBER, STEEL, BARK = (0.16, 0.23, 0.3), (0.07, 0.07, 0.08), (0.25, 0.28, 0.3), (0.36, 0.26, 0.17)


class Solid(NamedTuple):
    label: int
    centre: Sequence[float]
    half_size: Sequence[float]
    colour: Sequence[float]
    is_round: bool = False


class Street(NamedTuple):
    solids: list[Solid]
    kerb: float  # from the centre line
    crossing: float  # where a side street meets it


def random_street(rng: Rng) -> Street:
    kerb, crossing = rng.uniform(4.8, 6.2), rng.choice([-1, 1]) * rng.uniform(12, 40)

    def places(least_gap: float, most_gap: float, reach: float) -> Iterator[float]:
        x = -reach + rng.uniform(0, most_gap)
        while x < reach:
            if abs(x - crossing) > kerb + 1:
                yield x
            x += rng.uniform(least_gap, most_gap)

    solids = [Solid(BUILDING, (end * (LENGTH + 12), 0, 7), (5, 30, 7), WALLS[end]) for end in (-1, 1)]
    for side in (-1, 1):
        for start, end in ((-LENGTH, crossing - kerb - 3), (crossing + kerb + 3, LENGTH)):
            solids += buildings(rng, start, end, side * (kerb + 4))
        solids += [part for x in places(8, 24, 50) for part in tree(rng, x, side * (kerb + 1.3))]
        solids += [part for x in places(9, 16, 40) for part in lamp(x, side * (kerb + 0.4))]
        solids += [part for x in places(3, 12, 25) for part in person(rng, x, side * (kerb + rng.uniform(0.6, 3.3)))]
        solids += [part for x in places(5.5, 18, 40) for part in car(rng, x, side * (kerb - 1.2))]
    return Street(solids, kerb, crossing)


def pick(rng: Rng, colours: Sequence[Sequence[float]]) -> Sequence[float]:
    return rng.choice(colours) * rng.uniform(0.85, 1.1, 3) ** 0.5 * rng.uniform(0.85, 1.05)


def buildings(rng: Rng, start: float, end: float, front: float) -> Iterator[Solid]:
    edges = np.linspace(start, end, round((end - start) / rng.uniform(9, 14)) + 1)
    for left, right in pairwise(edges):
        x, y, half_width = (left + right) / 2, front + np.sign(front) * rng.uniform(6, 7), (right - left) / 2
        height, colour = 3.2 * rng.integers(2, 6), pick(rng, WALLS)
        yield Solid(BUILDING, (x, y, height / 2), (half_width, 6, height / 2), colour)
        yield Solid(BUILDING, (x, y, height + 0.2), (half_width + 0.1, 6.35, 0.25), [0.7 * part for part in colour])


def tree(rng: Rng, x: float, y: float) -> Iterator[Solid]:
    height, green = rng.uniform(4, 5.5), pick(rng, ((0.28, 0.5, 0.16), (0.4, 0.55, 0.18), (0.2, 0.42, 0.2)))
    yield Solid(VEGETATION, (x, y, height / 2), (0.17, 0.17, height / 2), BARK)
    for offset in rng.normal(0, 0.65, (6, 3)):
        yield Solid(VEGETATION, offset + np.array([x, y, height]), [rng.uniform(0.9, 1.5)] * 3, green, True)


def lamp(x: float, y: float) -> Iterator[Solid]:
    yield Solid(POLE, (x, y, 2.8), (0.11, 0.11, 2.8), STEEL)
    yield Solid(POLE, (x, y - 0.7 * np.sign(y), 5.6), (0.12, 0.8, 0.08), STEEL)


def person(rng: Rng, x: float, y: float) -> Iterator[Solid]:
    trousers, coat = pick(rng, (GLASS, STEEL, (0.15, 0.2, 0.45))), pick(rng, PAINTS)
    for stride in (-0.12, 0.12):
        yield Solid(PERSON, (x + stride, y + stride, 0.5), (0.13, 0.13, 0.55), trousers, True)
    yield Solid(PERSON, (x, y, 1.22), (0.29, 0.31, 0.44), coat, True)
    yield Solid(PERSON, (x, y, 1.76), (0.14, 0.14, 0.16), pick(rng, SKINS), True)


def car(rng: Rng, x: float, y: float) -> Iterator[Solid]:
    length, roof, paint = rng.uniform(1.9, 2.3), rng.uniform(1.4, 1.75), pick(rng, PAINTS)
    yield Solid(CAR, (x, y, 0.6), (length, 0.86, 0.33), paint)
    cabin, half_cabin = (x - 0.2, y, (roof + 0.9) / 2), (roof - 0.9) / 2
    yield Solid(CAR, cabin, (0.55 * length, 0.76, half_cabin), GLASS)
    yield Solid(CAR, (x - 0.2, y, roof), (0.57 * length, 0.79, 0.05), paint)
    yield Solid(CAR, cabin, (0.06, 0.78, half_cabin), paint)
    for across in (-1, 1):
        for along in (-1, 1):
            yield Solid(CAR, (x + 0.62 * along * length, y + 0.84 * across, 0.35), (0.36, 0.14, 0.36), RUBBER, True)
        yield Solid(CAR, (x, y + 0.6 * across, 0.72), (length + 0.02, 0.16, 0.07), (1, 0.85, 0.6))
