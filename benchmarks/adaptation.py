"""What `adapt_core.run` gains over the joined source model, on a panorama set's test frames.

    python -m benchmarks.adaptation SET SOURCE [--seeds 0 1 2] [--frames N] [--keep DIR] [options of adapt_core.run]

SET holds log/, test/images, test/labels and classes.yaml. The run sees only log/.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.data.frames import FrameSet
from adapt_core.gate.check_set import CheckSet, Scores
from adapt_core.models.loading import load_model
from adapt_core.run import parse_options
from export.bundle import export_bundle
from panoseg.bundle import Bundle
from panoseg.errors import one_line_errors
from panoseg.frames.folders import image_files
from panoseg.segmenter import Segmenter


def scores(bundle: Bundle, data: Path) -> Scores:
    with Segmenter(bundle) as segmenter:
        return CheckSet(data / "test/images", data / "test/labels", data / "classes.yaml").scores(segmenter)


def row(name: str, found: Scores, notes: str = "") -> str:
    classes = ", ".join(f"{group} {iou:.0f}" for group, iou in found.by_group.items())
    return f"| {name} | {found.headline:.1f} | {classes} | {notes} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("source")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--frames", type=int, help="use only so many of the log's frames, evenly spaced")
    parser.add_argument("--keep", type=Path, help="copy the bundles to this folder")
    args, options = parser.parse_known_args()
    log, source, means = FrameSet(image_files(args.set / "log")), None, []
    with one_line_errors(), tempfile.TemporaryDirectory() as work:
        (frames := Path(work, "log")).mkdir()
        for path in log.spread(args.frames or len(log)).paths:
            shutil.copy(path, frames)
        for seed in args.seeds:
            started, given = time.process_time(), [f"--logged-bag={frames}", f"--model={args.source}", f"--seed={seed}"]
            bundle = adapt(plan_jobs(parse_options([*given, *options]))[0])
            minutes, size = (time.process_time() - started) / 60, bundle.manifest.input_size
            if args.keep:
                shutil.copytree(bundle.path, args.keep / f"{args.set.name}-{size[0]}-{bundle.manifest.id}")
            if source is None:
                model, folder = load_model(args.source), Path(work, "source")
                joined = export_bundle(model, folder, task="panorama", input_size=size, frames=log.spread(1))
                print(row(f"Source at {size[0]}x{size[1]}", source := scores(joined, args.set)))
            means.append((found := scores(bundle, args.set)).headline)
            change, worst = min((iou - source.by_group[group], group) for group, iou in found.by_group.items())
            notes = f"{bundle.manifest.verdict.decision}; {worst} {change:+.1f}; {minutes:.1f} CPU minutes"
            print(row(f"Seed {seed}", found, notes), flush=True)
    print(f"| Mean | {np.mean(means):.1f} | | |")


if __name__ == "__main__":
    main()
