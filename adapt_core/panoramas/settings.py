"""The hyperparameters of distillation on panoramas."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from adapt_core.training.settings import CountByDevice, Part, Pixels, Settings, Share
from adapt_core.training.whitening import WhiteningSettings


class SoftLabelSettings(Settings):
    sharpness: PositiveFloat = 4  # the power to which the teacher's probabilities are raised
    # Frames at least this much wider than the input are kept at twice its size, so that crops resample as flight does.
    frame_zoom: PositiveFloat = 1.5
    anchors_per_class: PositiveInt = 64  # places in a frame that crops may seek


class RareClassSettings(Settings):
    """How rare classes are favoured, in the crops and in the loss."""

    area: Share = 0.05  # a class with less of the view is rare
    share_of_crops: Share = 0.5  # those that seek a class
    smallest_area: Part = 0.002  # of a class, for its weight


class SelfTrainingSettings(Settings):
    """The first stage for a novice: a model that agrees with the teacher on less than `novice_agreement`."""

    novice_agreement: Share = 0.5
    schedule_share: Part = 0.6
    rate: PositiveFloat = 1e-3
    transformer_rate: PositiveFloat = 6e-5
    scale_and_bias_factor: PositiveFloat = 6  # they are far larger than a kernel's weights
    weight_decay: NonNegativeFloat = 0.01
    statistics_momentum: Share = 0.05
    balance: NonNegativeFloat = 0.5  # a class's weight is its area to minus this power
    batch_size: CountByDevice = CountByDevice(cpu=4, gpu=16)
    crop_height: Pixels = 256
    crop_width: Pixels = 384
    variety: Share = 0.7  # how far a crop's size and colour are changed
    doubtful_share: Share = 0.3  # of each class, which is dropped
    always_sure: int = Field(default=230, ge=0, le=255)  # the confidence from which nothing is dropped


class FineTuningSettings(WhiteningSettings):
    rate: PositiveFloat = 5e-3
    warmup_steps: PositiveInt = 30  # at least; without them a short run ends below its start
    transformer_rate: PositiveFloat = 6e-5
    pull: Share = 0.001  # the share of its way that a weight goes back in a step
    balance: NonNegativeFloat = 0.4
    batch_size: CountByDevice = CountByDevice(cpu=1, gpu=4)
    crop_pixels: PositiveInt = 2048 * 256  # a crop has the frame's whole height, and as many columns as this allows
    train_early_layers: bool = False  # they take a third of a step's time, and a small log teaches them nothing
    probe_crops: PositiveInt = 8  # on which each layer's inputs are measured
