"""Range and the scan on rendered flights, through a wire model, with noisy odometry and 30 ms of stamp error.

python -m benchmarks.wire_range [--model BUNDLE] [--share 0.1] [--size 640x360 --rate 10] [--only approach --flights 80]

Surveys climb or sink in front of a span 5 to 30 m away. Approaches fly at a wire at 5 m/s from 25 m, every third one
head-on. Misses pass 3 to 6 m over or under the span, so whatever the scan shows on their course is a false alarm.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from adapt_core.flights import plans, truth
from adapt_core.flights.film import Film, Shot
from panoseg.errors import one_line_errors
from panoseg.ranging.ranger import Ranging, WireRanger
from panoseg.ranging.scan import wire_scan
from panoseg.ranging.settings import ScanSettings
from panoseg.segmenter import Segmenter
from panoseg.wires.lines import WireLine, find_lines
from panoseg.wires.tracks import WireTracker

COUNTS = {"survey": 36, "approach": 100, "miss": 14, "alongside": 6}
SCAN = ScanSettings()
USEFUL_BASELINE_M, WARNING_S = 2.0, 2.0
TOO_FAR = 1.1  # a reading beyond this share of the true distance does not count as the wire


class Seen(NamedTuple):
    shot: Shot
    mask: np.ndarray
    lines: list[WireLine] | None
    cpu_s: float  # to find them


class Step(NamedTuple):
    shot: Shot
    ranging: Ranging
    scan: np.ndarray
    cpu_s: tuple[float, float]  # for lines and tracks, and for range and the scan


Flown = dict[int, tuple[plans.Flight, list[Step]]]  # by the flight's number


def is_head_on(index: int) -> bool:
    return index % 3 == 0


def is_weaving(index: int) -> bool:
    return index % 2 == 1


def film(kind: str, index: int, size: tuple[int, int], hertz: float, seed: int) -> Film:
    rng = np.random.default_rng([seed, list(COUNTS).index(kind), index])
    if kind == "survey":
        flight = plans.survey(rng, 5 + 25 * ((index + 1) * 0.618 % 1))  # evenly spread, however few
    elif kind == "alongside":
        flight = plans.alongside(rng, weaves=is_weaving(index))
    else:
        flight = plans.approach(rng, is_head_on(index), (kind == "miss") * rng.choice([-1, 1]) * rng.uniform(3, 6))
    return Film(rng, flight, size, hertz)


def segmented(shots: Iterable[Shot], segmenter: Segmenter) -> Iterator[Seen]:
    for shot in shots:
        mask, confidence = segmenter(shot.rgb)
        started = time.thread_time()
        lines = None if segmenter.blindness else find_lines(mask, confidence)
        yield Seen(shot, mask, lines, time.thread_time() - started)


def ranged(frames: Iterable[Seen]) -> list[Step]:
    tracker, ranger, steps = WireTracker(), WireRanger(), []
    for shot, mask, lines, finding_s in frames:
        stamp_ns, started = round(shot.seconds * 1e9), time.thread_time()
        wires = tracker.update(lines, mask.shape[::-1], stamp_ns)
        tracked = time.thread_time()
        ranging = ranger.update(None if lines is None else wires, shot.rgb, shot.viewpoint, stamp_ns)
        scan = wire_scan(ranging, mask, SCAN)
        cpu_s = finding_s + tracked - started, time.thread_time() - tracked
        steps.append(Step(shot._replace(rgb=np.empty(0)), ranging, scan, cpu_s))
    return steps


def percent(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{100 * np.mean(flags):.1f}%" if flags else "none"


def judged(flight: plans.Flight, steps: Iterable[Step]) -> list[tuple[float, float, bool, bool, float]]:
    """For each real wire's track in each frame: true range, error, held by the interval, measured, interval's ratio."""
    rows = []
    for step in steps:
        for wire in step.ranging.wires:
            if found := truth.true_range(wire, step.shot, flight):
                true, (near, far) = found[1], wire.interval
                rows.append((true, abs(wire.range / true - 1), near <= true <= far, wire.is_measured, far / near))
    return rows


def show_ranges(title: str, rows: np.ndarray) -> None:
    if len(rows):
        _, error, held, measured, ratio = rows.T
        print(
            f"  {title}: median error {np.median(error):.1%}, 90th percentile {np.percentile(error, 90):.1%}; "
            f"the interval holds {percent(held)}, its ends a median {np.median(ratio):.2f} times apart; "
            f"measured {percent(measured)} of {len(rows)}"
        )


def show_surveys(flown: Flown) -> None:
    rows, found = [], []
    for flight, steps in flown.values():
        steps = [step for step in steps if truth.baseline(flight, step.shot.seconds) >= USEFUL_BASELINE_M]
        rows += judged(flight, steps)
        for step in steps:
            matches = [truth.true_range(wire, step.shot, flight) for wire in step.ranging.wires]
            found.append(any(matches))
    print(f"{len(flown)} surveys, after 2 m of useful baseline; a wire is tracked in {percent(found)} of those frames")
    table = np.array(rows).reshape(-1, 5)
    for near, far in ((0, 30), (0, 10), (10, 20), (20, 30)):
        show_ranges(f"{near} to {far} m", table[(table[:, 0] > near) & (table[:, 0] <= far)])


def readings(flight: plans.Flight, steps: list[Step]) -> np.ndarray:
    """For each frame: the seconds to contact, the scan's range on the course, and the true one."""
    return np.array(
        [
            (
                plans.CONTACT_AFTER_S - shot.seconds,
                scan[truth.course_bin(shot, flight)],
                truth.distance_ahead(shot, flight),
            )
            for shot, _, scan, _ in steps
        ]
    )


