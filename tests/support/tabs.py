"""Using a page as a person does, with mouse and keys, through the DevTools protocol. Qt WebEngine speaks it too."""

import base64
import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from itertools import count

import websocket

from tests.support.browser import browser_command
from tests.support.logs import eventually

WINDOW = 1400, 860
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "Delete": 46}
SHIFT, CONTROL = 8, 2
_SHOW_WINDOW = """
application = QtWidgets.QApplication(["window"])
view = QWebEngineView()
view.resize(1400, 860)
view.load(QtCore.QUrl("about:blank"))
view.show()
application.exec()
"""


@contextmanager
def opened_tab(profile):
    """The browser keeps its own files in the folder `profile`."""
    profile.mkdir(parents=True, exist_ok=True)
    command, environment = browser_command(profile, _SHOW_WINDOW)
    with socket.create_server(("127.0.0.1", 0)) as free:  # unlike Chromium, Qt cannot choose a port
        environment["QTWEBENGINE_REMOTE_DEBUGGING"] = f"127.0.0.1:{free.getsockname()[1]}"
    with (profile / "stderr").open("w") as log:
        arguments = [*command, "--remote-debugging-port=0", "about:blank"]
        browser = subprocess.Popen(arguments, env=environment, stderr=log, start_new_session=True)
    try:
        eventually(lambda: _devtools_address(profile / "stderr") or browser.poll() is not None, 240)
        listening = _devtools_address(profile / "stderr")
        assert listening, (profile / "stderr").read_text(errors="replace")
        connection = websocket.create_connection(listening, 240, suppress_origin=True, http_no_proxy=["127.0.0.1"])
        try:
            yield Tab(connection)
        finally:
            connection.close()
    finally:
        os.killpg(browser.pid, signal.SIGKILL)
        browser.wait()


def _devtools_address(log):
    lines = log.read_text(errors="replace").splitlines(keepends=True)
    return next((line.split()[-1] for line in lines if line.startswith("DevTools listening") and "\n" in line), None)


class Tab:
    """`requested` lists every URL that the page asked for, and `problems` its exceptions and breaches of its CSP."""

    def __init__(self, connection):
        self._connection, self._ids, self._session = connection, count(1), {}
        self.requested, self.problems = [], []
        page = eventually(
            lambda: next((one for one in self.send("Target.getTargets")["targetInfos"] if one["type"] == "page"), None)
        )
        self._session = self.send("Target.attachToTarget", targetId=page["targetId"], flatten=True)
        for domain in ("Network", "Runtime", "Log", "Page"):
            self.send(f"{domain}.enable")
        width, height = WINDOW
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method, **parameters):
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": parameters, **self._session}))
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        message = json.loads(self._connection.recv())
        method, details = message.get("method"), message.get("params")
        if method == "Network.requestWillBeSent":
            self.requested.append(details["request"]["url"])
        elif method == "Runtime.exceptionThrown" or (
            method == "Log.entryAdded" and details["entry"]["source"] == "security"
        ):
            self.problems.append(details)
        elif method == "Page.loadEventFired":
            self._has_loaded = True
        return message

    def open(self, url):
        self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def _load(self, method, **parameters):
        self._has_loaded = False
        self.send(method, **parameters)
        while not self._has_loaded:
            self._receive()

    def value(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait(self, expression, seconds=120):
        return eventually(lambda: self.value(expression), seconds)

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(one => one.getClientRects().length).map(one => one.textContent)")

    def wait_for_text(self, selector, text):
        eventually(lambda: any(text in shown for shown in self.texts(selector)), 120)

    def press(self, *keys, modifiers=0):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 and modifiers != CONTROL else "")
            event = {"key": key, "modifiers": modifiers, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def click_at(self, x, y, button="left"):
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1)

    def click(self, selector):
        box = self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        assert box["width"], f"{selector} cannot be seen"
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click_in_frame(self, x, y, button="left"):
        """At shares of the width and height of the labelling page's frame."""
        box = self.wait("document.querySelector('#viewer[viewBox] image')?.getBoundingClientRect().toJSON()")
        self.click_at(box["x"] + x * box["width"], box["y"] + y * box["height"], button)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
