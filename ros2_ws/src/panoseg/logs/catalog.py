"""The logs under a home folder, and which of them make up the last flight."""

import time
from contextlib import suppress
from pathlib import Path

from panoseg.errors import PanosegError
from panoseg.logs.disk import logs_folder
from panoseg.logs.log import CLOSE_REQUESTED, Log
from panoseg.tasks import TASKS, Task

QUIET_SECONDS = 5.0
VIEWS_OF_A_FLIGHT = 2


def all_logs(home: Path, task: Task | None = None) -> list[Log]:
    """Oldest first. Hidden folders are logs on their way in or out."""
    logs = []
    for folder in logs_folder(home).glob("[!.]*"):
        with suppress(PanosegError, OSError):
            log = Log.at(folder)
            if log and log.path == folder and task in (None, log.task):
                logs.append(log)
    return sorted(logs, key=lambda log: log.info.started)


def _wait_until_closed(logs: list[Log], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(log.is_open for log in logs) and time.monotonic() < deadline:
        time.sleep(0.05)


def close_open_logs(home: Path, wait_seconds: float = 30.0) -> list[Log]:
    """Ask the recorders to end their flights. Returns the logs that stayed open."""
    logs = [log for log in all_logs(home) if log.is_open]
    for log in logs:
        with suppress(OSError):
            log.mark(CLOSE_REQUESTED)
    _wait_until_closed(logs, wait_seconds)
    return [log for log in logs if log.is_open]


def newest_flights(home: Path, wait_seconds: float = QUIET_SECONDS + 2) -> dict[Task, list[Log]]:
    """The closed logs of each task's last flight, oldest first. Waits for a camera that has only just stopped.

    What a robot logs while it stands on the bench afterwards is not a flight, unless there is nothing else.
    """
    _wait_until_closed([log for log in all_logs(home) if log.is_open], wait_seconds)
    newest = {}
    for task in TASKS:
        flights: dict[str, dict[str, Log]] = {}
        for log in all_logs(home, task):
            if log.info.frames and not log.is_open:
                flights.setdefault(log.info.flight, {})[log.info.name] = log
        recorded = [list(flight.values()) for flight in flights.values()]
        moving = [logs for logs in recorded if sum(log.info.new_views for log in logs) >= VIEWS_OF_A_FLIGHT]
        if recorded:
            newest[task] = max(moving or recorded, key=lambda logs: logs[-1].info.started)
    return newest
