"""The bundle: an immutable folder of plain data, and the only thing that travels to the robot."""

from panoseg.bundle.licence import licence_notice
from panoseg.bundle.manifest import BundleError, Manifest, Verdict, checked_name
from panoseg.bundle.provenance import Provenance, SourceLabels, SourceLog, typed_command
from panoseg.bundle.reader import BUILT_IN, Bundle

__all__ = [
    "BUILT_IN",
    "Bundle",
    "BundleError",
    "Manifest",
    "Provenance",
    "SourceLabels",
    "SourceLog",
    "Verdict",
    "checked_name",
    "licence_notice",
    "typed_command",
]
