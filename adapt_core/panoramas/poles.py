"""Choosing how far a model's input is squeezed towards the poles, which is what makes it faster than its source."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from adapt_core.training.loop import Schedule
from adapt_core.training.settings import Settings, Share
from panoseg.bundle.manifest import StripFactor
from panoseg.images.arrays import Size
from panoseg.images.squeeze import Squeeze

Latitude = Annotated[float, Field(gt=-90, lt=90)]


class PoleSettings(Settings):
    # From each latitude to its pole, so many rows become one. Below are large, near things; above, twigs and lamps.
    # These strips of usual frames shrink by simple ratios, which is quick.
    zones: tuple[tuple[Latitude, StripFactor], ...] = Field(
        default=((56.25, 4), (33.75, 4 / 3), (-33.75, 2), (-56.25, 4)), max_length=8
    )
    least_saving: Share = 0.1  # of the rows; a narrow band stays as it is
    least_width: PositiveInt = 1536  # of the input; a narrower one has no detail to spare
    # A shorter run cannot learn the new shapes, and keeps those that its parent knows.
    fewest_steps: PositiveInt = 200
    fewest_minutes: PositiveFloat = 4

    def affords(self, schedule: Schedule) -> bool:
        steps, minutes = schedule.steps or self.fewest_steps, schedule.minutes or self.fewest_minutes
        return steps >= self.fewest_steps and minutes >= self.fewest_minutes

    def squeeze(self, latitudes: tuple[float, float], size: Size) -> Squeeze:
        """For pictures of this size, whose top and bottom are at these latitudes."""
        top, bottom = latitudes
        limits = sorted((limit for limit in dict(self.zones) if bottom < limit < top), reverse=True)
        scale = 360 * size[1] / size[0] / (top - bottom)
        spans = pairwise([top, *limits, bottom])
        strips = tuple((scale * (upper - lower), self._factor((upper + lower) / 2)) for upper, lower in spans)
        kept = sum(height / factor for height, factor in strips) / sum(height for height, _ in strips)
        return strips if kept < 1 - self.least_saving and size[0] >= self.least_width else ()

    def _factor(self, latitude: float) -> float:
        passed = [factor for limit, factor in self.zones if (latitude > limit if limit > 0 else latitude < limit)]
        return max(passed, default=1.0)
