"""The command from start to end: plan the pages, serve them until Ctrl-C, and say what comes next."""

import os
import signal
import sys
import threading
import time
import webbrowser
from contextlib import suppress

from adapt_core.label.options import LabelOptions
from adapt_core.label.planning import plan_pages
from adapt_core.label.server import serving
from adapt_core.training.progress import say


def label(options: LabelOptions) -> None:
    pages = plan_pages(options)
    with serving(pages, options.port) as url:
        with suppress(KeyboardInterrupt):
            for ending in (signal.SIGINT, signal.SIGTERM):  # a shell's background job starts with SIGINT ignored
                signal.signal(ending, signal.default_int_handler)
            for page in pages:
                say(f"Clicks and answers for the camera {page.job.camera_name} are kept in {page.folder.path}")
            say(f"The page is at {url}\nPress Ctrl-C here when you have finished.")
            if not options.no_browser and _has_display():
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            while not all(page.is_useless() for page in pages):
                time.sleep(0.2)  # a signal that another thread receives would not end an endless wait
            sys.exit(1)  # each page has said why
        for page in pages:
            say(f"\n{page.farewell()}")


def _has_display() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
