"""360SFUDA++ taken apart: the labels of each projection, and what each term of the loss adds.

    python -m benchmarks.sfuda_terms labels SET --model SOURCE
    python -m benchmarks.sfuda_terms source SET --model SOURCE --steps N [--seeds 0 1 2]
    python -m benchmarks.sfuda_terms target SET --model SOURCE --steps N [--seeds 0 1 2] [--rows ROW...]

SET is as for gate_table. `labels` scores the source's pseudo-labels of the test frames, and `source` scores the strips'
after fine-tuning the source. `target` trains every row on the labels of a default run of 160 steps, and rows with one
seed on the same samples.
Agreement is the mIoU against the default recipe's teacher. Models run in PyTorch, with joined edges.
The same command resumes, from its folder under --work.
"""

import argparse
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch

from adapt_core.data.frames import FrameSet
from adapt_core.gate import split
from adapt_core.gate.panorama_vetoes import mean_iou
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from adapt_core.panoramas.body import find_body
from adapt_core.recipes.reading import read_recipe
from adapt_core.sfuda.adaptation import Adaptation
from adapt_core.sfuda.extraction import Extraction
from adapt_core.sfuda.method import SfudaSettings
from adapt_core.sfuda.source_tuning import SourceTuning
from adapt_core.sfuda.views import Views
from adapt_core.training.identity import run_folder
from adapt_core.training.inference import as_teacher, logits_of
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.parts import TrainingInputs
from adapt_core.training.pixelwise import argmax_labels
from export.arguments import parse_size
from export.bundle import export_bundle
from export.wrapping import WrapLongitude
from panoseg.camera import Camera
from panoseg.frames.folders import image_files
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import scale_frame
from panoseg.labels.forms import Labels
from panoseg.scoring.scores import ClassScorer

DEFAULTS = SfudaSettings()
LABELLED_RUN = Schedule(steps=160)
AT_INPUT_SIZE = {"most_zoom": 1, "cuts": [{}], "colours": {"most_gain": 1, "most_cast": 1}}
TARGET_ROWS: dict[str, dict] = {
    "sup": {"losses": ["sup"]},
    **{f"sup+{term}": {"losses": ["sup", term]} for term in ("un", "ppa", "cda", "bns")},
    "all": {},
    "as-printed": {"balance": 0, "prototype_weight": 1, "bns_weight": 1},
    "sup-unbalanced": {"losses": ["sup"], "balance": 0},
}


