"""The ground scan against the solids of the demo's streets, and the time that each ground output takes.

python -m benchmarks.ground [--model MODEL] [--streets N]

MODEL is a panorama bundle that has the classes road and sidewalk, such as out/demo/adapted after `make demo`.
"""

import argparse
import time
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from rclpy.serialization import serialize_message

from adapt_core.demo.free_space import ScanErrors, StreetView, street_view
from adapt_core.demo.street import CAR, CLASSES, PERSON
from panoseg.camera import Camera, Mount
from panoseg.errors import one_line_errors
from panoseg.ground import FreeSpace
from panoseg.nodes.messages import cloud_message, header, image_message
from panoseg.nodes.outputs.ground import grid_message, scan_message
from panoseg.segmenter import Segmenter

SEED = 6
WIDTHS = 1024, 2048, 3840, 7680
WIDEST_CLOUD = 3840
REPEATS = 21


def print_errors(title: str, views: Sequence[StreetView], masks: Sequence[np.ndarray], classes: Sequence[str]) -> None:
    scored = ScanErrors(views, masks, classes)
    parts = {
        "all": np.ones_like(scored.grounded),
        "within 5 degrees of the seam": np.abs(scored.bearings) >= np.radians(175),
        "walls, poles and trunks": scored.grounded,
        "cars": scored.labels == CAR,
        "people": scored.labels == PERSON,
    }
    print(f"{title}: {100 * scored.false_obstacles.mean():.1f}% of the clear bearings have an obstacle within 9.5 m")
    for name, among in parts.items():
        if among.any():
            print(f"  {name}: {scored.summary(among)}")


def print_times(labels: np.ndarray, width: int) -> None:
    sphere = np.pad(labels, ((len(labels) // 2,) * 2, (0, 0)), mode="edge")
    mask, head = cv2.resize(sphere, (width, width // 2), interpolation=cv2.INTER_NEAREST), header(0, "base_link")
    space = FreeSpace(Camera(mount=Mount(height=2)).geometry(), (width, width // 2), CLASSES)

    cells = cloud_message(space.cell_points, head)

    def all_but_points(mask: np.ndarray) -> None:
        scan = space.scan(mask)
        top_view = space.top_view(mask, scan)
        serialize_message(scan_message(scan.ranges, space, head))
        serialize_message(grid_message(space.grid(top_view), space, head))
        serialize_message(image_message(top_view, head))
        serialize_message(cells)

    outputs: dict[str, Callable[[np.ndarray], object]] = {
        "scan": lambda mask: serialize_message(scan_message(space.scan(mask).ranges, space, head)),
        "scan, grid, top_view and its points": all_but_points,
    }
    if width <= WIDEST_CLOUD:
        cloud = cloud_message(space.points(mask), head)
        outputs[f"points ({len(cloud.data) / 1e6:.0f} MB)"] = lambda mask: (
            space.points(mask),
            serialize_message(cloud),
        )
    times = ", ".join(f"{name} {median_ms(work, mask):.1f}" for name, work in outputs.items())
    print(f"  {width}x{width // 2}: {times}", flush=True)


def median_ms(work: Callable[[np.ndarray], object], mask: np.ndarray) -> float:
    times = []
    for _ in range(REPEATS):
        fresh, start = mask.copy(), time.thread_time()
        work(fresh)
        times.append(time.thread_time() - start)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="score this model's masks too")
    parser.add_argument("--streets", type=int, default=30, metavar="N", help="default: %(default)s")
    args = parser.parse_args()
    if args.streets < 1:
        parser.error("--streets must be at least 1")
    with one_line_errors():
        views = [street_view(np.random.default_rng([SEED, index])) for index in range(args.streets)]
        print(f"{len(views)} streets, bearings with a solid within 10 m; a range is right if it is within 5%")
        print_errors("True masks", views, [view.labels for view in views], CLASSES)
        if args.model:
            with Segmenter(args.model) as segmenter:
                manifest = segmenter.bundle.manifest
                print_errors(manifest.id, views, [segmenter(view.rgb).mask for view in views], manifest.classes)
    cv2.setNumThreads(1)
    print("The thread's CPU time in ms, from a mask to serialised messages:")
    for width in WIDTHS:
        print_times(views[0].labels, width)


if __name__ == "__main__":
    main()