def warning_time(table: np.ndarray) -> float:
    """How long before contact the wire was in the scan, and then stayed in it."""
    left, reading, true = table.T
    stays = np.logical_and.accumulate((reading <= np.minimum(TOO_FAR * true, SCAN.range_m))[::-1])[::-1]
    return float(left[stays].max(initial=0))


def show_approaches(flown: Flown) -> None:
    tables = {index: readings(*each) for index, each in flown.items()}
    warned = {index: warning_time(table) for index, table in tables.items()}
    late = [index for index in flown if warned[index] < WARNING_S - 1e-6]
    print(f"{len(flown)} approaches: {len(flown) - len(late)} in the scan from 2 s before contact on; late: {late}")
    for index in late:
        _, steps = flown[index]
        print(f"  {index} has a line in {sum(bool(step.ranging.wires) for step in steps)} of {len(steps)} frames")
    for title, head_on in (("head-on", True), ("slanting", False)):
        if chosen := [index for index in flown if is_head_on(index) == head_on]:
            table = np.concatenate([tables[index] for index in chosen])
            shares = table[:, 1] / table[:, 2]
            low, middle, high = np.nanpercentile(shares[np.isclose(table[:, 0], WARNING_S)], [10, 50, 90])
            warning = np.median([warned[index] for index in chosen])
            print(
                f"  {title}: median warning {warning:.1f} s; at 2 s the scan gives {middle:.2f} of "
                f"the true range ({low:.2f} to {high:.2f} in 8 of 10); under half of it in {percent(shares < 0.5)} "
                f"of all frames, unknown in {percent(np.isnan(shares))}"
            )
            show_ranges("  tracks", np.array([row for index in chosen for row in judged(*flown[index])]))


def show_misses(flown: Flown) -> None:
    left, reading, _ = np.concatenate([readings(*each) for each in flown.values()]).T
    print(f"{len(flown)} misses by 3 to 6 m, in the scan on their course:")
    for title, chosen in (("all frames", left > 0), ("from 3 s before passing", left <= 3)):
        print(
            f"  {title}: false alarms in {percent(reading[chosen] < SCAN.range_m)}, "
            f"under 10 m in {percent(reading[chosen] < 10)}, unknown in {percent(np.isnan(reading[chosen]))}"
        )


def show_alongside(flown: Flown) -> None:
    print(f"{len(flown)} flights along a span:")
    for title, weaves in (("straight", False), ("weaving", True)):
        chosen = [each for index, each in flown.items() if is_weaving(index) == weaves]
        show_ranges(title, np.array([row for each in chosen for row in judged(*each)]))


SHOW = {"survey": show_surveys, "approach": show_approaches, "miss": show_misses, "alongside": show_alongside}


def show_time(steps: list[Step]) -> None:
    if times := [(*step.cpu_s, sum(step.cpu_s)) for step in steps if step.ranging.wires]:
        print("The thread's CPU time, in frames with wires:")
        for title, each in zip(("lines and tracks", "range and scan", "together"), np.transpose(times), strict=True):
            middle, slow = 1000 * np.percentile(each, [50, 95])
            print(f"  {title}: median {middle:.1f} ms, 95th percentile {slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="powerline-starter")
    parser.add_argument("--share", type=float, default=1.0, help="of the flights to fly")
    parser.add_argument(
        "--size", type=lambda text: tuple(map(int, text.split("x"))), default=(1024, 576), metavar="WxH"
    )
    parser.add_argument("--rate", type=int, default=5, metavar="HZ")
    parser.add_argument("--only", nargs="+", choices=COUNTS, default=list(COUNTS))
    parser.add_argument("--flights", nargs="+", type=int, metavar="N", help="fly only those with these numbers")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with one_line_errors(), Segmenter(args.model, threads=args.threads) as segmenter:
        print(f"{segmenter.bundle.manifest.id} on {segmenter.backend}: {args.size[0]}x{args.size[1]} at {args.rate} Hz")
        steps = []
        for kind in args.only:
            flown: Flown = {}
            for index in args.flights or range(max(1, round(COUNTS[kind] * args.share))):
                shots = film(kind, index, args.size, args.rate, args.seed)
                flown[index] = shots.flight, ranged(segmented(shots, segmenter))
            SHOW[kind](flown)
            steps += [step for _, each in flown.values() for step in each]
        show_time(steps)


if __name__ == "__main__":
    main()
