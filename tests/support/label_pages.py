"""Labelling pages on a few rendered frames: in this process, or as the real command."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np

from tests.support.logs import eventually, view

OVERLAY = "document.querySelector('#viewer .overlay').getAttribute('href')"
SIZE = 448, 224
SKY, GRASS, PATH = (70, 130, 230), (40, 150, 40), (200, 170, 130)


def write_frames(folder, count=3, seed=0):
    """Sky over grass on the left and a path on the right, with blotches that tell the frames apart."""
    folder.mkdir(parents=True, exist_ok=True)
    width, height = SIZE
    scene = np.full((height, width, 3), SKY, np.uint8)
    scene[height // 2 :, : width // 2], scene[height // 2 :, width // 2 :] = GRASS, PATH
    for number in range(count):
        rgb = cv2.addWeighted(scene, 0.85, view(1000 * seed + number, SIZE), 0.15, 0)
        cv2.imwrite(str(folder / f"{number:04}.jpg"), rgb[..., ::-1])
    return folder


def shapes_in(folder):
    """(frame, label, shape type, points) of each shape, read as any other program would."""
    return [
        (path.stem, shape["label"], shape["shape_type"], shape["points"])
        for path in sorted(folder.glob("*.json"))
        for shape in json.loads(path.read_text())["shapes"]
    ]


def planned(*arguments):
    from adapt_core.label.__main__ import parse_options  # a benchmark of the command's start needs no torch here
    from adapt_core.label.planning import plan_pages

    return plan_pages(parse_options(["--logged-bag", *map(str, arguments)]))


@contextmanager
def served(*arguments):
    """Gives the page's address."""
    from adapt_core.label.server import serving

    pages = planned(*arguments)
    with serving(pages, pages[0].options.port) as url:
        yield url


@contextmanager
def running_command(*arguments):
    """Gives the process and the page's address."""
    command = [sys.executable, "-m", "adapt_core.label", "--no-browser", "--logged-bag", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            process.kill()


class Client:
    """Sends what the page's script sends, with no browser and no socket."""

    def __init__(self, pages, number=0):
        from adapt_core.label.server import make_app

        self.page, self.http, self.root = pages[number], make_app(pages, "token").test_client(), f"/token/{number}/"

    def state(self):
        response = self.http.get(f"{self.root}state")
        assert response.status_code == 200, response.json
        return response.json["state"]

    def settled(self):
        """The state once every frame has been chosen and prepared."""
        return eventually(lambda: not (state := self.state())["activity"] and state, 240)

    def post(self, action, **arguments):
        response = self.http.post(self.root + action, json=arguments)
        assert response.status_code == 200, response.json
        return response.json

    def refusal(self, action, **arguments):
        response = self.http.post(self.root + action, json=arguments)
        assert response.status_code == 400, response.json
        return response.json["error"]

    def click(self, label, x, y, frame=0):
        return self.post("marks", frame=self.state()["frames"][frame]["id"], label=label, points=[[x, y]])

    def overlay(self, frame=0):
        """RGBA."""
        png = self.http.get(f"{self.root}frames/{self.state()['frames'][frame]['id']}/overlay.png").data
        return cv2.cvtColor(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)

    def class_at(self, x, y, frame=0):
        """At shares of the width and height."""
        overlay = self.overlay(frame)
        colour = "#" + bytes(overlay[int(y * overlay.shape[0]), int(x * overlay.shape[1]), :3]).hex()
        return next(choice["name"] for choice in self.state()["classes"] if choice["colour"] == colour)
