"""Which pages the options ask for: one for each camera."""

import hashlib
import os
import re
from dataclasses import fields, replace
from pathlib import Path

from adapt_core.adaptation.checks import check_jobs
from adapt_core.adaptation.job import Job, plan_jobs
from adapt_core.adaptation.options import InputOptions, RunOptions
from adapt_core.clicks.folder import LabelFolder
from adapt_core.label.class_page import ClassPage
from adapt_core.label.comparison_page import ComparisonPage
from adapt_core.label.options import LabelOptions
from adapt_core.label.page import Page
from adapt_core.label.wire_page import WirePage
from adapt_core.models.loading import find_weights
from panoseg.bundle import Bundle
from panoseg.errors import PanosegError
from panoseg.files.durable import require_writable
from panoseg.files.home import panoseg_home


def plan_pages(options: LabelOptions) -> list[Page]:
    against = Bundle.open(options.against) if options.against else None
    if against and not options.model:
        options = replace(options, task=options.task or against.manifest.task)
    # The frames and the model are those that `run` would take. The labels need not exist yet.
    shared = {field.name for field in fields(InputOptions)} - {"labels", "classes"}
    jobs = plan_jobs(RunOptions(**{name: getattr(options, name) for name in shared}))
    check_jobs(jobs)
    if options.model:
        find_weights(options.model)
    if len(jobs) > 1 and (given := [name for name in ("labels", "classes") if getattr(options, name)]):
        cameras = ", ".join(job.camera_name for job in jobs)
        raise PanosegError(f"there are logs of the cameras {cameras}, and --{given[0]} fits one; add --camera-name")
    return [_page(job, options, against) for job in jobs]


def _page(job: Job, options: LabelOptions, against: Bundle | None) -> Page:
    folder = LabelFolder((options.labels or default_folder(job)).expanduser().absolute())
    require_writable(folder.path)
    if against:
        return ComparisonPage(job, folder, options, against)
    for recording in job.recordings:
        # The copies of labelled frames would count as further frames of the recording.
        if folder.path.resolve().is_relative_to(recording.path.resolve()) and not folder.names():
            raise PanosegError(f"--labels {folder.path} is in the recording {recording.path}; give a folder outside it")
    return (WirePage if job.head.sees_wires else ClassPage)(job, folder, options)


def default_folder(job: Job) -> Path:
    """A camera's flights share one, so that a later flight finds the clicks. Any other recording has its own."""
    if job.logs:
        parts = [job.logs[-1].info.robot, job.camera_name]
    else:
        path = job.recordings[0].path.resolve()
        parts = [path.stem[:60], job.camera_name, hashlib.sha256(os.fsencode(path)).hexdigest()[:6]]
    return panoseg_home() / "labels" / re.sub(r"[^\w-]", "_", "-".join(filter(None, parts)))
