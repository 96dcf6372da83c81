"""Teaching with clicks: a simulated person answers from a set's `answers/`, and gets one answer in twenty wrong.

    python -m benchmarks.clicks SET --clicks N [--model SOURCE] [--random] [--seeds 0 1 2]
                                [--train [--steps N] [--input-size WxH]]

The person first clicks on each class twice, and then answers questions. One about an unlabelled pixel is skipped: it
counts as read, but not as a click. The teacher that is scored is the page's: the probe, with one view of the source.
With --train, `adapt_core.run --labels` then makes the on-board model, which is scored whatever the gate says.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from adapt_core.adaptation.checks import check_jobs
from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.clicks.asking import candidate_places, most_useful
from adapt_core.clicks.classes import taught_classes
from adapt_core.clicks.folder import LabelFolder
from adapt_core.clicks.probe import ClickProbe, fit_clicks
from adapt_core.data.frames import FrameSet
from adapt_core.data.marks import Mark
from adapt_core.foundation.features import FeatureSettings, PatchFeatures, sample
from adapt_core.gate import split
from adapt_core.models.base import resize
from adapt_core.models.loading import load_model
from adapt_core.run import parse_options
from adapt_core.training.inference import as_teacher, logits_of
from export.wrapping import WrapLongitude
from panoseg.camera import Camera
from panoseg.frames.folders import image_files
from panoseg.frames.stills import file_frame
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.images.scaling import scale_frame
from panoseg.labels.classes import read_classes, ungrouped
from panoseg.labels.images import read_label
from panoseg.scoring.scores import ClassScorer
from panoseg.segmenter import Segmenter

WRONG_EVERY = 20
FIRST_CLICKS = 2  # on each class
ASKED_FRAMES, ROUNDS = 32, 20  # the page asks one point at a time; rounds only save time


class Seen(NamedTuple):
    path: Path
    features: Tensor
    source: Tensor | None
    label: np.ndarray


class Points(NamedTuple):
    frames: np.ndarray
    places: Tensor
    features: Tensor
    source: Tensor | None
    truth: np.ndarray


class Session:
    def __init__(self, folder: Path, model: str | None) -> None:
        self.folder, self.network = folder, model and as_teacher(load_model(model))
        self.listed = list(read_classes(folder / "classes.yaml"))
        self.classes = taught_classes(folder / "classes.yaml", self.network.classes if self.network else ())
        self.features = PatchFeatures(FeatureSettings(), wraps=True)
        log = FrameSet(image_files(folder / "log"))
        self.log = list(self.seen(log.pick(split(len(log))[0]).spread(ASKED_FRAMES), folder / "answers"))
        self.test = list(self.seen(FrameSet(image_files(folder / "test/images")), folder / "test/labels"))

    def seen(self, frames: FrameSet, labels: Path) -> Iterator[Seen]:
        for path, rgb in zip(frames.paths, frames, strict=True):
            source = None
            if self.network:
                with WrapLongitude():
                    logits = logits_of(self.network, scale_frame(rgb, network_size(size_of(rgb), (2048, 1024))))
                source = self.classes.from_source(logits.softmax(1))
            yield Seen(path, self.features(rgb), source, read_label(labels / f"{path.stem}.png"))

    def candidates(self, rng: np.random.Generator) -> Points:
        parts = []
        for number, seen in enumerate(self.log):
            places = candidate_places(rng)
            x, y = (places.double().numpy() * size_of(seen.label)).astype(int).T
            source = places[:, :0] if seen.source is None else sample(seen.source, places)
            parts.append((np.full(len(x), number), places, sample(seen.features, places), source, seen.label[y, x]))
        joined = [np.concatenate(part) if isinstance(part[0], np.ndarray) else torch.cat(part) for part in zip(*parts)]  # noqa: B905
        return Points(*joined) if self.network else Points(*joined)._replace(source=None)

    def fitted(self, points: Points, answers: dict[int, int]) -> ClickProbe:
        rows, source = list(answers), points.source
        labels, count = torch.tensor(list(answers.values())), len(self.classes.names)
        return fit_clicks(points.features[rows], labels, count, None if source is None else source[rows])

    def clicked(self, points: Points, count: int, at_random: bool, rng: np.random.Generator) -> tuple[dict, int]:
        """The answer at each of `count` points, and how many answers were read for them."""
        answers, asked, classes, first_wrong = {}, [], len(self.listed), rng.integers(WRONG_EVERY)

        def ask(indices: list[int]) -> None:
            for index in indices:
                if len(answers) < count and index not in asked:
                    asked.append(index)
                    if (truth := int(points.truth[index])) != UNLABELLED:
                        is_wrong = len(answers) % WRONG_EVERY == first_wrong
                        answers[index] = (truth + is_wrong * int(rng.integers(1, classes))) % classes

        for label in range(classes):
            ask(rng.permutation(np.flatnonzero(points.truth == label))[:FIRST_CLICKS].tolist())
        while len(answers) < count:
            rest = np.delete(np.arange(len(points.truth)), asked)
            if at_random:
                ask(rng.permutation(rest)[:count].tolist())
                continue
            probabilities = self.fitted(points, answers).probabilities(points.features, points.source)[rest]
            batch = max(1, count // ROUNDS)
            ask(rest[most_useful(probabilities, points.features[rest], points.features[asked], batch, rng)].tolist())
        return answers, len(asked)

    def scores(self, masks: Iterator[np.ndarray]) -> dict:
        scorer = ClassScorer(ungrouped(self.listed), self.classes.names)
        for mask, seen in zip(masks, self.test, strict=True):
            scorer.add(scorer.compare(mask, seen.label))
        return scorer.scores()

    def teachers_masks(self, probe: ClickProbe) -> Iterator[np.ndarray]:
        for seen in self.test:
            height, width = seen.label.shape
            probabilities = probe.probabilities(seen.features, seen.source, (height // 4, width // 4))
            yield resize(probabilities, (height, width))[0].max(0).indices.byte().cpu().numpy()

    def save(self, points: Points, answers: dict[int, int], labels: Path) -> None:
        folder, names = LabelFolder(labels), {}
        for number in set(points.frames[list(answers)]):
            frame = file_frame(self.log[number].path)
            frame.name = self.log[number].path.stem
            names[number] = folder.keep(frame, Camera().geometry())
        for index, label in answers.items():
            number = points.frames[index]
            x, y = (points.places[index].numpy() * size_of(self.log[number].label)).tolist()
            folder.add(names[number], Mark(self.listed[label], ((x, y),)))

    def trained(self, labels: Path, options: list[str]) -> dict:
        given = ["--logged-bag", self.folder / "log", "--labels", labels, "--classes", self.folder / "classes.yaml"]
        check_jobs(jobs := plan_jobs(parse_options([*map(str, given), *options])))
        bundle = adapt(jobs[0])
        with Segmenter(bundle) as segmenter:
            scores = self.scores(segmenter(FrameSet([seen.path])[0]).mask for seen in self.test)
        return {**scores, "gate": bundle.manifest.verdict.decision, "bundle": str(bundle.path)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--clicks", type=int, required=True)
    parser.add_argument("--random", action="store_true", help="ask about random points, and not the most useful")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--train", action="store_true")
    passed_on = [parser.add_argument(flag) for flag in ("--model", "--steps", "--input-size", "--recipe")]
    arguments = parser.parse_args()
    options = [f"{one.option_strings[0]}={value}" for one in passed_on if (value := getattr(arguments, one.dest))]
    session, rows = Session(arguments.set, arguments.model), []
    for seed in arguments.seeds:
        points = session.candidates(rng := np.random.default_rng(seed))
        answers, read = session.clicked(points, arguments.clicks, arguments.random, rng)
        row = {"teacher": session.scores(session.teachers_masks(session.fitted(points, answers)))}
        if arguments.train:
            with tempfile.TemporaryDirectory() as labels:
                session.save(points, answers, Path(labels))
                row["on_board"] = session.trained(Path(labels), [*options, f"--seed={seed}"])
        wrong = sum(int(label != points.truth[index]) for index, label in answers.items())
        print(json.dumps({"seed": seed, "clicks": len(answers), "wrong": wrong, "read": read, **row}), flush=True)
        rows.append(row)
    print(json.dumps({f"mean_{name}": round(np.mean([row[name]["miou"] for row in rows]), 1) for name in rows[0]}))


if __name__ == "__main__":
    main()
