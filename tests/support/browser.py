"""Opening a page in Chromium's engine. As a script, it tells by its exit status whether this machine can."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SYSTEM_PYTHON = "/usr/bin/python3"  # the one that the distribution's PyQt is for
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_IMPORT_QT = """
try:
    from PyQt6.QtWebEngineCore import QWebEnginePage
    from PyQt6.QtWebEngineWidgets import QWebEngineView
    from PyQt6 import QtCore, QtWidgets
except ImportError:
    from PyQt5.QtWebEngineWidgets import QWebEnginePage, QWebEngineView
    from PyQt5 import QtCore, QtWidgets
"""
_DUMP_DOM = """
import os, sys

def finish(dom):
    sys.stdout.buffer.write(dom.encode())
    sys.stdout.flush()
    os._exit(0)

application = QtWidgets.QApplication(["dump-dom", *sys.argv[1:-1]])
page = QWebEnginePage()
page.loadFinished.connect(lambda loaded: page.toHtml(finish) if loaded else os._exit(1))
page.load(QtCore.QUrl(sys.argv[-1]))
application.exec()
"""


def has_chromium():
    """A snap does not count: it cannot read the tests' files."""
    path = shutil.which("chromium")
    return bool(path) and Path(path).resolve().name != "snap"


def has_qt():
    command = [SYSTEM_PYTHON, "-I", "-c", _IMPORT_QT]
    return Path(SYSTEM_PYTHON).exists() and subprocess.run(command, capture_output=True).returncode == 0


def browser_command(profile, qt_script):
    """The command and its environment. The browser keeps its own files in the folder `profile`."""
    flags, environment = CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0), dict(os.environ)
    if has_chromium():
        return ["chromium", *flags, "--headless", "--no-first-run", f"--user-data-dir={profile}"], environment
    # Its sandbox needs user namespaces, which containers and Ubuntu 24.04 deny. The page is the test's own.
    environment |= {"QT_QPA_PLATFORM": "offscreen", "QTWEBENGINE_DISABLE_SANDBOX": "1", "HOME": str(profile)}
    environment["QT_QUICK_BACKEND"] = "software"
    return [SYSTEM_PYTHON, "-I", "-c", _IMPORT_QT + qt_script, *flags], environment


def rendered_dom(page, profile):
    """The HTML file's DOM once it has loaded and run."""
    command, environment = browser_command(profile, _DUMP_DOM)
    command += ["--dump-dom", page.as_uri()]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=240).stdout.decode()


if __name__ == "__main__":
    sys.exit(not (has_chromium() or has_qt()))
