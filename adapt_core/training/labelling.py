"""Having a teacher label as much of a log as the schedule and the disk can afford."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from adapt_core.data.frames import FrameSet
from adapt_core.training.device import process_group
from adapt_core.training.disk import GB, require_room, spare_bytes
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.loop import Schedule
from adapt_core.training.progress import ProgressBar, say
from adapt_core.training.settings import LabellingSettings
from adapt_core.training.time_left import RunClock, run_clock
from panoseg.files.durable import replacing

Labeller = Callable[[np.ndarray], dict[str, np.ndarray]]


def label_in_time(
    frames: FrameSet,
    label: Labeller,
    schedule: Schedule,
    folder: Path,
    settings: LabellingSettings,
) -> tuple[LabelledLog, Schedule]:
    """The labelled frames, which are the first of `frames.by_variety()`, and what is left of the schedule."""
    processes, summary, clock = process_group(), folder / "summary.json", run_clock(schedule.steps, schedule.minutes)
    is_labelled = summary.exists()
    processes.wait_for_everyone()
    if not is_labelled:
        planned, limit = _planned(frames, schedule, settings)
        log = LabelledLog(folder, planned, [done.parent for done in folder.parent.glob(f"*/{summary.name}")])
        started, allowed = time.monotonic(), 60 * settings.time_share * (schedule.minutes or np.inf)
        cut_short = _label(frames.by_variety(), label, log, allowed, settings, clock)
        processes.wait_for_everyone()
        if processes.is_main_process:
            count = next((place for place in range(planned) if not log.has(place)), planned)
            if count < planned:
                limit = cut_short or "another process ran out of time or disk"
            seconds = min(allowed, time.monotonic() - started)
            with replacing(summary) as draft:
                draft.write_text(json.dumps({"frames": count, "seconds": seconds, "limit": limit}))
        processes.wait_for_everyone()
    spent = json.loads(summary.read_text())
    if spent["frames"] < len(frames):
        say(f"Using {spent['frames']:,} of {len(frames):,} frames, chosen for variety: {spent['limit']}")
    else:
        say(f"Using all {len(frames):,} frames")
    clock.stage_ended(0, spent["seconds"])
    minutes = schedule.minutes and schedule.minutes - spent["seconds"] / 60
    return LabelledLog(folder, spent["frames"]), replace(schedule, minutes=minutes)


def _planned(frames: FrameSet, schedule: Schedule, settings: LabellingSettings) -> tuple[int, str]:
    """How many frames are worth labelling, and why no more."""
    limits = [(frames.view_count(), "the others show the same views")]
    if schedule.steps:
        limits.append((schedule.steps // settings.steps_per_frame, "more would need more steps"))
    count, limit = min(limits)
    count = min(max(count, settings.fewest_frames), len(frames))
    if count > settings.most_frames:
        return settings.most_frames, "that is the recipe's labelling.most_frames"
    return count, limit


def _label(
    frames: FrameSet, label: Labeller, log: LabelledLog, allowed: float, settings: LabellingSettings, clock: RunClock
) -> str | None:
    """Fill this process's places in `log`, within `allowed` seconds. Returns why it stopped early, if it did."""
    started, processes, stored = time.monotonic(), process_group().num_processes, log.size_bytes()
    most_bytes = settings.most_gigabytes * GB
    require_room(log.folder, 0, "for the teacher's labels")
    with ProgressBar("labelling") as bar:
        for place in log.missing():
            is_needed = place < settings.fewest_frames
            if not is_needed and time.monotonic() - started > allowed:
                return "the teacher has time for no more"
            arrays = label(frames[place])
            size = processes * sum(array.nbytes for array in arrays.values())  # each process adds such a frame
            if is_needed:
                require_room(log.folder, size, "for the teacher's labels")
            elif stored + size > most_bytes:
                return f"their labels fill the {settings.most_gigabytes:g} GB of the recipe's labelling.most_gigabytes"
            elif size > spare_bytes(log.folder):
                return f"the disk of {log.folder} is too full for more"
            log.write(place, **arrays)
            stored, seconds = stored + size, time.monotonic() - started
            share = max((place + 1) / len(log), seconds / allowed, stored / most_bytes)
            bar.update(share, f"{place + 1} frames; {clock.while_labelling(share, seconds)}")
    return None
