"""A `QuadFormerMethod` on frames in memory."""

import copy

from adapt_core.quadformer.method import QuadFormerMethod
from adapt_core.quadformer.pairs import soft_label
from adapt_core.quadformer.source_set import SourceSet
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.wires.teacher import AS_IN_FLIGHT


def labelled(teacher, frames, folder, body=None):
    log = LabelledLog(folder, len(frames))
    for index in log.missing():
        log.write(index, **soft_label(teacher, body, frames[index]))
    return log


def method_on(warm, source, frames, folder, settings):
    log = labelled(AS_IN_FLIGHT.build(copy.deepcopy(warm)), frames, folder)
    return QuadFormerMethod(warm, SourceSet(source, settings.source_pictures.here), log, settings)
