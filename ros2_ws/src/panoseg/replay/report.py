"""One self-contained HTML page about a replay."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panoseg.ground.picture import CAPTION
from panoseg.ranging.picture import CAPTION as RANGE_CAPTION
from panoseg.replay.ground import GroundView
from panoseg.replay.outputs import PAGE, VIDEO, output_file
from panoseg.replay.page import class_colours, embedded, embedded_jpeg, render
from panoseg.replay.pictures import Pictures
from panoseg.replay.run import Replay, Step
from panoseg.replay.tables import headline, tables
from panoseg.replay.verdict import finding
from panoseg.scoring.scores import Scorer

GALLERY_FRAMES = 6
CHART_POINTS = 300
MAX_EMBEDDED_VIDEO_BYTES = 25 * 2**20
MODEL_COLOURS = ("#1769aa", "#d9730d")


class GalleryEntry(NamedTuple):
    rank: float
    caption: str
    pictures: list[str]


class Gallery:
    """The few frames that rank highest. Only those are ever drawn."""

    def __init__(self, title: str, last_caption: str, draw_last: Callable[[Pictures], np.ndarray]) -> None:
        self.title, self.last_caption, self._draw_last = title, last_caption, draw_last
        self.entries: list[GalleryEntry] = []

    def offer(self, rank: float, caption: str, pictures: Pictures) -> None:
        if len(self.entries) < GALLERY_FRAMES or rank > self.entries[-1].rank:
            drawn = [embedded_jpeg(rgb) for rgb in (*pictures.overlays, self._draw_last(pictures))]
            self.entries.append(GalleryEntry(rank, caption, drawn))
            self.entries = sorted(self.entries, key=lambda entry: -entry.rank)[:GALLERY_FRAMES]


def write_report(replay: Replay, steps: Iterable[Step], recording: Path, folder: Path, ground: GroundView) -> Path:
    """Draw from `steps`, which runs the replay, and write the page and the video into `folder`."""
    has_video = find_spec("av") is not None
    galleries = _watch(replay, steps, folder / VIDEO if has_video else None, ground)
    video = None
    if has_video:
        small = (folder / VIDEO).stat().st_size <= MAX_EMBEDDED_VIDEO_BYTES
        video = embedded((folder / VIDEO).read_bytes(), "video/mp4") if small else VIDEO
    else:
        replay.warn("no overlay video was made, since PyAV is missing; run `pip install av`")
    page = render(
        "panoseg.replay",
        finding=finding(replay),
        recording=Path(*recording.resolve().parts[-3:]),
        headline=headline(replay),
        warnings=replay.warnings,
        models=replay.names,
        ids=[model.manifest.id for model in replay.models],
        legends=list(map(class_colours, dict.fromkeys(model.manifest.classes for model in replay.models))),
        tables=tables(replay),
        confusions=[_confusion(model.scorer) for model in replay.models if model.scorer],
        charts=_charts(replay),
        galleries=[gallery for gallery in galleries if gallery.entries],
        video=video,
        no_ground=ground.missing,
        no_range=replay.wires.ranges.missing if replay.wires else "",
    )
    with output_file(folder / PAGE) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")  # file names need not be UTF-8
    return folder / PAGE


def _watch(replay: Replay, steps: Iterable[Step], video_path: Path | None, ground: GroundView) -> list[Gallery]:
    first = replay.names[0]
    worst = Gallery("Worst frames", f"the errors of {first}, in red", Pictures.errors)
    unsure = Gallery("Least confident frames", "confidence under 2/3, in red", Pictures.uncertainty)
    differing = Gallery("Where the models differ most", "differences, in red", Pictures.difference)
    nearest = Gallery("Nearest obstacles on the ground", f"from above: {CAPTION}", lambda _: ground.picture(step))
    wired = Gallery("Frames with the most wires", f"the tracked lines of {first}, with their ids", Pictures.wires)
    ranged = Gallery("Nearest wires", RANGE_CAPTION, Pictures.ranges)
    with ExitStack() as stack:
        video = None
        if video_path:
            from panoseg.replay.video import OverlayVideo  # PyAV is optional

            video = stack.enter_context(closing(OverlayVideo(stack.enter_context(output_file(video_path)))))
        for step in steps:
            pictures, seen = Pictures(replay, step), step.observations[0]
            name = f"{step.name} ({seen.blindness})" if seen.blindness else step.name
            if seen.score:
                error = seen.score.error
                worst.offer(error, f"{name}: {error:.2%} of labelled pixels wrong", pictures)
            elif not replay.labels:
                unsure.offer(-seen.confidence, f"{name}: confidence {seen.confidence:.1f}%", pictures)
            if replay.difference and (percent := replay.difference[-1]):
                differing.offer(percent, f"{name}: {percent:.2f}% of pixels differ", pictures)
            if (metres := ground.nearest(step)) is not None:
                found = f"an obstacle within {metres:.1f} m" if np.isfinite(metres) else "no obstacle seen"
                nearest.offer(-metres, f"{name}: {found}", pictures)
            if step.wires:
                wired.offer(len(step.wires), f"{name}: {len(step.wires)} tracked", pictures)
            if step.ranging and step.ranging.wires:
                wire = step.ranging.nearest or step.ranging.wires[0]
                ranged.offer(wire.is_measured + 1 / (1 + wire.range), f"{name}: {wire.caption}", pictures)
            if video:
                video.add(np.vstack(pictures.overlays), step.stamp_ns)
    return [worst, unsure, differing, wired, ranged, nearest]


def _confusion(scorer: Scorer) -> dict[str, Any]:
    rows = zip(scorer.names, scorer.confusion, strict=True)
    return {
        "columns": [*scorer.names, "other or unknown"],
        "rows": {name: (row / row.sum()).tolist() for name, row in rows if row.any()},
    }


def _charts(replay: Replay) -> list[dict[str, Any]]:
    charts = []
    for title, measure in {"Confidence, %": "confidence", "Flicker, %": "flicker", "Latency, ms": "latency_ms"}.items():
        models = zip(replay.names, replay.models, MODEL_COLOURS, strict=False)
        charts.append(_chart(title, [(name, colour, getattr(model, measure)) for name, model, colour in models]))
    if (first := replay.models[0]).blindness:
        charts.append(_chart("Blind frames, %", [("blind or frozen", "#c62828", first.blind)]))
    if replay.wires:
        charts.append(
            _chart("Tracked wires", [("in frames that are not blind", MODEL_COLOURS[0], replay.wires.counts)])
        )
        nearest = "in frames with a measured wire", MODEL_COLOURS[0], replay.wires.ranges.nearest
        charts.append(_chart("Nearest wire, m", [nearest]))
    charts.append(_chart("Differing pixels, %", [("between the models", "#555", replay.difference)]))
    for model_name, model in zip(replay.names, replay.models, strict=True):
        colours = class_colours(model.manifest.classes)
        percent = dict(zip(model.manifest.classes, model.class_percent.T, strict=True))
        lines = [(name, colour, percent[name]) for name, colour in colours.items() if percent[name].any()]
        charts.append(_chart(f"Class shares, %: {model_name}", lines))
    return [chart for chart in charts if chart]


def _chart(title: str, lines: Sequence[tuple[str, str, Any]]) -> dict[str, Any]:
    """Polylines in a box of 100 by 100, averaged down to a few hundred points. Empty with too few frames."""
    frames = len(lines[0][2]) if lines else 0
    if frames < 2:
        return {}
    means = [[part.mean() for part in np.array_split(np.array(line[2]), min(frames, CHART_POINTS))] for line in lines]
    top = float(np.max(means)) or 1.0
    drawn = []
    for (name, colour, _), values in zip(lines, means, strict=True):
        places = zip(np.linspace(0, 100, len(values)), 100 - 100 * np.array(values) / top, strict=True)
        drawn.append((name, colour, " ".join(f"{x:.1f},{y:.1f}" for x, y in places)))
    return {"title": title, "top": f"{top:.3g}" if top < 100 else f"{top:.0f}", "lines": drawn}
