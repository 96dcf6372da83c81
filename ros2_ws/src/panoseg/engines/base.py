"""What every back end offers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from panoseg.errors import PanosegError
from panoseg.heads import base as heads
from panoseg.images.arrays import Size

if TYPE_CHECKING:
    from panoseg.bundle import Bundle, Manifest
    from panoseg.engines.cache import CacheEntry

INPUT = "image"  # uint8 RGB, (1, H, W, 3)
LOGITS = "logits"  # float32, (1, classes, H / stride, W / stride)


class EngineError(PanosegError):
    """A runtime is missing, or could not build, load or run an engine."""


class WrongOutput(EngineError):
    """The network ran, and what it gave cannot be logits."""


class Engine(heads.Engine, Protocol):
    def close(self) -> None: ...


class Backend(Protocol):
    name: str
    identity: str  # the runtime's version and the device: a cached engine is valid only for these
    precisions: tuple[str, ...]  # fastest first
    is_tuned: bool  # it picks its kernels for the head's usual input, so a new engine is checked at that size too

    def build(self, bundle: "Bundle", precision: str, cache: "CacheEntry") -> Engine:
        """Make a new engine, and leave in the cache what `load` needs."""

    def load(self, bundle: "Bundle", precision: str, cache: "CacheEntry") -> Engine:
        """The engine that `build` made, or EngineError."""


def check_logits_shape(shape: tuple[int, ...], size: Size, manifest: "Manifest") -> None:
    expected = (1, len(manifest.classes), size[1] // manifest.stride, size[0] // manifest.stride)
    if shape != expected:
        raise WrongOutput(f"{manifest.id} gives logits of shape {shape}, not {expected}; export it again")


def not_finite(manifest: "Manifest") -> WrongOutput:
    return WrongOutput(f"{manifest.id} gives NaN or infinite logits; use another model")


@contextmanager
def runtime_errors(doing: str) -> Iterator[None]:
    """Give a runtime's own exceptions, which share no base class and span many lines, as an EngineError."""
    try:
        yield
    except (PanosegError, MemoryError):
        raise
    except Exception as error:
        raise EngineError(f"{doing} failed: {' '.join(str(error).split())[-300:]}") from error
