"""What every back end offers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from panoseg.errors import PanosegError

if TYPE_CHECKING:
    from panoseg.bundle import Bundle
    from panoseg.engines.cache import CacheEntry

Size = tuple[int, int]  # width, height

INPUT = "image"  # uint8 RGB, (1, H, W, 3)
LOGITS = "logits"  # float32, (1, classes, H / stride, W / stride)


class Result(NamedTuple):
    mask: np.ndarray  # uint8 class ids, (H, W)
    confidence: np.ndarray  # uint8, 255 x the probability of that class


class EngineError(PanosegError):
    """A runtime is missing, or could not build, load or run an engine."""


class Engine(Protocol):
    def __call__(self, image: np.ndarray) -> Result:
        """Label one network input, (H, W, 3). The result has its size and belongs to the caller."""

    def close(self) -> None: ...


class Backend(Protocol):
    name: str
    identity: str  # the runtime's version and the device: a cached engine is valid only for these
    precisions: tuple[str, ...]  # fastest first

    def build(self, bundle: "Bundle", precision: str, cache: "CacheEntry") -> Engine:
        """Make a new engine, and leave in the cache what `load` needs."""

    def load(self, bundle: "Bundle", precision: str, cache: "CacheEntry") -> Engine:
        """The engine that `build` made, or EngineError."""


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


@contextmanager
def runtime_errors(doing: str) -> Iterator[None]:
    """Give a runtime's own exceptions, which share no base class and span many lines, as an EngineError."""
    try:
        yield
    except (PanosegError, MemoryError):
        raise
    except Exception as error:
        raise EngineError(f"{doing} failed: {' '.join(str(error).split())[-300:]}") from error
