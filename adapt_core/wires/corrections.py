"""A person's corrections, applied to their own frames and carried over to the rest of the log."""

from functools import cached_property
from itertools import islice

import numpy as np

from adapt_core.data.frames import pixel_checksum
from adapt_core.data.marks import LabelledFrame
from adapt_core.training.parts import TrainingInputs
from adapt_core.wires.drawn import BORDER, Correction, WireLabels
from adapt_core.wires.likeness import Likeness
from adapt_core.wires.pseudo_labels import fineness, grown
from adapt_core.wires.teacher import AS_IN_FLIGHT, finest_map
from adapt_core.wires.tracing import MARKED

MOST_EXAMPLE_FRAMES = 40
DOUBTFUL = 0.2  # the likeness from which a mark is no longer trusted


class Corrections:
    """Of a run that has labels. Every mask is of the finest level of its frame's pyramid."""

    def __init__(self, inputs: TrainingInputs) -> None:
        self.frames, self._labels = inputs.labelled, WireLabels(inputs.labelled)
        self._original = inputs.original_model()
        # The parent may have learnt already that a refuted mark is false. The original still shows its extent.
        is_adapted = inputs.parent.manifest.id != inputs.original.manifest.id
        models = [self._original, inputs.parent_model()] if is_adapted else [self._original]
        self._models = [AS_IN_FLIGHT.build(model) for model in models]
        self._by_picture = {pixel_checksum(frame.rgb): frame for frame in self.frames}

    def found(self, rgb: np.ndarray) -> np.ndarray:
        """The probability of wire before this run."""
        return np.max([finest_map(model, rgb) for model in self._models], axis=0)

    def of(self, rgb: np.ndarray, found: np.ndarray) -> Correction:
        """What the frame's own labels say, if it has any. Marks that look like refuted ones are unknown."""
        wire, background, unknown = np.zeros((3, *found.shape), bool)
        if frame := self._by_picture.get(pixel_checksum(rgb)):
            wire, background, unknown = self._labels.read(frame, found)
        if likeness := self._likeness:
            alike = likeness(rgb, (found > MARKED) & ~wire & ~background) > DOUBTFUL
            unknown = unknown | grown(alike, BORDER * fineness(found))
        return Correction(wire, background, unknown & ~wire & ~background)

    def refuted(self, rgb: np.ndarray) -> np.ndarray:
        """The marks that a new model may drop. Their like stay protected, since real wires are among those."""
        if not (frame := self._by_picture.get(pixel_checksum(rgb))):
            return np.zeros((1, 1), bool)
        found = self.found(rgb)
        return grown(found > MARKED, BORDER * fineness(found)) & self._labels.read(frame, found).background

    @property
    def refutes(self) -> bool:
        return self._likeness is not None

    @cached_property
    def _likeness(self) -> Likeness | None:
        examples = filter(lambda pair: pair[1].any(), map(self._example, self.frames))
        refuted = list(islice(examples, MOST_EXAMPLE_FRAMES))
        return Likeness(self._original, refuted) if refuted else None

    def _example(self, frame: LabelledFrame) -> tuple[np.ndarray, np.ndarray]:
        """Without the fringes of wires that were drawn a little narrower than they were found."""
        correction = self._labels.read(frame, found := self.found(rgb := frame.rgb))
        return rgb, (found > 0.5) & correction.background & ~grown(correction.wire, 2 * BORDER * fineness(found))
