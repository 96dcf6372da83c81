"""The error that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class PanosegError(Exception):
    """An expected failure. The message is one line that gives the cause and the fix."""


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with a message instead of a traceback when it fails in an expected way."""
    try:
        yield
    except (PanosegError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
