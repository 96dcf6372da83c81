"""360SFUDA++'s stages on frames in memory."""

from adapt_core.sfuda.adaptation import Adaptation
from adapt_core.sfuda.extraction import Extraction
from adapt_core.sfuda.method import SfudaSettings
from adapt_core.sfuda.views import Views
from adapt_core.training.labelled_log import LabelledLog


def stages(source, frames, size, fov, folder, body=None, student=None, **changes):
    """The `Extraction`, and the `Adaptation` to what it finds."""
    settings = SfudaSettings().changed(changes)
    extraction = Extraction(source, Views.of(source, frames, size, body, settings), (fov / 2, -fov / 2), settings)
    log = LabelledLog(folder, len(frames))
    for index, rgb in enumerate(frames):
        log.write(index, **extraction(rgb))
    return extraction, Adaptation(student or source, log, settings, is_student=student is not None)
