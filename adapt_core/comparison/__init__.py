"""Is the new model better? Blind questions at points where two models disagree."""

from adapt_core.comparison.record import NEITHER, SKIP
from adapt_core.comparison.session import Comparison, Question, State

__all__ = ["NEITHER", "SKIP", "Comparison", "Question", "State"]
