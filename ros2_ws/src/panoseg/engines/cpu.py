"""What the CPU back ends share: all the work before and after the network."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from panoseg.bundle import Manifest
from panoseg.engines.base import check_logits_shape, not_finite
from panoseg.engines.labelling import decode_logits
from panoseg.images.arrays import ParallelFor, Result, Size
from panoseg.images.scaling import laid_out, scale_frame
from panoseg.images.squeeze import Cuts, Layout

Network = Callable[[np.ndarray], np.ndarray]  # a contiguous image to (1, K, h, w) logits, valid until the next call
Scale = Callable[[np.ndarray, Size, ParallelFor], np.ndarray]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CpuEngine:
    def __init__(self, network: Network, manifest: Manifest, threads: int | None, scale: Scale = scale_frame) -> None:
        self._network, self._scale = network, scale
        self._manifest = manifest
        self._threads = min(threads or usable_cores(), 4)  # more only queue for the interpreter's lock
        self._pool = ThreadPoolExecutor(self._threads, "panoseg-engine")

    def __call__(self, image: np.ndarray, size: Size, cuts: Cuts = ()) -> Result:
        scaled = laid_out(image, Layout(size, cuts), lambda part, to: self._scale(part, to, self._parallel_for))
        logits = self._network(scaled)
        check_logits_shape(logits.shape, size, self._manifest)
        if not np.isfinite(logits).all():
            raise not_finite(self._manifest)
        return decode_logits(logits[0], self._manifest.stride, self._manifest.seamless, self._parallel_for)

    def close(self) -> None:
        self._pool.shutdown()
        del self._network, self._scale

    def _parallel_for(self, work: Callable[[range], None], items: range) -> None:
        count = max(1, min(self._threads, len(items)))
        others = [self._pool.submit(work, items[index::count]) for index in range(1, count)]
        work(items[::count])
        for other in others:
            other.result()
