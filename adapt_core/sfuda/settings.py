"""The hyperparameters of 360SFUDA++."""

from typing import Literal, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from adapt_core.panoramas.colours import ColourSettings
from adapt_core.training.settings import CountByDevice, LabellingSettings, Part, Pixels, Settings, Share

Loss = Literal["sup", "un", "ppa", "sft", "cda", "bns"]
ALL: tuple[Loss, ...] = get_args(Loss)


class Cut(Settings):
    rows: PositiveFloat = 1  # as a share of the view's
    # In the colours of the source's training data, or else so bright that a dull sky is not taken for a wall.
    bright: bool = False


class Hyperparameters(Settings):
    losses: tuple[Loss, ...] = Field(default=ALL, min_length=1)
    gamma: NonNegativeFloat = 0.1  # the weight of L_cda
    # Printed: 1 for both. Then L_un, L_ppa and L_bns each pull harder than L_sup.
    prototype_weight: NonNegativeFloat = 0.03
    bns_weight: NonNegativeFloat = 0.02
    # In L_sup, a class's weight is its area to minus this power. Printed: 0, with which poles and signs fade.
    balance: NonNegativeFloat = 0.4
    smallest_area: Part = 0.002  # of a class, for its weight

    # The source's views are cut from the logged frame at this size, but never narrower than the input, nor over
    # `most_zoom` times as wide. A pinhole model needs columns; more rows only make sky and walls outgrow its view.
    view_width: Pixels = 3072
    view_height: Pixels = 768
    most_zoom: float = Field(default=3, ge=1)
    patch_share: Part = 1 / 6  # a tangent patch's side, of the view's width
    # A frame is cut into strips once for each entry, at other places each time, and Eq. 2 takes their mean.
    # The first also gives the tangent patches, the prototypes and the features.
    cuts: tuple[Cut, ...] = Field(default=(Cut(), Cut(bright=True), Cut(bright=True, rows=2 / 3)), min_length=1)
    colours: ColourSettings = ColourSettings()
    labelling: LabellingSettings = LabellingSettings(steps_per_frame=2, time_share=0.35)

    # The paper's rate and number of steps. Shorter runs, and those that a clock ends, need more.
    rate: PositiveFloat = 6e-5
    steps_of_rate: PositiveInt = 10_000
    highest_rate: PositiveFloat = 3e-4
    weight_decay: NonNegativeFloat = 1e-4
    # In place of those, for a trained network with BatchNorm throughout: see adapt_core.training.whitening.
    whitened_rate: PositiveFloat = 6e-3
    whitened_pull: Share = 0.001
    full_rate_steps: PositiveInt = 1300  # a longer run learns more slowly
    recalibration_frames: PositiveInt = 4
    batch_size: CountByDevice = CountByDevice(cpu=1, gpu=4)
    recolouring: NonNegativeFloat = 0.3  # how far the target's images change in colour

    source_share: Part = 0.03  # of the schedule, for fine-tuning the source
    # Constant features minimise L_sft. Pulled back after each step, a source weight drifts by rate / pull at most.
    source_rate: NonNegativeFloat = 6e-6
    whitened_source_rate: NonNegativeFloat = 5e-4
    source_pull: Share = 0.1

    def target_rate(self, steps: int | None) -> float:
        return max(self.rate, min(self.rate * (self.steps_of_rate / (steps or 1)) ** 0.5, self.highest_rate))
