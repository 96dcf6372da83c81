"""From a bundle to an engine that has been shown to give the right masks."""

import json
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from panoseg.bundle import Bundle
from panoseg.engines.agreement import disagreement
from panoseg.engines.base import Backend, Engine, EngineError, WrongOutput
from panoseg.engines.cache import CacheEntry, engine_file
from panoseg.engines.device_loss import DeviceLost, device_loss
from panoseg.files.home import panoseg_home
from panoseg.images.arrays import size_of

TRIES = 3  # of a precision that fails with an error, which may pass. Wrong masks would only come again
_PASSED = "passed"  # holds the precision that matched the references, if one has, and the failures before it

logger = logging.getLogger(__name__)


class ReferenceMismatch(EngineError):
    """Even in fp32, the engine does not reproduce the bundle's reference masks."""


class _WrongMasks(WrongOutput):
    """At one precision."""


class Failure(NamedTuple):
    """Why a faster precision is not in use."""

    precision: str
    reason: str
    tries_left: int

    def __str__(self) -> str:
        return f"not in {self.precision}{' for now' if self.tries_left else ''}: {self.reason}"


class CheckedEngine(NamedTuple):
    engine: Engine
    precision: str
    failures: list[Failure]


def cache_entry(bundle: Bundle, backend: Backend, cache: Path | None = None) -> CacheEntry:
    content = bundle.manifest.model_dump(exclude={"id", "verdict"})
    folder = Path(cache or panoseg_home() / "engines")
    return CacheEntry(folder, backend.name, backend.identity, backend.precisions, content)


def load_checked(bundle: Bundle, backend: Backend, cache: Path | None, retry: bool = True) -> CheckedEngine:
    """The fastest engine that matches the reference masks. Only a new engine is checked.

    With `retry`, a faster precision that met an error earlier is built again. Until it passes, the cached engine stays.
    A build that loses the GPU ends this call, and the next process goes on from the precision after it.
    """
    entry = cache_entry(bundle, backend, cache)
    cached, failures = _read_record(entry)
    for precision in backend.precisions:
        if precision == cached:
            try:
                return CheckedEngine(backend.load(bundle, precision, entry), precision, list(failures.values()))
            except DeviceLost:
                raise
            except EngineError as error:
                logger.info("building the engine again: %s", error)
                entry.remove(_PASSED)
                cached = None
        earlier = failures.get(precision)
        if earlier and not (retry and cached and earlier.tries_left):
            continue
        tries_left = (earlier.tries_left if earlier else TRIES) - 1
        was_lost = device_loss()
        try:
            engine = _build(bundle, backend, precision, entry)
        except (EngineError, MemoryError) as error:
            # A slower precision needs more memory, so a lack of it leaves only an engine that is already there.
            is_final = precision == backend.precisions[-1] or (isinstance(error, MemoryError) and not cached)
            if is_final or (was_lost and isinstance(error, DeviceLost)):
                raise _explained(error, bundle, backend, precision) from error.__cause__
            if isinstance(error, DeviceLost):
                failures[precision] = Failure(precision, "the GPU was lost during its build", tries_left)
                _write_record(entry, cached, list(failures.values()))
                raise
            failures[precision] = Failure(precision, str(error), 0 if isinstance(error, WrongOutput) else tries_left)
            logger.info("%s runs %s", bundle.manifest.id, failures[precision])
            if cached:
                _write_record(entry, cached, list(failures.values()))
            continue
        faster = [failures[each] for each in backend.precisions[: backend.precisions.index(precision)]]
        _write_record(entry, precision, faster)
        if cached:
            entry.remove(engine_file(cached))
        return CheckedEngine(engine, precision, faster)
    raise AssertionError("the last precision gives an engine or an error")


def _read_record(entry: CacheEntry) -> tuple[str | None, dict[str, Failure]]:
    precision, failures = json.loads(entry.read(_PASSED) or "[null, []]")
    return precision, {fields[0]: Failure(*fields) for fields in failures}


def _write_record(entry: CacheEntry, precision: str | None, failures: list[Failure]) -> None:
    entry.write(_PASSED, json.dumps([precision, failures]).encode())


def _explained(error: Exception, bundle: Bundle, backend: Backend, precision: str) -> Exception:
    if isinstance(error, _WrongMasks):
        return ReferenceMismatch(
            f"{bundle.manifest.id} fails its reference frames on {backend.name} in {precision}: {error}; "
            "export it again, or try another back end"
        )
    return ReferenceMismatch(str(error)) if isinstance(error, WrongOutput) else error


def _build(bundle: Bundle, backend: Backend, precision: str, entry: CacheEntry) -> Engine:
    manifest, references = bundle.manifest, bundle.references()
    with ExitStack() as on_failure:
        on_failure.callback(entry.remove, engine_file(precision))
        engine = backend.build(bundle, precision, entry)
        on_failure.callback(engine.close)
        masks = [(mask, engine(rgb, size_of(rgb)).mask) for rgb, mask in references]
        fault = disagreement(masks, manifest)
        if not fault and manifest.head.resizes_in_engine:  # the engine's own resize must undo a doubling
            rgb, own_mask = references[0][0], masks[0][1]
            doubled = engine(rgb.repeat(2, 0).repeat(2, 1), size_of(rgb)).mask
            fault = disagreement([(own_mask, doubled)], manifest)
        if not fault and backend.is_tuned and manifest.head.usual_input(manifest) != manifest.squeezed_size:
            fault = _fault_at_full_size(bundle, engine)
        if fault:
            raise _WrongMasks(fault)
        on_failure.pop_all()
    return engine


def _fault_at_full_size(bundle: Bundle, engine: Engine) -> str | None:
    """A bundle of format 1 has no mask for this size. Its engine must still run there, and give finite logits."""
    rgb, expected = bundle.full_size_reference()
    found = engine(rgb, size_of(rgb)).mask
    fault = None if expected is None else disagreement([(expected, found)], bundle.manifest)
    return fault and f"at {rgb.shape[1]}x{rgb.shape[0]}, {fault}"
