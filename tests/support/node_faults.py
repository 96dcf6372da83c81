"""Faults done to real nodes over DDS. The tests run each briefly, and benchmarks/faults.py at length."""

import itertools
import random
import re
import shutil
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from hypothesis import HealthCheck, given, settings
from sensor_msgs.msg import CompressedImage

from panoseg.bundle import Bundle
from panoseg.frames.stills import encode_jpeg
from panoseg.heads import TASKS
from panoseg.logs.catalog import all_logs
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import RunningNode, loopback_dds, node_command, running, running_node
from panoseg.recordings.sources import read_frames
from panoseg.segmenter import Segmenter
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.forks import ForkedNode, build_server, forked, forked_node, use_small_segments
from tests.support.ros import node_and_probe
from tests.support.serving import SPOILERS, blocks, live, malformed_messages, mask_by

ERROR = 2
QUICK_START = {"backend": "onnxruntime", "threads": 1}
FRAME = blocks(size=(1024, 512))
STILL_CAMERA = [live(blocks(size=(256, 128)), index) for index in range(7)]


class Usage(NamedTuple):
    memory_mb: float
    threads: int
    open_files: int

    @classmethod
    def of(cls, node: RunningNode | ForkedNode) -> "Usage":
        process = psutil.Process(node.process.pid)
        memory = process.memory_info()  # without shared pages: DDS's segments fill up as they are cycled through
        return cls(round((memory.rss - memory.shared) / 1e6, 1), process.num_threads(), process.num_fds())

    @classmethod
    def median(cls, samples: list["Usage"]) -> "Usage":
        """One sample depends on how many frames are in flight at that moment."""
        return cls(*np.median(samples, axis=0).round(1).tolist())


@contextmanager
def filming(probe: Probe, frames: Callable[[int], Any], hz: float | None) -> Iterator[None]:
    """A steady camera. With no rate it waits for each mask, which any machine can keep up with."""
    stop = threading.Event()

    def run() -> None:
        started = time.monotonic()
        for index in itertools.count():
            stamp = probe.publish(frames(index))
            while hz is None and stamp not in probe.latencies and not stop.wait(0.02):
                pass
            if stop.wait(max(0.0, started + (index + 1) / hz - time.monotonic()) if hz else 0.05):
                return

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def standing_still(index: int) -> np.ndarray:
    return STILL_CAMERA[index % len(STILL_CAMERA)]


def checksums(bundle: Bundle, cache: Path) -> set[int]:
    """Of the masks that the bundle gives for the still camera."""
    with Segmenter(bundle, "onnxruntime", cache=cache, threads=1) as segmenter:
        return {zlib.crc32(segmenter(frame).mask) for frame in STILL_CAMERA}


