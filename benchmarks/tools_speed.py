"""Time the on-board commands on a small and a ten times larger input.

python benchmarks/tools_speed.py --model BUNDLE --images "$PANOSEG_DATA/street360/log"
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple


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
    args = parser.parse_args()
    images, sizes = sorted(args.images.glob("*.jpg")), (args.frames, 10 * args.frames)

    with TemporaryDirectory() as scratch:
        small, large = (linked_folder(Path(scratch, str(frames)), images, frames) for frames in sizes)
        columns = [time_commands(args.model, folder) for folder in (small, large)]
        print(f"| time, peak memory | {sizes[0]} frames | {sizes[1]} frames |\n|---|---|---|")
        for name in columns[0]:
            cells = (f"{column[name].seconds:.2f} s, {column[name].peak_mb:.0f} MB" for column in columns)
            print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
