"""The paper's three benchmarks, through the product's own training, adaptation and `Segmenter`."""

import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from adapt_core.adaptation.checks import check_jobs
from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.adaptation.options import BenchmarkOptions, RunOptions
from adapt_core.data import datasets
from adapt_core.data.labelled import LabelledImages
from adapt_core.models.loading import load_model
from adapt_core.recipes.reading import read_recipe, with_schedule
from adapt_core.training.identity import fingerprint
from adapt_core.training.loop import Schedule
from adapt_core.training.progress import say, tracked
from adapt_core.training.supervised import train_source
from export.bundle import export_bundle
from export.destination import check_out, put
from panoseg.bundle import Bundle
from panoseg.errors import PanosegError
from panoseg.images.arrays import Size
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from panoseg.labels.classes import ungrouped
from panoseg.scoring.scores import ClassScorer
from panoseg.segmenter import Segmenter


class Target(NamedTuple):
    log: list[Path]  # folders of unlabelled panoramas
    test: LabelledImages
    input_size: Size


def data_folder(data: Path, name: str) -> Path:
    for folder in data.iterdir():
        if folder.name.lower() == name:
            return folder
    raise PanosegError(f"{data} has no folder {name}; unpack that data set there, or link to it")


def target_of(benchmark: str, data: Path) -> Target:
    if benchmark == "stanford2d3d":
        root = data_folder(data, benchmark)
        log = sorted({path.parent for path in datasets.stanford_images(root, "train", panoramic=True)})
        return Target(log, datasets.stanford(root, "val", panoramic=True), (2048, 1024))
    root = data_folder(data, "densepass")
    classes = datasets.CLASSES_13 if benchmark.startswith("synpass") else CITYSCAPES_CLASSES
    log = sorted({path.parent for path in datasets.densepass_log(root)})
    return Target(log, datasets.densepass(root, classes), (2048, 400))


def source_model(options: BenchmarkOptions, seed: int) -> str:
    """A source model that was trained with the same options on the same files is used again."""
    if options.model:
        return str(options.model)
    name = options.benchmark.split("-")[0]
    root = data_folder(options.data, name)
    identity = fingerprint(root, options.start, Path(options.start), options.source_steps, seed, leave_out=options.out)
    weights = options.out / f"{name}-{identity[:8]}.safetensors"
    if not weights.exists():
        schedule = Schedule(options.source_steps, seed=seed)
        train_source(datasets.SOURCES[name](root, "train"), options.start, schedule, weights)
    return str(weights)


def score(bundle: Bundle, test: LabelledImages) -> dict[str, Any]:
    scorer = ClassScorer(ungrouped(test.classes), bundle.manifest.classes)
    with Segmenter(bundle) as segmenter:
        for index in tracked(range(len(test)), "scoring"):
            rgb, label = test[index]
            scorer.add(scorer.compare(segmenter(rgb).mask, label))
    return scorer.scores()


def run_benchmark(options: BenchmarkOptions) -> None:
    """The adapted model is scored whatever the gate says of it."""
    target, out = (
        target_of(options.benchmark, options.data),
        options.out / f"{options.benchmark}-{Path(options.recipe).stem}",
    )
    recipe = with_schedule(read_recipe(options.recipe, "panorama"), options.steps, options.minutes, options.seed)
    spec = source_model(options, recipe.schedule.seed)
    model = load_model(spec)
    if missing := [name for name in target.test.classes if name not in model.classes]:
        raise PanosegError(f"{spec} has no class {missing[0]!r}; leave out --model to train one for this benchmark")
    passed_on = {name: getattr(options, name) for name in ("recipe", "steps", "minutes", "seed", "command")}
    jobs = plan_jobs(
        RunOptions(
            target.log, task="panorama", model=spec, input_size=target.input_size, out=out / "adapted", **passed_on
        )
    )
    check_jobs(jobs)
    check_out(out / "source", [spec])
    if adapted := adapt(jobs[0]):
        with tempfile.TemporaryDirectory() as scratch:
            draft = export_bundle(model, Path(scratch, "source"), task="panorama", input_size=target.input_size)
            source = put(draft, out / "source")
        scores = {"source": score(source, target.test), "adapted": score(adapted, target.test)}
        (out / "scores.json").write_text(
            json.dumps({"format_version": 1, "bundle": str(adapted.path), **scores}, indent=2)
        )
        say(f"mIoU: source {scores['source']['miou']}, adapted {scores['adapted']['miou']}; see {out}/scores.json")
