"""Each node against a plain one, over DDS, under a 4K camera that is faster than either; and replay's rate.

PANOSEG_DATA=DIR python -m benchmarks.node_speed [--model BUNDLE] [--only panorama wires replay]

The two nodes of a row run throughout, with the same DDS and allocator settings, and get frames in turn. Both publish a
mask and a confidence at the frame's size, and ours logs. The camera and the subscriber share their cores. Masks that
say unknown do not count.

Replay's rate covers reading and decoding JPEG files, `Segmenter` and the statistics, from the first frame on.
`Segmenter`'s is on the same frames, decoded beforehand, from its second call on. Neither includes loading engines.
On up to six cores, replay gives frames to several narrow engines at once.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path

import av
import numpy as np
import psutil
from sensor_msgs.msg import CompressedImage, Image

from benchmarks import tools_speed
from panoseg import Segmenter
from panoseg.bundle import Bundle
from panoseg.frames.decoder import stamp_of
from panoseg.frames.stills import file_frame
from panoseg.images.class_ids import UNLABELLED
from panoseg.nodes.messages import byte_array, header, image_message, jpeg_message, mask_of
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import RunningNode, node_command, running
from panoseg.nodes.uncopied import uncopied
from panoseg.store import Store

PARTS = "panorama", "wires", "replay"
OURS, PLAIN, VIDEO = "panoseg", "plain", "H.264"
WARM_UP_S, LEAST_MASKS, LONGEST_TURN_S = 1, 3, 120
DISTINCT_FRAMES = 12
CLIP_FRAMES, CLIP_BITS_PER_S, PAN_PIXELS = 30, 25_000_000, 7


def still_messages(images: list[Path]) -> dict[str, list]:
    return {
        "raw": [image_message(file_frame(path).rgb, header(0)) for path in images],
        "JPEG": [jpeg_message(path.read_bytes(), header(0)) for path in images],
    }


def video_messages(rgb: np.ndarray) -> list[CompressedImage]:
    """A second of a turning panorama, with one key frame, coded with CABAC and deblocking as cameras do."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = rgb.shape[:2]
    encoder.pix_fmt, encoder.framerate, encoder.bit_rate, encoder.thread_count = "yuv420p", 30, CLIP_BITS_PER_S, 1
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": "cabac=1:deblock=1"}
    pictures = (av.VideoFrame.from_ndarray(np.roll(rgb, PAN_PIXELS * n, axis=1), "rgb24") for n in range(CLIP_FRAMES))
    packets = [bytes(packet) for picture in pictures for packet in encoder.encode(picture)]
    return [CompressedImage(format="h264", data=byte_array(packet)) for packet in packets]


@contextmanager
def both_nodes(task: str, bundle: Bundle, logging: bool) -> Iterator[dict[str, RunningNode]]:
    with ExitStack() as stack:
        home, nodes = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        Store(home).deploy(bundle, force=True)
        commands = {
            OURS: node_command(task, home, {"log.enabled": logging}, f"/{OURS}"),
            PLAIN: [sys.executable, "-m", "benchmarks.plain_node", str(bundle.path), task, f"/{PLAIN}"],
        }
        for name, command in commands.items():
            nodes[name] = node = stack.enter_context(running(command))
            while not (ready := re.search(r"serving .*|peer: .*", node.output())):
                assert node.process.poll() is None
                time.sleep(0.1)
            print(f"{task}, {name}: {ready[0]}", file=sys.stderr)
        yield nodes


def turn(task: str, topic: str, node: RunningNode, messages: list, args: argparse.Namespace) -> dict[str, float]:
    """Measured from one mask to a later one, so that a slow node's rate is not rounded."""
    process, masks = psutil.Process(node.process.pid), []

    def cpu_s() -> float:
        return sum(process.cpu_times()[:2])

    def count(mask: Image) -> None:
        if stamp_of(mask) in probe.latencies and (mask_of(mask)[::64, ::64] != UNLABELLED).any():
            masks.append((time.monotonic(), cpu_s(), probe.latencies[stamp_of(mask)]))

    with Probe(task, topic, on_mask=count) as probe:
        kind, ignore = uncopied(Image, lambda _: None)
        probe.node.create_subscription(kind, f"/{task}/confidence", ignore, 1)
        probe.camera(type(messages[0]))
        started = time.monotonic()
        for sent, message in enumerate(itertools.cycle(messages), start=1):
            probe.publish(message)
            time.sleep(max(0.0, started + sent / args.hz - time.monotonic()))
            counted = [mask for mask in masks[1:] if mask[0] > masks[0][0] + WARM_UP_S]
            elapsed = time.monotonic() - started
            if len(counted) >= LEAST_MASKS and counted[-1][0] - counted[0][0] > args.seconds:
                break
            if elapsed > LONGEST_TURN_S + args.seconds:
                sys.exit(f"{topic} gave only {len(masks)} masks: {probe.status.message}")
        while process.cpu_percent(0.2) > 10:  # its last frames must not run into the other node's turn
            pass
    times, cpu, ages = np.array(counted).T
    return {
        "rate": (len(times) - 1) / np.ptp(times),
        "cpu": 1000 * np.ptp(cpu) / (len(times) - 1),
        "age": 1000 * np.median(ages),
        "oldest": 1000 * ages.max(),
        "camera": sent / elapsed,
    }


