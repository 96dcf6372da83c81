"""Keeping a run from filling its disk."""

import shutil
from pathlib import Path

from rich.filesize import decimal

from panoseg.errors import PanosegError

GB = 10**9


def spare_bytes(folder: Path) -> int:
    """What may be written there. 1 GB, or a tenth of a small disk, is left for checkpoints, bundles and others."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(GB, disk.total // 10)


def require_room(folder: Path, needed: int, purpose: str) -> None:
    if needed > (spare := spare_bytes(folder)):
        raise PanosegError(
            f"the disk of {folder} is too full {purpose} (at least {decimal(needed - spare)} short); "
            "free some space and run the same command again, or set PANOSEG_HOME to a folder on a larger disk"
        )