def swaps(folder: Path, count: int, hz: float | None = 10, seed: int = 0, warm: bool = False) -> dict[str, Any]:
    """`count` good bundles and as many bad ones, in turn. The bad ones are spoilt inside the store."""
    store, seen, whole = Store(folder / "home"), set(), set()

    def deploy(number: int) -> Bundle:
        return store.deploy(tiny_bundle(folder / "bundle", seed=1_000_000 * seed + number))

    def deploy_good(number: int) -> None:
        bundle = deploy(number)
        whole.update(its_own := checksums(bundle, folder / "engines") - whole)
        probe.wait_for(lambda: not seen.isdisjoint(its_own), f"a mask by {bundle.manifest.id}")

    spoilers, usage = itertools.cycle(SPOILERS), []
    whole.update(checksums(deploy(0), folder / "engines"))
    with (
        loopback_dds(),
        build_server() if warm else nullcontext() as builds,
        forked_node(node_command("panorama", store.home, QUICK_START), folder, builds) as node,
        Probe("panorama", on_mask=lambda mask: seen.add(zlib.crc32(mask.data))) as probe,
    ):
        probe.wait_until_serving()
        probe.segment(STILL_CAMERA[-1])
        probe.sent.clear()
        with filming(probe, standing_still, hz):
            for index in range(count):
                deploy_good(1 + index)
                store.hold()
                next(spoilers)(deploy(1 + count + index))
                store.release()
                probe.wait_for(lambda: store.state().entries("panorama")[0].status == "refused", "a refusal")
                usage.append(Usage.of(node))
        probe.wait_for(lambda: max(probe.sent) in probe.latencies, "the last mask")
    assert seen <= whole, "a mask came from no whole model"
    tenth = max(1, count // 10)
    before, after = Usage.median(usage[:tenth]), Usage.median(usage[-tenth:])
    missed = len(set(probe.sent) - set(probe.latencies))
    return {
        "swaps": count,
        "refused": count,
        "frames": len(probe.sent),
        "missed": missed,
        "before": before,
        "after": after,
    }


def deploy_until_killed(home: Path, bundles: list[Path]) -> None:
    chance = random.Random()
    for bundle in itertools.cycle(bundles):
        Store(home).deploy(bundle)
        time.sleep(chance.choice([0, 0, 1.5]))


def kills(folder: Path, count: int, longest_s: float = 2.0, seed: int = 0, warm: bool = False) -> dict[str, Any]:
    """SIGKILL a node that logs and swaps, and the process that deploys to it. Each restart must give a right mask."""
    store, chance = Store(folder / "home"), random.Random(seed)
    bundles = [tiny_bundle(folder / str(index), seed=index) for index in range(7)]
    jpegs = [encode_jpeg(blocks(index)) for index in range(100)]
    right_masks = {bundle.manifest.id: checksums(bundle, folder / "engines") for bundle in bundles}
    store.deploy(bundles[0])
    command = node_command("panorama", store.home, QUICK_START)

    def start_and_kill(last_good: str) -> int:
        """Returns the swaps that the node made."""
        others = [bundle.path for bundle in bundles if bundle.manifest.id != last_good]
        chance.shuffle(others)
        with forked_node(command, folder, builds) as node, Probe("panorama") as probe:
            probe.camera(CompressedImage)
            with filming(probe, standing_still, 20):
                first_mask = probe.wait_for(lambda: probe.masks, "a mask")[0]
            assert served_ids(node.output())[0] == last_good, "not the last good model"
            assert any(zlib.crc32(first_mask.data) in masks for masks in right_masks.values())
            with (
                forked(deploy_until_killed, store.home, others) as deployer,
                filming(probe, lambda index: jpegs[index % len(jpegs)], 20),
            ):
                time.sleep(chance.uniform(0, longest_s))
                assert node.process.is_alive() and deployer.is_alive(), "it died before it was killed"
                deployer.kill()
                node.kill()
            return len(served_ids(node.output())) - 1

    last_good, swapped = bundles[0].manifest.id, 0
    with loopback_dds(), build_server() if warm else nullcontext() as builds:
        use_small_segments(folder)
        for _ in range(count):
            swapped += start_and_kill(last_good)
            state = store.state()
            assert all(store.open(entry) for entry in state.usable("panorama"))
            last_good = state.last_good("panorama").id
    logs = all_logs(store.home)
    assert all(next(read_frames(log.path, warn=lambda _: None)) for log in logs)
    return {"kills": count, "swaps between them": swapped, "logs that open": len(logs)}


def served_ids(console: str) -> list[str]:
    return re.findall(r"serving .*?(panorama-[0-9a-f]{12})", console)


def camera(folder: Path, messages: int) -> dict[str, Any]:
    """The camera stops, goes dark, freezes, changes its size, turns its stamps back, and then sends rubbish."""
    bundle = Store(folder / "home").deploy(tiny_bundle(folder / "bundle"))
    with node_and_probe("panorama", folder / "home") as (node, probe):
        probe.wait_until_serving()
        with filming(probe, standing_still, 10):
            probe.wait_for(lambda: probe.status.level == 0)
        probe.wait_for(lambda: probe.status.level == ERROR and "stale" in probe.status.message)
        to_error = {"stale": time.monotonic() - max(probe.sent.values())}
        for cause, picture in {"too dark": FRAME * 0, "frozen": FRAME}.items():
            with filming(probe, standing_still, 10):
                probe.wait_for(lambda: probe.status.level == 0)
            started = time.monotonic()
            with filming(probe, lambda _, picture=picture: picture, 10):
                probe.wait_for(lambda cause=cause: probe.status.level == ERROR and cause in probe.status.message)
                to_error[cause] = time.monotonic() - started

        for stamp, size in [(10**18, (640, 320)), (10**9, (3840, 1920)), (0, (8, 4))]:
            probe.publish(blocks(size=size), stamp)
            probe.wait_for(lambda stamp=stamp: stamp in probe.latencies, f"a mask of size {size}")
            assert (probe.masks[-1].width, probe.masks[-1].height) == size

        @settings(
            max_examples=messages,
            deadline=None,
            database=None,
            derandomize=True,
            suppress_health_check=list(HealthCheck),
        )
        @given(malformed_messages())
        def send(message: Any) -> None:
            probe.publish(message)
            time.sleep(0.002)

        before = len(probe.sent)
        send()
        sent = len(probe.sent) - before
        assert np.array_equal(probe.segment(FRAME), mask_by(bundle, FRAME))
        probe.wait_for(lambda: probe.status.count("bad_frames"))
        assert node.stop() == 0 and "Traceback" not in node.output()
    return {
        "seconds to ERROR": {cause: round(seconds, 2) for cause, seconds in to_error.items()},
        "malformed": sent,
        "counted bad": probe.status.count("bad_frames"),
    }


def soak(folder: Path, minutes: float) -> dict[str, Any]:
    """Both cameras at 10 Hz, 4K JPEG and raw HD, with logs that fill their budget. Returns usage early and late."""
    store = Store(folder / "home")
    views = {
        "panorama": [encode_jpeg(blocks(seed, (3840, 1920))) for seed in range(50)],
        "powerline": [blocks(seed, (1280, 720)) for seed in range(50)],
    }
    with ExitStack() as stack:
        nodes, probes = {}, {}
        for task in TASKS:
            store.deploy(tiny_bundle(folder / task, task, input_size=(1024, 512)))
            nodes[task] = stack.enter_context(running_node(task, store.home, {"log.budget_gb": 0.05, "threads": 1}))
            probes[task] = stack.enter_context(Probe(task))
            probes[task].wait_until_serving()
        for task in TASKS:
            stack.enter_context(filming(probes[task], lambda index, task=task: views[task][index % 50], 10))
        samples: dict[str, list[Usage]] = {task: [] for task in TASKS}
        for _ in range(60):
            time.sleep(minutes)  # seconds, sixty times
            for task in TASKS:
                samples[task].append(Usage.of(nodes[task]))
    return {
        task: {
            "masks": len(probes[task].latencies),
            "frames": len(probes[task].sent),
            "early": Usage.median(samples[task][6:12]),
            "late": Usage.median(samples[task][-6:]),
        }
        for task in TASKS
    }


def connections(folder: Path) -> dict[str, Any]:
    """Every on-board command and the node under strace. Returns each network destination that is not DDS."""
    home, bag, traces = folder / "home", folder / "bag", itertools.count()
    first, second = (tiny_bundle(folder / str(seed), seed=seed) for seed in (1, 2))
    (folder / "images").mkdir()
    (folder / "images" / "0.jpg").write_bytes(encode_jpeg(FRAME))

    def traced(kind: str, *command: object) -> list[str]:
        calls = "trace=connect,sendto,sendmsg,sendmmsg"
        output = folder / f"{next(traces)}.{kind}"
        return [
            "env",
            f"PANOSEG_HOME={home}",
            "strace",
            "-f",
            "--seccomp-bpf",
            "-yy",
            "-e",
            calls,
            "-o",
            *map(str, [output, *command]),
        ]

    def panoseg(*arguments: object, kind: str = "offline") -> None:
        subprocess.run(traced(kind, sys.executable, "-m", "panoseg", *arguments), check=True, stdout=subprocess.DEVNULL)

    with loopback_dds():
        panoseg("models", "deploy", first.path)
        Store(home).deploy(tiny_bundle(folder / "wires", "powerline"))
        panoseg("bag", "pack", folder / "images", "--topic", "/panorama/image/compressed", "--out", bag)
        with running(traced("ros", *node_command("panorama", home))), Probe("panorama") as probe:
            probe.segment(FRAME)
            panoseg("bag", "play", bag, kind="ros")
            panoseg("models", "deploy", second.path)
            probe.wait_until_serving(second.manifest.id)
        with (
            running(traced("ros", *node_command("panorama", home, {"backend": "onnxruntime"}))),
            Probe("panorama") as probe,
        ):
            probe.segment(FRAME)
        panoseg("replay", bag, "--model", first.path, "--report", folder / "report")
        panoseg("logs", "pull", "--store", shutil.copytree(home, folder / "robot"))
        for words in (
            "models list",
            "models hold",
            "models release",
            "models rollback panorama",
            "logs list",
            "doctor",
        ):
            panoseg(*words.split())
        panoseg("bag", "info", bag)

    own = {address.address for addresses in psutil.net_if_addrs().values() for address in addresses}
    dds, others = 0, set()
    for trace in [*folder.glob("*.offline"), *folder.glob("*.ros")]:
        for line in trace.read_text(errors="replace").splitlines():
            for port, address in re.findall(r'sin6?_port=htons\((\d+)\).*?"([^"]+)"', line):
                # Humble finds its peers by multicast, which from a loopback socket never leaves the machine.
                is_local = address in own or (address == "239.255.0.1" and "<UDP:[127.0.0.1:" in line)
                if trace.suffix == ".ros" and "<UDP" in line and is_local and int(port) >= 7400:
                    dds += 1
                else:
                    others.add(f"{address}:{port}")
    return {"programs": next(traces), "DDS datagrams": dds, "other destinations": sorted(others)}
