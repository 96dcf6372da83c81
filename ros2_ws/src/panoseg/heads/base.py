"""What every head answers, so that no other code needs to know which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from panoseg.images.arrays import Result, Size
from panoseg.images.squeeze import Cuts, Squeeze
from panoseg.scoring.scores import Scorer


class Engine(Protocol):
    def __call__(self, image: np.ndarray, size: Size, cuts: Cuts = (), /) -> Result:
        """Label an (H, W, 3) image at `size`, resizing each strip if need be. The result belongs to the caller."""


class NetworkShape(Protocol):
    """The part of a manifest that decides how frames are given to its network."""

    @property
    def architecture(self) -> str: ...
    @property
    def input_size(self) -> Size: ...
    @property
    def tile_size(self) -> Size: ...
    @property
    def squeeze(self) -> Squeeze: ...


class Head(ABC):
    default_model: str
    built_in = False  # the default model is in the package, and serves until another is deployed
    default_input_size: Size
    usual_frame_size: Size  # of the self-test's camera
    class_count: int | None = None  # None for any
    row_multiple: int  # what the height of a network input must divide by
    projections: tuple[str, ...]  # of the cameras that it takes; the first is assumed where none is declared
    wraps = False  # its frames have no left and right edge, so its models can be seamless
    resizes_in_engine = False
    sees_ground = False  # its classes tell what can be driven on
    sees_wires = False  # its masks can be turned into lines
    least_reference_iou: float  # of each class, between an engine's masks and the float model's

    @abstractmethod
    def needed_size(self, frame_size: Size, network: NetworkShape) -> Size:
        """The size at which the network sees such a frame. Decoding more pixels than this gains nothing."""

    @abstractmethod
    def input_range(self, network: NetworkShape) -> tuple[Size, Size]:
        """The smallest and the largest image that `segment` gives to an engine."""

    @abstractmethod
    def usual_input(self, network: NetworkShape) -> Size:
        """The image on which an engine spends most of a usual frame's time."""

    @abstractmethod
    def segment(self, engine: Engine, rgb: np.ndarray, size: Size, network: NetworkShape) -> Result:
        """The result for a frame of `size`, of which `rgb` may be a reduced copy."""

    @abstractmethod
    def reference_input(self, rgb: np.ndarray, input_size: Size) -> np.ndarray:
        """A frame as one network input, to check engines on."""

    @abstractmethod
    def scorer(self, groups: Mapping[str, Sequence[str]], classes: Sequence[str]) -> Scorer:
        """`groups` are the labels' classes, each with those of the model's `classes` that count as it."""

    @abstractmethod
    def collapse(self, result: Result) -> str | None:
        """How a result has lost all structure, or None. The scene may be to blame: see `shows_fault`."""

    @abstractmethod
    def shows_fault(self, collapse: str, previous: Result) -> bool:
        """Whether the previous model's result on the same frame shows that `collapse` is the new model's fault."""

    @abstractmethod
    def thumbnail(self, mask: np.ndarray, size: Size) -> np.ndarray:
        """A mask at a small size, for pictures."""
