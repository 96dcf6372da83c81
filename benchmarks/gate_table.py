"""The gate's verdict on real runs, on damaged models and on broken ones, beside each one's true change in IoU.

    python -m benchmarks.gate_table SET SOURCE [--runs MODEL...] [--damage] [--sabotage MODEL] [--running MODEL]

SET holds log/, test/images and test/labels, and for panoramas classes.yaml. The gate sees only log/.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from adapt_core.adaptation.flow import teacher_of
from adapt_core.data.frames import FrameSet
from adapt_core.gate import CheckSet, Gate, split
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from adapt_core.panoramas.body import find_body
from adapt_core.recipes.reading import read_recipe
from adapt_core.training.parts import TrainingInputs
from benchmarks.damage import DAMAGES, damaged
from export.arguments import parse_size
from export.bundle import export_bundle
from panoseg.bundle import BUILT_IN, Bundle
from panoseg.bundle.manifest import MANIFEST
from panoseg.camera import Camera
from panoseg.engines.base import EngineError
from panoseg.errors import one_line_errors
from panoseg.frames.folders import image_files
from panoseg.heads import Task
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import size_of
from panoseg.images.scaling import scale_frame
from panoseg.segmenter import ReferenceMismatch, Segmenter
from tests.support.sabotage import SABOTAGES, sabotaged

CLEAR_CHANGE = 3  # points of IoU


class Table:
    def __init__(self, data: Path, input_size: tuple[int, int], work: Path) -> None:
        classes = data / "classes.yaml"
        self.task: Task = "panorama" if classes.exists() else "powerline"
        self.test = CheckSet(data / "test/images", data / "test/labels", classes if classes.exists() else None)
        self.log, self.input_size, self.work = FrameSet.of_files(image_files(data / "log")), input_size, work

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work)) / "bundle"

    def bundle(self, model: str, adapted: bool = True) -> Bundle:
        if model in BUILT_IN or Path(model, MANIFEST).exists():
            return Bundle.open(model)
        return self.exported(load_model(model), self.input_size, adapted)

    def exported(self, model: SegmentationModel, size: tuple[int, int], adapted: bool = True) -> Bundle:
        frames = self.log.spread(2)
        return export_bundle(model, self.folder(), task=self.task, input_size=size, frames=frames, adapted=adapted)

    def gate(self, source: Bundle, running: Bundle, recipe: str) -> Gate:
        """With the frames, body and teacher that a run would have."""
        training, held_out = map(self.log.pick, split(len(self.log)))
        if not source.manifest.head.wraps:
            return Gate(running, source, held_out, None, seen=training, cache=self.work / "engines")
        frame_size = size_of(self.log[0])
        size = network_size(frame_size, running.manifest.input_size)
        latitudes = Camera().geometry().vertical_range(frame_size)
        body = find_body(self.log, size, latitudes)
        camera = Camera() if body is None else Camera().with_body(body)
        inputs = TrainingInputs(running, source, training, size, camera.body_mask(frame_size), latitudes, self.work)
        teacher = teacher_of(read_recipe(recipe, self.task), inputs)
        return Gate(running, source, held_out, camera, teacher=teacher, seen=training, cache=self.work / "engines")

    def damaged(self, victim: Bundle) -> Iterator[tuple[str, Bundle]]:
        model, size = load_model(victim.path), victim.manifest.input_size
        frames = [scale_frame(rgb, network_size(size_of(rgb), size)) for rgb in self.log.spread(4)]
        for seed, (name, damage) in enumerate(DAMAGES.items()):
            yield name, self.exported(damaged(model, damage, frames, seed), size)

    def sabotaged(self, victim: Bundle) -> Iterator[tuple[str, Bundle]]:
        for name, edit in SABOTAGES[self.task].items():
            yield name, sabotaged(victim, edit, self.folder())

    def true_iou(self, bundle: Bundle) -> float:
        """A model that does not run scores nothing."""
        try:
            with Segmenter(bundle, cache=self.work / "engines") as segmenter:
                return self.test.scores(segmenter).headline or 0
        except (EngineError, ReferenceMismatch):
            return 0

    def score(self, bundle: Bundle) -> str:
        return f"{self.true_iou(bundle):.1f}"


def print_rows(table: Table, gate: Gate, start: float, candidates: Iterable[tuple[str, Bundle]], reports: Path) -> None:
    print(f"| From {start:.1f} | True change | Change in agreement, held out and overall | Verdict | Reasons |")
    print("|---|---|---|---|---|")
    gains, losses = [], []
    for name, bundle in candidates:
        verdict, change = gate.judge(bundle, reports / name), table.true_iou(bundle) - start
        keys = "running/teacher_agreement_change", "running/teacher_agreement_change_overall"
        agreement = ", ".join(f"{100 * verdict.measures[key]:+.1f}" for key in keys if key in verdict.measures)
        reasons = dict.fromkeys(reason.split(":")[0].split(" model, ")[-1] for reason in verdict.reasons)
        said = "; ".join(reasons) * (verdict.decision != "promote")
        print(f"| {name} | {change:+.1f} | {agreement} | {verdict.decision} | {said} |", flush=True)
        if abs(change) >= CLEAR_CHANGE:
            (gains if change > 0 else losses).append(verdict.decision)
    print(f"\nPromoted: {gains.count('promote')} of {len(gains)} that gain {CLEAR_CHANGE} points or more.")
    print(f"Rejected: {losses.count('reject')} of {len(losses)} that lose {CLEAR_CHANGE} points or more.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("source", help="the model that adaptation started from")
    parser.add_argument("--runs", metavar="MODEL", nargs="+", default=[], help="bundles or checkpoints")
    parser.add_argument("--running", metavar="MODEL", help="the model that flies, if not SOURCE: a later round")
    parser.add_argument("--damage", action="store_true", help="make the panorama model that flies a little worse")
    parser.add_argument("--sabotage", metavar="MODEL", help="the model to break in every way, usually a good run")
    parser.add_argument("--recipe", default="default", help="whose teacher judges")
    parser.add_argument("--input-size", type=parse_size, default=(1024, 512), help="for checkpoints")
    parser.add_argument("--reports", type=Path, help="keep each row's report in this folder")
    args = parser.parse_args()
    with one_line_errors(), tempfile.TemporaryDirectory() as work:
        table = Table(args.set, args.input_size, Path(work))
        if args.damage and table.task != "panorama":
            parser.error("--damage is for panoramas; for wires, use --sabotage")
        source = table.bundle(args.source, adapted=False)
        running = table.bundle(args.running) if args.running else source
        candidates = chain(
            ((Path(run).name.removesuffix(".safetensors"), table.bundle(run)) for run in args.runs),
            table.damaged(running) if args.damage else (),
            table.sabotaged(table.bundle(args.sabotage)) if args.sabotage else (),
        )
        gate = table.gate(source, running, args.recipe)
        print_rows(table, gate, table.true_iou(running), candidates, args.reports or Path(work))


if __name__ == "__main__":
    main()
