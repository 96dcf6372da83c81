"""Copies of bundles that carry the verdict of a blind comparison. The original never changes, and so lacks it."""

import glob
from pathlib import Path

from panoseg.bundle import Manifest
from panoseg.files.home import panoseg_home
from panoseg.store.state import StoreError


def compared_folder() -> Path:
    """The name of each copy in it begins with its bundle's id and `-against-`."""
    return panoseg_home() / "compared"


def require_unbeaten(manifest: Manifest) -> None:
    """Refuse a bundle that a comparison on this machine found worse, whichever copy of it is given."""
    for copy in sorted(compared_folder().glob(f"{glob.escape(manifest.id)}-against-*")):
        if (verdict := Manifest.read(copy).verdict) and verdict.decision == "reject":
            raise StoreError(
                f"{manifest.title} lost a blind comparison ({'; '.join(verdict.reasons)}); "
                "adapt again, or fly it at your own risk with `panoseg models deploy --force`"
            )
