"""The bundle: an immutable folder of plain data, and the only thing that travels to the robot."""

from panoseg.bundle.manifest import BundleError, Manifest, Verdict
from panoseg.bundle.reader import BUILT_IN, Bundle

__all__ = ["BUILT_IN", "Bundle", "BundleError", "Manifest", "Verdict"]
