"""python -m adapt_core.demo: the whole loop, offline, on scenes that it renders itself."""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from panoseg.errors import PanosegError, one_line_errors

MARKER = ".panoseg-demo"


def claim(folder: Path) -> None:
    """Leave `folder` empty. Only an earlier demo's output is deleted."""
    if (folder / MARKER).is_file():
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise PanosegError(f"{folder} holds files that are not the demo's; give --out a new or empty folder")
    (folder / MARKER).write_text("The next demo deletes this folder.\n")


def show(results: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table("IoU on rendered panoramas", *(Column(name, justify="right") for name in ("before", "after", "gain")))
    before, after = (results["panorama"][when] for when in ("before", "after"))
    rows = {name: (score, after["iou"][name]) for name, score in before["iou"].items()}
    for name, (old, new) in (rows | {"mean": (before["miou"], after["miou"])}).items():
        table.add_row(name, f"{old:.1f}", f"{new:.1f}", f"{new - old:+.1f}", style="bold" if name == "mean" else None)
    print()
    Console().print(table)
    wires = results["wires"]
    print(
        f"Rendered wires: IoU {wires['iou']}; within 3 px, precision {wires['precision_3px']} "
        f"and recall {wires['recall_3px']}"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m adapt_core.demo", description="Run the whole loop, offline.")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: %(default)s")
    out, started = parser.parse_args(argv).out.resolve(), time.monotonic()
    with one_line_errors():
        from adapt_core.demo.tour import tour

        claim(out)
        os.chdir(out)
        results = tour()
        Path("results.json").write_text(json.dumps(results, indent=2))
        show(results)
        print(f"Done in {time.monotonic() - started:.0f} s. In {out}: panorama.jpg, wires.jpg, report.html")


if __name__ == "__main__":
    main()
