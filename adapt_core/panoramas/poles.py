"""Choosing how far a model's input is squeezed towards the poles, which is what makes it faster than its source."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from adapt_core.training.loop import Schedule
from adapt_core.training.settings import Settings, Share
from panoseg.bundle.manifest import StripFactor
from panoseg.images.arrays import Size
from panoseg.images.squeeze import Squeeze


class PoleSettings(Settings):
    # Beyond each latitude, up and down, so many rows become one.
    zones: tuple[tuple[Annotated[float, Field(gt=0, lt=90)], StripFactor], ...] = Field(
        default=((33.75, 2), (56.25, 6)), max_length=7
    )
    least_saving: Share = 0.1  # of the rows; a narrow band stays as it is
    # A shorter run cannot learn the new shapes, and keeps those that its parent knows.
    fewest_steps: PositiveInt = 200
    fewest_minutes: PositiveFloat = 4

    def affords(self, schedule: Schedule) -> bool:
        steps, minutes = schedule.steps or self.fewest_steps, schedule.minutes or self.fewest_minutes
        return steps >= self.fewest_steps and minutes >= self.fewest_minutes

    def squeeze(self, latitudes: tuple[float, float], size: Size) -> Squeeze:
        """For pictures of this size, whose top and bottom are at these latitudes."""
        top, bottom = latitudes
        limits = {side * latitude for latitude, _ in self.zones for side in (1, -1) if bottom < side * latitude < top}
        scale, strips = 360 * size[1] / size[0] / (top - bottom), []
        for upper, lower in pairwise([top, *sorted(limits, reverse=True), bottom]):
            passed = [factor for latitude, factor in self.zones if abs(upper + lower) / 2 > latitude]
            strips.append((scale * (upper - lower), max(passed, default=1.0)))
        kept = sum(height / factor for height, factor in strips) / sum(height for height, _ in strips)
        return tuple(strips) if kept < 1 - self.least_saving else ()
