"""The gate: vetoes that an adapted bundle must pass, as exported and without labels, before it may fly."""

from adapt_core.gate.check_set import CheckSet
from adapt_core.gate.holdout import split
from adapt_core.gate.verdict import Gate, judge

__all__ = ["CheckSet", "Gate", "judge", "split"]