def stretched(mask: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


class Study:
    def __init__(self, data: Path, model: str, input_size: Size, work: Path) -> None:
        self.data, self.source, log = data, load_model(model), FrameSet.of_files(image_files(data / "log"))
        self.log, self.test = log.pick(split(len(log))[0]), FrameSet.of_files(image_files(data / "test/images"))
        self.size = network_size(size_of(log[0]), input_size)
        self.latitudes = Camera().geometry().vertical_range(size_of(log[0]))
        self.body = find_body(log, self.size, self.latitudes)
        self.labels = Labels(data / "test/labels", self.source.classes, data / "classes.yaml")
        self.work = run_folder(work, self.source, log, self.size, DEFAULTS)

    def views(self, settings: SfudaSettings) -> Views:
        return Views.of(self.source, self.log, self.size, self.body, settings)

    @cached_property
    def images(self) -> list[np.ndarray]:
        return [scale_frame(rgb, self.size) for rgb in self.test]

    @cached_property
    def truths(self) -> list[np.ndarray]:
        return [self.labels.read(self.data / "test/labels" / f"{path.stem}.png") for path in self.test.paths]

    @cached_property
    def teachers_masks(self) -> list[np.ndarray]:
        path, settings = self.work / "teacher.npy", read_recipe("default", "panorama").teacher
        assert settings
        if not path.exists():
            frames = self.log.spread(1)
            bundle = export_bundle(
                self.source, self.work / "bundle", task="panorama", input_size=self.size, frames=frames
            )
            inputs = TrainingInputs(bundle, bundle, self.log, self.size, self.body, self.latitudes, self.work)
            teacher = settings.build(self.source, inputs)
            np.save(path, [self.mask_of(teacher(rgb)) for rgb in self.test])
        return list(np.load(path))

    @cached_property
    def knowledge(self) -> LabelledLog:
        folder = self.work / "knowledge"
        if (summary := folder / "summary.json").exists():
            return LabelledLog(folder, json.loads(summary.read_text())["frames"])
        views = self.views(DEFAULTS)
        tuned, rest = DEFAULTS.tuned_source(self.source, self.log, views, LABELLED_RUN, self.work / "source")
        extraction = Extraction(tuned, views, self.latitudes, DEFAULTS)
        return label_in_time(self.log, extraction, rest, folder, DEFAULTS.labelling)[0]

    def mask_of(self, scores: torch.Tensor) -> np.ndarray:
        return argmax_labels(scores, self.size[::-1])[0].byte().cpu().numpy()

    def erp_masks(self, model: SegmentationModel) -> list[np.ndarray]:
        with WrapLongitude():
            logits = [logits_of(as_teacher(model), image) for image in self.images]
        return [self.mask_of(one) for one in logits]

    def strip_masks(self, source: SegmentationModel, settings: SfudaSettings) -> Iterable[np.ndarray]:
        extraction = Extraction(source, self.views(settings), self.latitudes, settings)
        for rgb, image in zip(self.test, self.images, strict=True):
            yield extraction.from_strips(extraction.shown(rgb), extraction.turns_of(image))[0][0].byte().cpu().numpy()

    def patch_masks(self, settings: SfudaSettings) -> Iterable[np.ndarray]:
        extraction = Extraction(self.source, self.views(settings), self.latitudes, settings)
        return (extraction.from_patches(extraction.shown(rgb)[0])[0][0].byte().cpu().numpy() for rgb in self.test)

    def print_row(self, name: str, masks: Iterable[np.ndarray]) -> None:
        scorer, triples = ClassScorer(self.labels.groups, self.source.classes), []
        scene = np.ones(self.size[::-1]) if self.body is None else ~self.body
        for mask, truth, taught in zip(masks, self.truths, self.teachers_masks, strict=True):
            scorer.add(scorer.compare(stretched(mask, size_of(truth)), truth))
            triples.append((stretched(mask, self.size), taught, scene / scene.sum()))
        scores = scorer.scores()
        by_class = ", ".join(f"{group} {iou:.0f}" for group, iou in scores["iou"].items())
        print(f"| {name} | {scores['miou']:.1f} | {100 * mean_iou(triples):.1f} | {by_class} |", flush=True)


def score_labels(study: Study) -> None:
    small = DEFAULTS.changed(AT_INPUT_SIZE | {"patch_share": 224 / study.size[0]})
    study.print_row("strips of the input", study.strip_masks(study.source, small))
    study.print_row("tangent patches of 224 px", study.patch_masks(small))
    study.print_row("strips", study.strip_masks(study.source, DEFAULTS))
    study.print_row("tangent patches", study.patch_masks(DEFAULTS))


def score_source_terms(study: Study, schedule: Schedule) -> None:
    for term in ("sft", "bns"):
        name, settings = f"{term}, seed {schedule.seed}", DEFAULTS.changed({"losses": ["sup", term]})
        tuning = SourceTuning(study.source, study.log, study.views(settings), settings)
        tuned = train(tuning, schedule, run_folder(study.work, "source", settings, schedule), name)
        study.print_row(f"strips after {name}", study.strip_masks(tuned, settings))


def score_target_terms(study: Study, schedule: Schedule, rows: list[str]) -> None:
    log = study.knowledge
    for row in rows:
        name, settings = f"{row}, seed {schedule.seed}", DEFAULTS.changed(TARGET_ROWS[row])
        adaptation = Adaptation(study.source, log, settings, schedule.steps)
        study.print_row(
            name, study.erp_masks(train(adaptation, schedule, run_folder(study.work, settings, schedule), name))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("labels", "source", "target"))
    parser.add_argument("set", type=Path)
    parser.add_argument("--model", default="efficientvit-b0-cityscapes")
    parser.add_argument("--input-size", type=parse_size, default=(1024, 512))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--rows", nargs="+", choices=TARGET_ROWS, default=list(TARGET_ROWS), help="for target")
    parser.add_argument("--work", type=Path, default=Path("out/sfuda-terms"))
    args = parser.parse_args()
    if (args.part == "labels") != (args.steps is None):
        parser.error("source and target need --steps, and labels takes none")
    study = Study(args.set, args.model, args.input_size, args.work)
    print("| | mIoU | Agreement | IoU by class |\n|---|---|---|---|")
    study.print_row("the source on the whole input", study.erp_masks(study.source))
    if args.part == "labels":
        score_labels(study)
    elif args.part == "source":
        study.print_row("strips", study.strip_masks(study.source, DEFAULTS))
    for seed in args.seeds:
        if args.part == "source":
            score_source_terms(study, Schedule(args.steps, seed=seed))
        elif args.part == "target":
            score_target_terms(study, Schedule(args.steps, seed=seed), args.rows)


if __name__ == "__main__":
    main()
