"""The models that a run starts from and is judged against."""

import shutil
from pathlib import Path
from typing import NamedTuple

from adapt_core.adaptation.job import Job
from adapt_core.data.frames import FrameSet
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from adapt_core.training.progress import say
from export.bundle import export_bundle, fitted_input_size
from export.sources import source_bundle
from panoseg.bundle import Bundle
from panoseg.files.durable import replacing
from panoseg.files.home import panoseg_home
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import GRID, Size, size_of
from panoseg.store import Store


class Lineage(NamedTuple):
    parent: Bundle  # training starts from its weights
    original: Bundle  # the parent's ancestor that was never adapted, or the parent if that is lost


def input_size_for(job: Job, frames: FrameSet) -> Size:
    if job.options.input_size:
        return fitted_input_size(job.options.input_size, job.task)
    bundle = (job.logged_model or job.slot.current()) if job.is_from_scratch else source_bundle(job.model)
    size = bundle.manifest.input_size if bundle else job.head.default_input_size
    return network_size(size_of(frames[0]), size) if job.head.wraps else size


def gather(job: Job, frames: FrameSet, folder: Path) -> None:
    """Copy the lineage into the run, so that a store or a recorder that moves on takes nothing from under it."""
    with replacing(folder) as draft:
        parent = source_bundle(job.model) or export_bundle(
            load_model(job.model),
            draft / "exported",
            task=job.task,
            input_size=input_size_for(job, frames),
            frames=frames.spread(2),
        )
        for name, bundle in Lineage(parent, original_of(parent, job))._asdict().items():
            bundle.copy_to(draft / name)


def gather_new(job: Job, network: SegmentationModel, frames: FrameSet, folder: Path) -> None:
    """A network that has yet to learn is its own original. It never runs as a bundle, so the smallest input will do."""
    with replacing(folder) as draft:
        start = export_bundle(network, draft / "parent", task=job.task, input_size=(GRID, GRID), frames=frames[:1])
        start.copy_to(draft / "original")


def gathered(folder: Path) -> Lineage:
    return Lineage(*(Bundle.open(folder / name) for name in Lineage._fields))


def to_be_replaced(job: Job, parent: Bundle, folder: Path) -> dict[str, Bundle]:
    """Copies of the models that fly at this moment, "running" among them. The parent stands in if none is known."""
    slot, logged = job.slot_now(), job.logged_model
    if logged and slot.has_withdrawn(logged):
        logged = None
    found, is_foreign = slot.flying(), logged is not None and not slot.knows(logged)
    # Without --deploy, this machine's store may be no robot's, nor the one that the log's model came from.
    if job.options.deploy is None and (is_foreign or not slot.current()):
        found = {}
    if logged and (is_foreign or not found):
        found["logged" if found else "running"] = logged
    replaced = {"running": parent} | found
    if job.is_from_scratch:  # the parent knows nothing
        replaced = found
    elif replaced["running"].manifest.classes != parent.manifest.classes:
        title = replaced["running"].manifest.title
        say(f"The running model {title} has other classes, so the gate compares with the starting model")
        # Only a teacher lets the gate match classes by name.
        replaced["starting" if job.head.wraps else "running"] = parent
    shutil.rmtree(folder, ignore_errors=True)
    for name, bundle in replaced.items():
        bundle.copy_to(folder / name)
    return {name: Bundle.open(folder / name) for name in replaced}


def kept_original(root_id: str) -> Path:
    return panoseg_home() / "originals" / root_id


def original_of(parent: Bundle, job: Job) -> Bundle:
    """The workstation keeps each original, because later rounds learn from it again."""
    root_id = parent.manifest.root_id
    kept = kept_original(root_id)
    if not kept.exists():
        known = (parent, *(log.root_bundle for log in job.logs), Store().find(root_id))
        root = next((bundle for bundle in known if bundle and bundle.manifest.id == root_id), None)
        if root is None:
            say(f"The original model {root_id} is in no log or store here, so {parent.manifest.id} stands in for it")
            return parent
        with replacing(kept) as draft:
            root.copy_to(draft)
    return Bundle.open(kept)
