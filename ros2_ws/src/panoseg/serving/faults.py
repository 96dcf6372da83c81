"""The ways in which a bundle does not get to serve."""

from panoseg.errors import PanosegError


class ProvedWrong(PanosegError):
    """The bundle itself is at fault, and is not tried again."""


class NeedsRestart(PanosegError):
    """The bundle may be fine, but only a new node can serve it."""


class Interrupted(Exception):
    """A hold, a newer deploy or a shutdown came first. That says nothing about the bundle."""


def explain(error: BaseException) -> str:
    """One line for any error, since an unexpected one must not stop a node either."""
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, PanosegError) else f"{type(error).__name__}: {text}".rstrip(": ")
