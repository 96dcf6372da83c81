"""What a finished run leaves behind, and what it says about it."""

import shutil
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from adapt_core.adaptation.extraction import digests_of
from adapt_core.adaptation.job import Job
from adapt_core.adaptation.label_use import recorded_labels
from adapt_core.data.frame_use import frame_use
from adapt_core.data.frames import FrameSet
from adapt_core.training.parts import TrainingInputs
from adapt_core.training.progress import say
from export.destination import occupant, put
from panoseg.bundle import Bundle, Provenance, checked_name

SCRATCH = "scratch"  # in a run's folder: what only a resume needs
FOUND_CAMERA = "camera"  # the camera file, with the body that the run found


def is_promoted(bundle: Bundle) -> bool:
    return bool(bundle.manifest.verdict and bundle.manifest.verdict.decision == "promote")


def bundle_name(job: Job) -> str | None:
    robots = {log.info.robot for log in job.logs}
    parts = robots.pop() if len(robots) == 1 else None, job.camera_name, date.today().isoformat()
    with suppress(ValueError):
        return job.options.name or checked_name("-".join(filter(None, parts)))
    return None


def provenance_of(job: Job, inputs: TrainingInputs, held_out: FrameSet) -> Provenance:
    logs = tuple(recording.for_provenance() for recording in job.recordings)
    training = digests_of([*inputs.frames.paths, *(frame.path for frame in inputs.labelled)])
    frames = frame_use(training, digests_of(held_out.paths), inputs.parent.manifest)
    labels, recipe = recorded_labels(job, inputs.labelled), job.recipe.as_json()
    return Provenance(logs=logs, frames=frames, labels=labels, recipe=recipe, command=job.options.command)


def deliver(bundle: Bundle, out: Path | None) -> Bundle:
    """The run's folder keeps its bundle. One that was not promoted never takes another's place."""
    if out is None:
        return bundle
    if (earlier := occupant(out)) and not is_promoted(bundle):
        say(f"{out} still holds {earlier.title}, since the new model was not promoted")
        return bundle
    return put(bundle, out)


def finish(folder: Path, job: Job) -> Path:
    """Keep the curves, drop what only a resume needed, and name the folder by the time."""
    for curves in (folder / SCRATCH).glob("*/events.out.tfevents.*"):
        (folder / "curves" / curves.parent.name).mkdir(parents=True, exist_ok=True)
        curves.rename(folder / "curves" / curves.parent.name / curves.name)
    while (finished := folder.with_name(f"{job.task}-{time.strftime('%Y%m%d-%H%M%S')}-{folder.name[-4:]}")).exists():
        time.sleep(0.1)  # the same run has just ended, within this second
    folder.rename(finished)
    shutil.rmtree(finished / SCRATCH)
    return finished


def announce(bundle: Bundle, folder: Path) -> None:
    if verdict := bundle.manifest.verdict:
        say("\n  ".join([f"Gate: {verdict.decision.replace('_', ' ')}", *verdict.reasons]))
    say(f"Model: {bundle.manifest.title}\nBundle: {bundle.path}\nReport, pictures, curves and recipe: {folder}")
    if (camera := folder / FOUND_CAMERA).exists():
        say(f"To mask the robot's body in flight too, check {camera} and give its camera.yaml to the node")