def node_rows(task: str, bundle: Bundle, inputs: dict[str, list], args: argparse.Namespace) -> None:
    with both_nodes(task, bundle, not args.no_log) as nodes:
        for kind, messages in inputs.items():
            turns = {name: [] for name in nodes}
            for _, name in itertools.product(range(args.rounds), nodes):
                topic = f"/{name}/video" if (name, kind) == (PLAIN, VIDEO) else f"/{name}"
                turns[name].append(turn(task, topic, nodes[name], messages, args))
            ours, plain = (
                {key: statistics.median(each[key] for each in turns[name]) for key in turns[name][0]} for name in nodes
            )
            print(
                f"| {task}, {kind} | {ours['rate']:.1f} | {plain['rate']:.2f} | {ours['rate'] / plain['rate']:.1f} "
                f"| {ours['cpu']:.0f}, {plain['cpu']:.0f} | {ours['age']:.0f}, {ours['oldest']:.0f} "
                f"| {ours['camera']:.0f}, {plain['camera']:.0f} |",
                flush=True,
            )


def segmenter_run(model: Path, images: list[Path], seconds: float) -> tuple[int, float]:
    """Frames, and frames a second."""
    pixels, frames = [file_frame(path).rgb for path in images], 0
    with Segmenter(model) as segmenter:
        segmenter(pixels[0])
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            segmenter(pixels[frames % len(pixels)])
            frames += 1
    return frames, frames / elapsed


def replay_row(model: Path, images: list[Path], args: argparse.Namespace) -> None:
    own, replayed = [], []
    for _ in range(args.rounds):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh, tempfile.TemporaryDirectory() as scratch:
            frames, rate = fresh.submit(segmenter_run, model, images, 3 * args.seconds).result()
            folder = tools_speed.linked_folder(Path(scratch, "frames"), images, frames)
            output = tools_speed.run("replay", folder, "--model", model, "--json").output
        own.append(rate)
        replayed.append(json.loads(output.splitlines()[-1])["frames_per_second"])
    rate, alone = statistics.median(replayed), statistics.median(own)
    print(f"\nReplay: {rate:.1f} frames a second, {rate / alone:.0%} of `Segmenter`'s {alone:.1f}.")


def published_model(data: Path, folder: Path) -> Bundle:
    from adapt_core.models.loading import load_model
    from export.bundle import export_bundle

    model = load_model(str(data / "models" / "efficientvit_seg_b0_cityscapes.pt"))
    return export_bundle(model, folder / "bundle", task="panorama", input_size=(1024, 512))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", metavar="BUNDLE", help="for panoramas; default: the published one at 1024x512")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=3, help="of each turn")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--hz", type=float, default=30)
    parser.add_argument("--no-log", action="store_true", help="to see what logging costs")
    args = parser.parse_args()
    data = Path(os.environ["PANOSEG_DATA"])
    panoramas = sorted((data / "street360" / "log").glob("*.jpg"))[:DISTINCT_FRAMES]
    with tempfile.TemporaryDirectory() as folder:
        if {"panorama", "replay"} & set(args.only):
            model = Bundle.open(args.model) if args.model else published_model(data, Path(folder))
        columns = "Masks a second", "Plain node", "Speed-up", "CPU ms a mask: ours, plain", "Age in ms: median, most"
        print(f"| Node, frames | {' | '.join(columns)} | Camera Hz: ours, plain |\n{'|---' * 7}|", flush=True)
        if "panorama" in args.only:
            inputs = still_messages(panoramas) | {VIDEO: video_messages(file_frame(panoramas[0]).rgb)}
            node_rows("panorama", model, inputs, args)
        if "wires" in args.only:
            inputs = still_messages(sorted((data / "ttpla_4k" / "test" / "images").iterdir()))
            node_rows("powerline", Bundle.open("powerline-starter"), inputs, args)
        if "replay" in args.only:
            replay_row(model.path, panoramas, args)


if __name__ == "__main__":
    main()
