"""What adapting the wire starter to one site gains there, and what it costs elsewhere.

PANOSEG_DATA=DIR python -m benchmarks.wire_adaptation pld|town [--seeds N...] [--steps N] [--recipe FILE]

`pld` adapts to pld/log with no labels. `town` adapts to level views cut from street360/log, with clicks of
"not a wire" on the starter's largest marks there. Those views have no labels, so a click on a tram wire is a wrong one.
"""

import argparse
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np

from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.adaptation.options import RunOptions
from adapt_core.clicks.folder import LabelFolder
from adapt_core.data.frames import FrameSet
from adapt_core.data.marks import Mark
from adapt_core.wires.drawn import NOT_A_WIRE
from benchmarks.wires import report
from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.errors import one_line_errors
from panoseg.recordings.sources import read_frames
from panoseg.segmenter import Segmenter

STARTER = "powerline-starter"
SCORED = ("pld", "ttpla_flights", "town")
VIEW_SIZE, VIEW_DEGREES, VIEWS_PER_PANORAMA = (1024, 576), 80, 2

Refuted = tuple[np.ndarray, np.ndarray]  # a frame, and the (N, 2) x and y of a mark in it


def level_view(panorama: np.ndarray, yaw: float) -> np.ndarray:
    focal_length = VIEW_SIZE[0] / 2 / np.tan(np.radians(VIEW_DEGREES) / 2)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in VIEW_SIZE))
    longitude, latitude = np.arctan2(x, focal_length) + yaw, np.arctan2(y, np.hypot(x, focal_length))
    columns = longitude / (2 * np.pi) % 1 * panorama.shape[1] - 0.5
    rows = (latitude / np.pi + 0.5) * panorama.shape[0] - 0.5
    maps = columns.astype(np.float32), rows.astype(np.float32)
    return cv2.remap(panorama, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def cut_town_log(panoramas: Path, log: Path, rng: np.random.Generator) -> None:
    log.mkdir()
    for number, panorama in enumerate(FrameSet(sorted(panoramas.iterdir()))):
        for view, turns in enumerate(rng.random() + np.arange(VIEWS_PER_PANORAMA) / VIEWS_PER_PANORAMA):
            bgr = cv2.cvtColor(level_view(panorama, 2 * np.pi * turns), cv2.COLOR_RGB2BGR)
            cv2.imwrite(str(log / f"{number:03}-{view}.jpg"), bgr)


def refute_largest_marks(log: Path, labels: LabelFolder, count: int) -> list[Refuted]:
    marks = []
    with Segmenter(STARTER) as segmenter:
        geometry = Camera().geometry(segmenter.bundle.manifest.head)
        for frame in read_frames(log):
            pieces_found, pieces = cv2.connectedComponents((segmenter(frame.rgb).mask == 1).view(np.uint8))
            for piece in range(1, pieces_found):
                pixels = np.argwhere(pieces == piece)[:, ::-1]
                marks.append((frame, pixels))
    largest = sorted(marks, key=lambda mark: -len(mark[1]))[:count]
    for frame, pixels in largest:
        point = tuple((pixels[len(pixels) // 2] + 0.5).tolist())
        labels.add(labels.keep(frame, geometry), Mark(NOT_A_WIRE, (point,)))
    return [(frame.rgb, pixels) for frame, pixels in largest]


def share_still_marked(bundle: Bundle, refuted: list[Refuted]) -> float:
    with Segmenter(bundle) as segmenter:
        marked = [segmenter(rgb).mask[pixels[:, 1], pixels[:, 0]] == 1 for rgb, pixels in refuted]
    return float(np.concatenate(marked).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site", choices=("pld", "town"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help="default: the recipe's")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--corrections", type=int, default=30, help="in town; 0 is the control")
    args, data = parser.parse_args(), Path(os.environ["PANOSEG_DATA"])
    for seed in args.seeds:
        with one_line_errors(), tempfile.TemporaryDirectory() as scratch:
            log, labels, refuted = data / "pld/log", None, []
            if args.site == "town":
                cut_town_log(data / "street360/log", log := Path(scratch, "town"), np.random.default_rng(seed))
                if args.corrections:
                    refuted = refute_largest_marks(
                        log, LabelFolder(labels := Path(scratch, "labels")), args.corrections
                    )
            options = RunOptions(
                [log], task="powerline", model=STARTER, labels=labels, recipe=args.recipe, steps=args.steps, seed=seed
            )
            bundle = adapt(plan_jobs(options)[0])
            assert bundle and bundle.manifest.verdict
            print(f"seed {seed}: {bundle.manifest.verdict.decision}")
            if refuted:
                print(f"still marked: {share_still_marked(bundle, refuted):.0%} of the refuted pixels")
            report(bundle, SCORED)


if __name__ == "__main__":
    main()
