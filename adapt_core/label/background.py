"""A page's slow work, which must never keep a click waiting."""

import os
import sys
import threading
import traceback
from collections.abc import Callable

from adapt_core.training.progress import say
from panoseg.errors import PanosegError

NICENESS = 5
IDLE_SECONDS = 0.1
STOP_SECONDS = 20  # a frame's work ends sooner, and a download may hang


class Background:
    def __init__(self) -> None:
        self.notices: list[str] = []
        self.has_failed = False
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=self._run, args=[work], daemon=True))
        self._threads[-1].start()

    def rest(self) -> bool:
        """Wait a moment for more work. False when it is time to stop."""
        return not self.stopping.wait(IDLE_SECONDS)

    def notify(self, notice: str) -> None:
        """On the page and in the terminal."""
        if notice not in self.notices:
            self.notices.append(notice)
            say(notice)

    def stop(self) -> None:
        """Python can crash if it ends while a thread is inside torch."""
        self.stopping.set()
        for thread in self._threads:
            thread.join(STOP_SECONDS)

    def _run(self, work: Callable[[], None]) -> None:
        if sys.platform == "linux":  # elsewhere this would slow the whole process
            os.nice(NICENESS)
        try:
            work()
        except (PanosegError, OSError) as error:
            self._fail(str(error))
        except Exception as error:
            traceback.print_exc()
            self._fail(f"{error!r}; see the terminal. Saved clicks are not affected")

    def _fail(self, message: str) -> None:
        print(f"error: {message}", file=sys.stderr, flush=True)
        self.notices.append(f"Error: {message}")
        self.has_failed = True
