"""Time replay against Segmenter's own rate, and the other on-board commands on a small and a ten times larger input.

python benchmarks/tools_speed.py --model BUNDLE --images "$PANOSEG_DATA/street360/log"
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

DISTINCT_FRAMES = 12


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def run(*arguments: object) -> Run:
    start = time.perf_counter()
    command = [sys.executable, "-m", "panoseg", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(output)
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def _segmenter_rate(model: str, images: list[Path], frames: int) -> float:
    from panoseg import Segmenter
    from panoseg.frames.stills import file_frame

    pixels = [file_frame(path).rgb for path in images[:DISTINCT_FRAMES]]
    with Segmenter(model) as segmenter:
        segmenter(pixels[0])
        start = time.perf_counter()
        for rgb in islice(cycle(pixels), frames):
            segmenter(rgb)
        return frames / (time.perf_counter() - start)


def segmenter_rate(model: str, images: list[Path], frames: int) -> float:
    """Frames a second, already decoded. In a child, since later children would inherit this one's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_segmenter_rate, model, images, frames).result()


def linked_folder(folder: Path, images: list[Path], frames: int) -> Path:
    folder.mkdir()
    for number, image in enumerate(islice(cycle(images), frames)):
        (folder / f"{number}{image.suffix}").symlink_to(image.resolve())
    return folder


def time_commands(model: str, folder: Path) -> dict[str, Run]:
    bag, out = folder.with_suffix(".bag"), folder.with_suffix(".out")
    return {
        "--help": run("--help"),
        "bag pack": run("bag", "pack", folder, "--topic", "/camera", "--out", bag),
        "bag info": run("bag", "info", bag),
        "replay": run("replay", bag, "--model", model),
        "replay --masks": run("replay", bag, "--model", model, "--masks", out),
        "replay --report": run("replay", bag, "--model", model, "--report", out),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True, metavar="BUNDLE")
    parser.add_argument("--images", type=Path, required=True, metavar="FOLDER", help="of .jpg frames")
    parser.add_argument("--frames", type=int, default=20, help="in the small input")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    images, sizes = sorted(args.images.glob("*.jpg")), (args.frames, 10 * args.frames)

    with TemporaryDirectory() as scratch:
        small, large = (linked_folder(Path(scratch, str(frames)), images, frames) for frames in sizes)
        replay = "replay", large, "--model", args.model, "--json"
        rates: dict[str, list[float]] = {"Segmenter": [], "replay": [], "replay --masks": []}
        for _ in range(args.rounds):
            rates["Segmenter"].append(segmenter_rate(args.model, images, sizes[1]))
            for name, options in {"replay": (), "replay --masks": ("--masks", Path(scratch, "masks"))}.items():
                rates[name].append(json.loads(run(*replay, *options).output.splitlines()[-1])["frames_per_second"])
        print(f"| {sizes[1]} frames | frames a second | of Segmenter's rate |\n|---|---|---|")
        for name, values in rates.items():
            print(f"| `{name}` | {median(values):.1f} | {median(values) / median(rates['Segmenter']):.0%} |")

        columns = [time_commands(args.model, folder) for folder in (small, large)]
        print(f"\n| time, peak memory | {sizes[0]} frames | {sizes[1]} frames |\n|---|---|---|")
        for name in columns[0]:
            cells = (f"{column[name].seconds:.2f} s, {column[name].peak_mb:.0f} MB" for column in columns)
            print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
