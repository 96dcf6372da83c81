"""Keeping a task's logs inside their budget and the disk above its floor."""

import fcntl
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from panoseg.errors import PanosegError
from panoseg.logs.catalog import all_logs
from panoseg.logs.disk import locked, logs_folder, remove
from panoseg.logs.log import PULLED, Log
from panoseg.tasks import Task

GB = 10**9


class NoRoom(PanosegError):
    pass


@dataclass(frozen=True)
class Limits:
    budget_bytes: float = 10 * GB
    # None is 1 GB, or a tenth of a disk smaller than 10 GB.
    floor_bytes: float | None = None

    @property
    def log_bytes(self) -> float:
        """A long flight is cut into logs of this size, so that making room never costs much of it."""
        return min(GB, self.budget_bytes / 4)


class Space:
    def __init__(self, home: Path, task: Task, limits: Limits, say: Callable[[str], object]) -> None:
        self._home, self._task, self._limits, self._say = home, task, limits, say
        self.used_bytes = 0
        self.free_bytes = 0
        self.deleted = 0

    def measure(self) -> dict[Path, int]:
        sizes = {}
        for log in self._own_logs():
            with suppress(FileNotFoundError):
                sizes[log.path] = log.size_bytes
        self.used_bytes = sum(sizes.values())
        with suppress(FileNotFoundError):
            self.free_bytes = shutil.disk_usage(logs_folder(self._home)).free
        return sizes

    def claim(self, size: int) -> None:
        """Make room for `size` more bytes, or raise NoRoom and delete nothing."""
        if self._shortfall(size)[0] > 0:
            self._make_room(size)
        self.used_bytes += size

    def _own_logs(self) -> list[Log]:
        return [log for log in all_logs(self._home, self._task) if log.is_own]

    def _shortfall(self, size: int) -> tuple[float, str]:
        disk = shutil.disk_usage(logs_folder(self._home))
        self.free_bytes = disk.free
        budget, floor = self._limits.budget_bytes, self._limits.floor_bytes
        floor = min(GB, disk.total / 10) if floor is None else floor
        return max(
            (self.used_bytes + size - budget, f"the log budget of {budget / GB:.3g} GB"),
            (floor + size - disk.free, f"the disk's free-space floor of {floor / GB:.3g} GB"),
        )

    def _make_room(self, size: int) -> None:
        sizes = self.measure()
        missing, limit = self._shortfall(size)
        with ExitStack() as locks:
            chosen = []
            for log in sorted(self._own_logs(), key=lambda log: not log.has(PULLED)):
                if missing > 0 and not log.is_open:
                    with suppress(BlockingIOError):
                        locks.enter_context(locked(log.path, fcntl.LOCK_EX | fcntl.LOCK_NB))
                        chosen.append(log)
                        missing -= sizes.get(log.path, 0)
            if missing > 0:
                raise NoRoom(f"{limit} is reached and deleting old logs would not help: free space or change the limit")
            for log in chosen:
                state = "already pulled" if log.has(PULLED) else "never pulled"
                remove(log.path)
                self.used_bytes -= sizes.get(log.path, 0)
                self.deleted += 1
                self._say(f"deleted log {log.path.name} ({state}) to keep to {limit}")
