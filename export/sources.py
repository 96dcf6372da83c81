"""Telling a bundle from the other things that MODEL can name."""

from pathlib import Path

from panoseg.bundle import BUILT_IN, Bundle
from panoseg.bundle.manifest import MANIFEST, WEIGHTS


def source_bundle(spec: str) -> Bundle | None:
    """The bundle that `spec` names, if any. Naming its weights file must not shed its verdict and ancestry."""
    if spec in BUILT_IN:
        return Bundle.open(spec)
    path = Path(spec).expanduser()
    folder = path.parent if path.name == WEIGHTS else path
    return Bundle.open(folder) if (folder / MANIFEST).is_file() else None
