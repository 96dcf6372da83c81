"""A real wire node, with default settings, on `ttpla_4k` as a 4K camera stream and on `wire_video`.

PANOSEG_DATA=DIR python -m benchmarks.wire_node [--picture FILE]

It scores the masks that the node publishes. benchmarks/node_speed.py measures its rate.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.wire_sets import real
from panoseg.images.class_ids import UNLABELLED, WIRE_CLASSES
from panoseg.nodes.messages import header, image_message, jpeg_message, mask_of
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import running_node
from panoseg.recordings.sources import read_frames
from panoseg.scoring.scores import WireScorer

HZ = 30
WIRE_COLOUR, PANEL = (255, 0, 200), (640, 360)


def panel(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    painted = np.where((mask == 1)[..., None], np.uint8(WIRE_COLOUR), rgb)
    return cv2.resize(painted, PANEL, interpolation=cv2.INTER_AREA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", type=Path, help="write the masks of the first six 4K frames here")
    args = parser.parse_args()
    data = Path(os.environ["PANOSEG_DATA"])
    pairs = list(real("ttpla_4k", data))
    jpegs = [jpeg_message(path.read_bytes(), header(0)) for path in sorted((data / "ttpla_4k/test/images").iterdir())]
    raws = [image_message(rgb, header(0)) for rgb, _ in pairs]
    video = [image_message(frame.rgb, header(0)) for frame in read_frames(data / "wire_video/flight.mp4")]
    with tempfile.TemporaryDirectory() as home, running_node("powerline", Path(home)):
        for name, messages in {"4K JPEG": jpegs, "4K raw": raws}.items():
            with Probe("powerline") as probe:
                probe.wait_until_serving()
                masks, scorer = [probe.segment(message) for message in messages], WireScorer(WIRE_CLASSES)
                for mask, (_, label) in zip(masks, pairs, strict=True):
                    scorer.add(scorer.compare(mask, label))
                scores = scorer.scores()
                print(f"{name}: IoU {scores['iou']}, recall {scores['recall_at_tolerance']} at 11 px")
            time.sleep(3)  # a node keeps to one kind of message while that kind arrives
        seen = []
        with Probe("powerline", on_mask=lambda message: seen.append(mask_of(message).max())) as probe:
            probe.wait_until_serving()
            for message in video:
                probe.publish(message)
                time.sleep(1 / HZ)
        print(f"wire_video: of {len(seen)} masks, {seen.count(1)} show a wire and {seen.count(UNLABELLED)} are unknown")
    if args.picture:
        panels = [panel(rgb, mask) for mask, (rgb, _) in zip(masks, pairs, strict=True)]
        sheet = np.vstack([np.hstack(panels[:3]), np.hstack(panels[3:6])])
        cv2.imwrite(str(args.picture), sheet[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])


if __name__ == "__main__":
    main()
