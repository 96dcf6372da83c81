"""Logged frames with the labels that a model gave them, on disk, so that a crop costs only its own pixels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from adapt_core.training.device import process_group
from panoseg.files.durable import replacing


class LabelledLog:
    def __init__(self, folder: Path, count: int, earlier: Sequence[Path] = ()) -> None:
        """`earlier` are the folders of other labellings of these frames. What they hold already is stored once."""
        self.folder, self.count, self.earlier = folder, count, earlier
        folder.mkdir(parents=True, exist_ok=True)

    def __len__(self) -> int:
        return self.count

    def missing(self) -> list[int]:
        """The frames that this process has yet to label."""
        processes = process_group()
        mine = range(processes.process_index, self.count, processes.num_processes)
        return [index for index in mine if not self.has(index)]

    def has(self, index: int) -> bool:
        return (self.folder / str(index)).exists()

    def size_bytes(self) -> int:
        folders = (self.folder / str(index) for index in range(self.count))
        return sum(path.stat().st_size for folder in folders for path in folder.glob("*.npy"))

    def write(self, index: int, **arrays: np.ndarray) -> None:
        with replacing(self.folder / str(index)) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                if not self._linked(index, array, draft / f"{name}.npy"):
                    np.save(draft / name, np.ascontiguousarray(array))

    def read(self, index: int, name: str) -> np.ndarray:
        return np.load(self.folder / str(index) / f"{name}.npy", mmap_mode="r")

    def _linked(self, index: int, array: np.ndarray, path: Path) -> bool:
        for twin in (folder / str(index) / path.name for folder in self.earlier):
            with suppress(OSError):  # no such file, or a file system with no hard links
                stored = np.load(twin, mmap_mode="r")
                if stored.dtype == array.dtype and np.array_equal(stored, array):
                    path.hardlink_to(twin)
                    return True
        return False
