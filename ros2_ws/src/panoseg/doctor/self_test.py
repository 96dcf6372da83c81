"""Each camera's model, built from nothing and run through a real node. It uses a folder and a ROS domain of its own."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from panoseg.doctor.result import CheckResult
from panoseg.nodes import require_ros, transport

_RUNS = 5


def self_test(camera: str) -> Iterator[CheckResult]:
    import cv2

    from panoseg.engines.agreement import disagreement
    from panoseg.segmenter import Segmenter
    from panoseg.store import Store

    store = Store()
    if not (usable := store.state().usable(camera)):
        yield CheckResult("warn", "no model to test")
        return
    bundle = store.open(usable[0])
    manifest, (width, height) = bundle.manifest, bundle.manifest.head.usual_frame_size
    # Enlarged smoothly, it would pass for a blurred frame, which no engine sees.
    frame = cv2.resize(bundle.reference_frames()[0], (width, height), interpolation=cv2.INTER_NEAREST)
    with tempfile.TemporaryDirectory() as folder:
        home, started = Path(folder), time.monotonic()
        with Segmenter(bundle, cache=home / "engines") as segmenter:
            yield CheckResult(
                "ok",
                f"{manifest.title} ({manifest.architecture}, {manifest.input_size[0]}x{manifest.input_size[1]}) "
                f"built on {segmenter.backend} in {time.monotonic() - started:.1f} s, "
                f"and matches its reference frames in {segmenter.precision}",
            )
            if segmenter.precision_warning:
                will_retry = any(failure.tries_left for failure in segmenter.failures)
                fix = "run this test again" if will_retry else "export it again, which measures what must stay in fp32"
                yield CheckResult("warn", segmenter.precision_warning, fix)
            expected = segmenter(frame).mask
            if segmenter.blindness:
                yield CheckResult(
                    "FAIL", f"its reference frame tests nothing: {segmenter.blindness}", "export it again"
                )
                return
            yield CheckResult("ok", f"{_median_ms(lambda: segmenter(frame)):.1f} ms for a {width}x{height} frame")

        require_ros()
        from panoseg.nodes.process import loopback_dds, running_node

        Store(home).deploy(bundle, force=True, camera=camera)
        with loopback_dds():
            from panoseg.nodes.probe import Probe  # only now, so that it loads the middleware that the node gets

            with running_node(camera, home, {"log.enabled": False}, task=manifest.task), Probe(camera) as probe:
                probe.wait_until_serving()
                mask = probe.segment(frame)
                for _ in range(_RUNS):
                    probe.segment(frame)
        milliseconds = 1000 * statistics.median(probe.latencies.values())
        text = f"{milliseconds:.0f} ms through a node and DDS; {(mask == expected).mean():.2%} of its mask is the same"
        fault = disagreement([(expected, mask)], manifest)  # by class, since wires are under 1% of the pixels
        yield CheckResult("FAIL", f"{text}, but {fault}") if fault else CheckResult("ok", text)
        if (own := transport.middleware(os.environ)) != transport.FAST_DDS:
            yield CheckResult("warn", f"that was on Fast DDS, so {own} and its settings are untested")


def _median_ms(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_RUNS):
        started = time.monotonic()
        work()
        seconds.append(time.monotonic() - started)
    return 1000 * statistics.median(seconds)
