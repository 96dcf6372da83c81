"""Running the default panorama recipe on networks in memory, with no export."""

import copy
from types import SimpleNamespace
from unittest import mock

from adapt_core.panoramas.recipe import Distillation
from adapt_core.panoramas.teacher import MultiViewTeacher
from adapt_core.training.loop import Schedule
from adapt_core.training.parts import TrainingInputs


def inputs_of(frames, input_size, folder):
    parent, original = (
        SimpleNamespace(path=name, manifest=SimpleNamespace(classes=())) for name in ("parent", "original")
    )
    return TrainingInputs(parent, original, frames, input_size, None, (90, -90), folder)


def distilled(model, frames, input_size, steps, folder, student=None, **changes):
    models = {"original": model, "parent": student or model}
    with mock.patch("adapt_core.training.parts.load_model", lambda name: copy.deepcopy(models[name])):
        inputs = inputs_of(frames, input_size, folder)
        return Distillation().changed(changes).adapt(inputs, MultiViewTeacher(), Schedule(steps))
