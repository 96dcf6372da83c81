"""The default teacher: the multi-view teacher, corrected by a DINOv2 probe that learnt from its surest labels.

A source model is wrong in patches, and about things that it sees correctly elsewhere in the log. The features put a
night sky beside a day sky and a tower block beside other buildings, whatever the source calls them.
"""

import time
from functools import partial

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from adapt_core.data.people import PEOPLE
from adapt_core.foundation.features import FeatureSettings, FoundationUnavailable, PatchFeatures
from adapt_core.foundation.probe import Probe, fit_probe
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.panoramas.examples import Examples, ExampleSettings, class_balanced, draw_examples, trusted
from adapt_core.panoramas.teacher import MultiViewTeacher
from adapt_core.training.device import process_group, training_device
from adapt_core.training.parts import StandIn, Teacher, TrainingInputs
from adapt_core.training.progress import ProgressBar, say
from adapt_core.training.settings import Part
from panoseg.files.durable import replacing

PROBE_FILE = "probe.safetensors"


class ProbeTeacher(MultiViewTeacher):
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    examples: ExampleSettings = ExampleSettings()
    # The probe learns from the log's most varied frames. A short schedule affords fewer.
    fewest_frames: PositiveInt = 4
    most_frames: PositiveInt = 32
    steps_per_frame: PositiveInt = 4
    time_share: Part = 0.25
    l2: PositiveFloat = 0.03
    strength: NonNegativeFloat = 1  # the power of the probe's probabilities in the product
    # A patch is wider than a pole, so a class that the probe sees this many patches away counts as seen.
    reach: NonNegativeInt = 1
    least_probability: Part = 1e-4  # that the source leaves any class, so that it can be overruled

    def build(self, model: SegmentationModel, inputs: TrainingInputs) -> Teacher:
        source = super().build(model, inputs)
        try:
            features = PatchFeatures(self.features, wraps=True)
        except FoundationUnavailable as error:
            say(f"Using the weaker teacher, multi-view, which repeats the source model's mistakes: {error}")
            return StandIn(source, "multi-view, since the foundation model was out of reach")
        path = inputs.folder / PROBE_FILE
        with process_group().main_process_first():
            if not path.exists():
                probe = self.fitted(source, features, inputs, len(model.classes))
                with replacing(path) as draft:
                    save_file(probe._asdict(), draft)
        probe = Probe(**load_file(path, str(training_device())))
        # People are small and few, so the probe knows them badly, and a missed one costs most.
        judged = probe.knows & ~probe.knows.new_tensor([name.lower() in PEOPLE for name in model.classes])
        return partial(self.corrected, source, features, probe, judged)

    def fitted(self, source: Teacher, features: PatchFeatures, inputs: TrainingInputs, class_count: int) -> Probe:
        steps, minutes = inputs.schedule.steps, inputs.schedule.minutes
        affordable = min(self.most_frames, inputs.frames.view_count(), (steps or np.inf) / self.steps_per_frame)
        frames = inputs.frames.by_variety()[: max(self.fewest_frames, int(affordable))]
        deadline, drawn = time.monotonic() + 60 * self.time_share * (minutes or np.inf), []
        with ProgressBar("fitting the teacher") as bar:
            for rgb in frames:
                drawn.append(draw_examples(features(rgb), source(rgb), inputs.body, self.examples))
                bar.update(len(drawn) / len(frames), f"{len(drawn)} frames")
                if len(drawn) >= self.fewest_frames and time.monotonic() > deadline:
                    break
        examples = trusted(Examples.joined(drawn), self.examples)
        weights = class_balanced(examples, self.examples)
        return fit_probe(examples.features, examples.labels, class_count, weights, self.l2)

    def corrected(
        self, source: Teacher, features: PatchFeatures, probe: Probe, judged: Tensor, rgb: np.ndarray
    ) -> Tensor:
        """The probe moves probability among the `judged` classes. The others keep the source's."""
        probability = source(rgb).clone()
        if not judged.any():
            return probability
        logits = probe.logits(features(rgb))[:, judged]
        support = functional.pad(logits - logits.amax(1, keepdim=True), (self.reach, self.reach, 0, 0), "circular")
        support = functional.max_pool2d(support, 2 * self.reach + 1, 1, (self.reach, 0))
        prior = probability[:, judged]
        product = (prior + self.least_probability).log() + self.strength * resize(support, prior.shape[2:])
        probability[:, judged] = product.softmax(1) * prior.sum(1, keepdim=True)
        return probability
