"""The whole loop on real panoramas, through the commands that users type.

    python benchmarks/closed_loop.py $PANOSEG_DATA/street360 --model efficientvit-b0-cityscapes --out out/closed-loop

The set has log/, test/images, test/labels and classes.yaml. A node segments and logs log/, adaptation runs on that
log and deploys, the node swaps under a running camera, and both models are scored on test/.
"""

import argparse
import itertools
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from adapt_core.demo.pictures import save_comparison
from panoseg.bundle import Bundle
from panoseg.logs.catalog import all_logs
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import running, running_node
from panoseg.store import Store

# The camera idles while training has the cores, and runs faster around the swap.
TRAINING_PERIOD_S, SWAP_PERIOD_S = 3.0, 0.25


def python(*arguments: object, capture: bool = False) -> str:
    words = [str(argument) for argument in arguments]
    print("$ python", shlex.join(words), flush=True)
    stdout = subprocess.PIPE if capture else None
    return subprocess.run([sys.executable, *words], check=True, stdout=stdout, text=True).stdout


@contextmanager
def filming(probe: Probe, frames: list[Path], is_training: threading.Event):
    stop = threading.Event()

    def film() -> None:
        for path in itertools.cycle(frames):
            probe.publish(path.read_bytes())
            if stop.wait(TRAINING_PERIOD_S if is_training.is_set() else SWAP_PERIOD_S):
                return

    camera = threading.Thread(target=film)
    camera.start()
    try:
        yield
    finally:
        stop.set()
        camera.join()


def fly(args: argparse.Namespace, home: Path) -> dict:
    frames = sorted((args.data / "log").glob("*.jpg"))
    launch = ["ros2", "launch", "panoseg", "perception.launch.py", "panorama_topic:=/panorama/image"]
    with running(launch) if args.launch else running_node("panorama", home), Probe("panorama") as probe:
        probe.wait_until_serving()
        python("-m", "panoseg", "bag", "play", args.data / "log", "--rate", 0.3)
        probe.wait_for(lambda: all_logs(home) and not any(log.is_open for log in all_logs(home)), "a closed log")
        logged = sum(log.info.frames for log in all_logs(home))

        is_training, started = threading.Event(), time.monotonic()
        is_training.set()
        with filming(probe, frames, is_training):
            options = "--recipe", args.recipe, "--out", args.out / "adapted", *shlex.split(args.options)
            python("-m", "adapt_core.run", "--logged-bag", "--deploy", *options)
            is_training.clear()
            deployed = time.monotonic()
            probe.wait_until_serving(Store(home).current("panorama").manifest.id)
            swapped = time.monotonic()
            time.sleep(10)
        probe.wait_for(lambda: max(probe.sent) in probe.latencies, "the last mask")
        if probe.status.values["model_id"] != Bundle.open(args.out / "adapted").manifest.id:
            sys.exit(f"the node did not keep the adapted model: {probe.status}")
        return {
            "played_frames": len(frames),
            "logged_frames": logged,
            "adaptation_minutes": round((deployed - started) / 60, 1),
            "deploy_to_swap_seconds": round(swapped - deployed, 1),
            "frames_since_adaptation_began": len(probe.sent),
            "masks_since_adaptation_began": len(probe.latencies),
            "backend": f"{probe.status.values['backend']} {probe.status.values['precision']}",
        }


def score(args: argparse.Namespace, name: str) -> dict:
    labels, classes, masks = args.data / "test/labels", args.data / "classes.yaml", args.out / "masks" / name
    options = "--model", args.out / name, "--labels", labels, "--classes", classes, "--masks", masks, "--json"
    summary = json.loads(python("-m", "panoseg", "replay", args.data / "test/images", *options, capture=True))
    scores = {key: summary[key] for key in ("miou", "iou")}
    if args.scorer and json.loads(python(args.scorer, masks, labels, classes, capture=True)) != scores:
        sys.exit(f"{args.scorer} disagrees with replay on the {name} model")
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="efficientvit-b0-cityscapes")
    parser.add_argument("--input-size", default="1024x512")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--options", default="", help="more options for adapt_core.run, in one string")
    parser.add_argument("--launch", action="store_true", help="start the nodes with `ros2 launch`")
    parser.add_argument("--scorer", type=Path, help="a script (MASKS LABELS CLASSES) that must agree with replay")
    parser.add_argument("--out", type=Path, default=Path("out/closed-loop"), help="a new folder")
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    home = args.out.resolve() / "home"
    os.environ["PANOSEG_HOME"] = str(home)

    python("-m", "export", args.model, "--input-size", args.input_size, "--out", args.out / "source", "--deploy")
    python("-m", "export", args.out / "source", "--no-seamless", "--out", args.out / "published")
    results = fly(args, home) | {name: score(args, name) for name in ("published", "source", "adapted")}
    (args.out / "results.json").write_text(json.dumps(results, indent=2))
    masks = {f"{name}: {results[name]['miou']:.1f} mIoU": args.out / "masks" / name for name in ("source", "adapted")}
    images = sorted((args.data / "test/images").iterdir())[:2]
    save_comparison(images, masks, Bundle.open(args.out / "source").manifest.classes, 720, args.out / "picture.jpg")
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
