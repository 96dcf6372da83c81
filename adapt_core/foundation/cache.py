"""Arrays that took a large model seconds to compute, kept on disk for later runs, up to a limit."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from torch import nn

from panoseg.files.durable import replacing
from panoseg.files.home import panoseg_home

MOST_BYTES = 4 * 2**30
LEAST_FREE_BYTES = 2 * 2**30  # a fuller disk is left to the run itself


def cache_folder() -> Path:
    return Path(os.environ.get("PANOSEG_CACHE") or panoseg_home() / "cache").expanduser()


def weights_identity(network: nn.Module) -> str:
    """Tells a network's weights from others of the same name."""
    return f"{sum(float(weight.detach().double().abs().sum()) for weight in network.state_dict().values()):.9g}"


def entry_for(maker: str, rgb: np.ndarray) -> Path:
    """`maker` describes all that the result depends on besides the frame."""
    digest = hashlib.sha256(f"{maker} {rgb.shape}".encode())
    digest.update(np.ascontiguousarray(rgb).data)
    return cache_folder() / f"{digest.hexdigest()}.npy"


def cached(maker: str, rgb: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    entry = entry_for(maker, rgb)
    with suppress(OSError, ValueError, EOFError):  # absent, just evicted or damaged
        os.utime(entry)
        return np.load(entry)
    result = compute(rgb)
    entry.parent.mkdir(parents=True, exist_ok=True)
    evict(entry.parent, MOST_BYTES - result.nbytes)
    if shutil.disk_usage(entry.parent).free > LEAST_FREE_BYTES:
        with replacing(entry) as draft, draft.open("wb") as file:
            np.save(file, result)
    return result


def evict(folder: Path, most_bytes: int) -> None:
    """Delete the least recently used entries. The folder may be the user's, so other files stay."""
    entries = []
    for path in folder.glob("[0-9a-f]" * 64 + ".npy"):
        with suppress(FileNotFoundError):
            entries.append((path.stat().st_mtime, path.stat().st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > most_bytes:
            path.unlink(missing_ok=True)
