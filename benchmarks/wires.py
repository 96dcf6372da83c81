"""A wire model's scores on every wire set, through `Segmenter` and replay's scorer.

PANOSEG_DATA=DIR python -m benchmarks.wires [--model BUNDLE] [--only SET...]
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks.wire_sets import SETS
from panoseg.bundle import Bundle
from panoseg.errors import one_line_errors
from panoseg.scoring.scores import WireScorer
from panoseg.segmenter import Segmenter

COLUMNS = {
    "IoU": "iou",
    "precision": "precision_at_tolerance",
    "recall": "recall_at_tolerance",
    "false pixels %": "false_wire_pixels_percent",
    "frames with a false wire %": "false_wire_frames_percent",
}


def report(model: str | Bundle, sets: Sequence[str]) -> None:
    with Segmenter(model) as segmenter:
        print(f"{segmenter.bundle.manifest.id} on {segmenter.backend} in {segmenter.precision}")
        for name in sets:
            pairs, tolerance = SETS[name]
            scorer, blind = WireScorer(segmenter.bundle.manifest.classes, tolerance), 0
            for rgb, label in pairs(Path(os.environ["PANOSEG_DATA"])):
                scorer.add(scorer.compare(segmenter(rgb).mask, label))
                blind += bool(segmenter.blindness)
            scores = scorer.scores()
            widths = {width: recall for width, recall in scores["recall_by_width"].items() if recall is not None}
            figures = ", ".join(f"{title} {scores[key]}" for title, key in COLUMNS.items())
            print(f"{name} at {tolerance} px: {figures}, blind frames {blind}\n  recall by width: {widths}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="powerline-starter")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS), metavar="SET", help=", ".join(SETS))
    args = parser.parse_args()
    with one_line_errors():
        report(args.model, args.only)


if __name__ == "__main__":
    main()
