"""What a node says about itself on /diagnostics."""

import os
import shlex
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from panoseg.heads import Task, head_of
from panoseg.serving.service import Service

_BAD_FRAME_NOTICE_S = 5.0
_BLIND_NOTICE_S = 0.4  # so that no blind frame falls between two reports
_MANY_SKIPPED = 10  # more than a swap or a burst explains
_STUCK_ENGINE_S = 10.0


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Problem:
    level: Level
    text: str
    in_console: bool = False  # its source has written it there already


def problems(service: Service, explain_silence: Callable[[], str]) -> list[Problem]:
    """Worst first. `explain_silence` says why no message arrives."""
    found = [*_frame_problems(service, explain_silence), *_model_problems(service)]
    if service.recorder and (status := service.recorder.status()).problem:
        text = f"logging has stopped: {status.problem}" if status.stopped else status.problem
        found.append(Problem(Level.WARN, text, in_console=True))
    return sorted(found, key=lambda problem: -problem.level)


def figures(service: Service) -> dict[str, str]:
    model, swapper, probation = service.models.serving, service.swapper, service.swapper.probation
    values: dict[str, object] = {
        "robot": service.origin.robot,
        "camera": service.origin.camera,
        "task": service.origin.task,
        "topic": service.origin.topic,
        "model_id": model.manifest.id if model else "",
        "model_name": (model.manifest.name or "") if model else "",
        "classes": ", ".join(model.manifest.classes) if model else "",
        "backend": model.segmenter.backend if model else "",
        "precision": model.segmenter.precision if model else "",
        "precision_reason": "; ".join(map(str, model.segmenter.failures)) if model else "",
        "projection": service.camera.projection or "undeclared",
        "preparing": swapper.preparing,
        "held": swapper.held,
        "on_probation": probation is not None,
        "probation_frames_left": probation.frames_left if probation else 0,
        "swaps": swapper.swaps,
        "last_swap": swapper.last_swap,
    }
    if service.pipeline:
        traffic = service.pipeline.traffic
        values |= {
            "decoder": service.pipeline.streams.status,
            "input_rate_hz": f"{traffic.frames.rate_hz():.1f}",
            "mask_rate_hz": f"{traffic.masks.rate_hz():.1f}",
            "latency_ms": f"{traffic.masks.median() * 1000:.1f}",
            "engine_ms": f"{traffic.engine.median() * 1000:.1f}",
            "frames": traffic.frames.count,
            "masks": traffic.masks.count,
            "skipped_frames": traffic.skipped.count,
            "bad_frames": traffic.bad.count,
            "last_bad_frame": traffic.last_error,
            "blind_frames": traffic.blind.count,
        }
    if service.recorder:
        status = service.recorder.status()
        values |= {
            "log": status.log,
            "logged_frames": status.frames,
            "log_dropped_frames": status.dropped,
            "logs_deleted": status.deleted,
            "log_used_mb": status.used_bytes // 10**6,
            "log_free_mb": status.free_bytes // 10**6,
        }
    return {name: str(value) for name, value in values.items()}


def install_command(camera: str, task: Task, home: Path | None = None) -> str:
    store = f"{os.environ.get('USER', 'user')}@{socket.gethostname()}" + (f":{home}" if home else "")
    words = ["python", "-m", "export", head_of(task).default_model, "--deploy", store]
    return shlex.join(words if camera == task else [*words, "--camera-name", camera])


def _model_problems(service: Service) -> Iterator[Problem]:
    swapper = service.swapper
    if swapper.store_problem:
        yield Problem(Level.WARN, swapper.store_problem)
    if swapper.setback:
        yield Problem(Level.WARN, swapper.setback, in_console=True)
    if swapper.hold_topic_is_silent:
        yield Problem(Level.WARN, f"swaps are held, since nothing was heard on {service.settings.swap.hold_topic}")
    if model := service.models.serving:
        if warning := model.segmenter.precision_warning:
            yield Problem(Level.WARN, warning)
        return
    if swapper.preparing or not swapper.has_looked:
        yield Problem(Level.WARN, "no masks yet: the first model is being prepared", in_console=True)
    elif swapper.will_retry or swapper.store_problem:
        yield Problem(Level.ERROR, "no model could be loaded, so frames are only logged; run `panoseg doctor`")
    elif swapper.held_by_store:
        yield Problem(Level.ERROR, "no model, and swaps are held; run `panoseg models release`")
    else:
        home = service.store.home if service.settings.home else None
        command = install_command(service.origin.camera, service.origin.task, home)
        yield Problem(Level.ERROR, f"no model, so frames are only logged; on the workstation run `{command}`")


def _frame_problems(service: Service, explain_silence: Callable[[], str]) -> Iterator[Problem]:
    pipeline, patience = service.pipeline, service.settings.stale_after_s
    if pipeline is None:
        yield Problem(Level.WARN, "inactive", in_console=True)
        return
    traffic = pipeline.traffic
    if traffic.messages.quiet_s > patience:
        if traffic.messages.count:
            yield Problem(Level.ERROR, f"the camera is stale, with no frame for {patience:g} s: {explain_silence()}")
        elif time.monotonic() - pipeline.started > patience:
            yield Problem(Level.ERROR, f"no frames: {explain_silence()}")
        else:
            yield Problem(Level.WARN, "waiting for the first frame", in_console=True)
    elif traffic.frames.quiet_s > patience and traffic.bad.quiet_s > patience:
        yield Problem(Level.WARN, "video arrives, and waits for a key frame")
    elif traffic.is_blind or traffic.blind.quiet_s < _BLIND_NOTICE_S:
        yield Problem(Level.ERROR, f"the camera is blind, so masks say unknown: {traffic.last_blindness}")
    if traffic.skipped.in_window() > max(_MANY_SKIPPED, traffic.masks.in_window()):
        yield Problem(Level.WARN, "most frames get no mask, since the model is too slow for this camera")
    if pipeline.streams.lacks_hardware:
        yield Problem(Level.WARN, f"frames are decoded in {pipeline.streams.status}")
    if pipeline.deduplicator.colour_is_lost:
        yield Problem(Level.WARN, "the compressed topic has lost the camera's colour; let the node read the raw one")
    if traffic.bad.quiet_s < _BAD_FRAME_NOTICE_S:
        level = Level.ERROR if traffic.masks.quiet_s > patience else Level.WARN
        yield Problem(level, f"bad frame: {traffic.last_error}")
    if pipeline.engine_busy_s > _STUCK_ENGINE_S:
        yield Problem(Level.ERROR, f"the engine has spent over {_STUCK_ENGINE_S:g} s on one frame")
