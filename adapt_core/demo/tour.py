"""The whole loop, through the commands that a user would type, in the current folder."""

import itertools
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from adapt_core.demo import scenes
from adapt_core.demo.free_space import ScanErrors, street_view
from adapt_core.demo.pictures import save_comparison, save_ground
from adapt_core.demo.street import CLASSES
from adapt_core.flights.bag import write_bag
from adapt_core.flights.film import Film
from adapt_core.flights.plans import survey
from panoseg.bundle import Bundle
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.files.yaml_files import write_yaml
from panoseg.images.class_ids import WIRE_CLASSES
from panoseg.labels.images import read_label
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import running_node
from panoseg.scoring.scores import WireScorer
from panoseg.segmenter import Segmenter

PINHOLE_VIEWS, LOGGED_PANORAMAS, TEST_PANORAMAS, UAV_FRAMES = 240, 36, 10, 6
GROUND_PANORAMAS = 4
FLIGHT_SEED, FLIGHT_DISTANCE_M, FLIGHT_SIZE = 5, 14, (640, 360)
SOURCE_STEPS, ADAPTATION_STEPS = 500, 400
INPUT_SIZE = "768x192"
FRAME_SECONDS = 0.2
FRAMES_AROUND_SWAP = 5


def command(line: str, capture: bool = False) -> str:
    """Show and run `python -m ...` or `panoseg ...`."""
    print(f"$ {line}", flush=True)
    arguments = shlex.split(line.removeprefix("python -m "))
    done = subprocess.run([sys.executable, "-m", *arguments], stdout=subprocess.PIPE if capture else None, text=True)
    if done.returncode:
        raise PanosegError(f"`{line}` failed in {Path.cwd()}; its message is above")
    return done.stdout


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def render_streets() -> None:
    heading("Rendering streets: labelled pinhole views at noon, and panoramas of other streets in the afternoon")
    write_yaml(scenes.write_set(scenes.pinhole_view, PINHOLE_VIEWS, 0, Path("pinhole")) / "classes.yaml", list(CLASSES))
    scenes.write_set(scenes.panoramic_view, LOGGED_PANORAMAS, 1, Path("drive"), labelled=False)
    scenes.write_set(scenes.panoramic_view, TEST_PANORAMAS, 2, Path("test"))


def train_source() -> None:
    heading("Training a source model on the pinhole views")
    weights = "source.safetensors"
    command(f"python -m adapt_core.supervised pinhole --model efficientvit-b0 --steps {SOURCE_STEPS} --out {weights}")
    command(f"python -m export {weights} --input-size {INPUT_SIZE} --out source --deploy")


def fly_and_adapt() -> dict[str, int]:
    heading("A ROS 2 node segments a drive, and logs it")
    with running_node("panorama", panoseg_home()), Probe("panorama") as probe:
        probe.wait_until_serving()
        command("panoseg bag play drive/images --rate 0.4")
        probe.wait_for(lambda: probe.status.count("logged_frames"), "a logged frame")
        heading("Adapting on the log, with no labels; the node holds the swap until the camera runs again")
        command("panoseg models hold")
        # The default teacher would download DINOv2.
        write_yaml(Path("offline.yaml"), {"teacher": "multi-view", "schedule": {"steps": ADAPTATION_STEPS}})
        command("python -m adapt_core.run --logged-bag --recipe offline.yaml --out adapted --deploy")
        heading("The node swaps models while frames flow")
        return swap_under_frames(probe, Bundle.open(Path("adapted")).manifest.id)


def swap_under_frames(probe: Probe, model_id: str) -> dict[str, int]:
    frames = itertools.cycle([path.read_bytes() for path in sorted(Path("drive/images").iterdir())])

    def film(count: int) -> bool:
        for frame in itertools.islice(frames, count):
            probe.publish(frame)
            time.sleep(FRAME_SECONDS)
        return probe.status.values["model_id"] == model_id

    film(FRAMES_AROUND_SWAP)
    before = probe.status.values["model_id"]
    command("panoseg models release")
    probe.wait_for(lambda: film(1), "the swap")
    film(FRAMES_AROUND_SWAP)
    probe.wait_for(lambda: max(probe.sent) in probe.latencies, "the last mask")
    print(f"Swapped {before} for {model_id}: {len(probe.latencies)} masks for {len(probe.sent)} frames")
    return {"frames": len(probe.sent), "masks": len(probe.latencies)}


def score_panoramas() -> dict[str, Any]:
    heading("Scoring both models on panoramas that neither has seen")
    replay = "panoseg replay test/images --labels test/labels --json"
    before = json.loads(command(f"{replay} --model source --masks masks/before", capture=True))
    after = json.loads(
        command(f"{replay} --model adapted --masks masks/after --against source --report .", capture=True)
    )
    masks = {
        f"Before: the pinhole model ({before['miou']:.1f} mIoU on the test set)": Path("masks/before"),
        f"After: adapted without labels ({after['miou']:.1f} mIoU)": Path("masks/after"),
        "Truth": Path("test/labels"),
    }
    save_comparison(sorted(Path("test/images").iterdir())[:2], masks, CLASSES, 1024, Path("panorama.jpg"))
    return {
        when: {key: found[key] for key in ("miou", "iou")} for when, found in (("before", before), ("after", after))
    }


def find_free_space() -> dict[str, Any]:
    heading("Free space for a ground robot, from the adapted model's masks and the camera's height")
    views = [street_view(np.random.default_rng([4, index])) for index in range(GROUND_PANORAMAS)]
    with Segmenter("adapted") as segmenter:
        masks = {"model": [segmenter(view.rgb).mask for view in views], "truth": [view.labels for view in views]}
    save_ground(views[:2], {"The adapted model": masks["model"], "True labels": masks["truth"]}, Path("ground.jpg"))
    return {source: ScanErrors(views, each, CLASSES).summary() for source, each in masks.items()}


def find_wires() -> dict[str, Any]:
    heading("The power line node serves the starter model on rendered UAV frames")
    images = sorted((scenes.write_set(scenes.uav_view, UAV_FRAMES, 3, Path("uav")) / "images").iterdir())
    masks = Path("masks/wires")
    masks.mkdir(parents=True)
    with running_node("powerline", panoseg_home()), Probe("powerline") as probe:
        probe.wait_until_serving()
        for path in images:
            Image.fromarray(probe.segment(path.read_bytes())).save(masks / f"{path.stem}.png")
    scorer = WireScorer(WIRE_CLASSES)
    for path in masks.iterdir():
        scorer.add(scorer.compare(read_label(path), read_label(Path("uav/labels", path.name))))
    scores = scorer.scores()
    captions = {f"The node's mask ({scores['iou']:.1f} IoU on the set)": masks, "Truth": Path("uav/labels")}
    save_comparison(images[:3], captions, WIRE_CLASSES, 640, Path("wires.jpg"))
    return scores


def range_wires() -> dict[str, Any]:
    heading("Range to the wires, from a bag of a rendered flight with its camera_info and noisy odometry")
    rng = np.random.default_rng(FLIGHT_SEED)
    flight = survey(rng, FLIGHT_DISTANCE_M)
    shots = list(Film(rng, flight, FLIGHT_SIZE))
    write_bag(shots, Path("flight/bag"))
    command("panoseg replay flight/bag --model powerline-starter --lines flight/lines.jsonl --report flight", True)
    wires = json.loads(Path("flight/lines.jsonl").read_text().splitlines()[-1])["wires"] or []
    measured = [wire["range_m"] for wire in wires if wire.get("measured")]
    true = np.linalg.norm(flight.wires - shots[-1].true_pose.position, axis=-1).min()
    return {"nearest_m": min(measured, default=None), "true_m": round(float(true), 2)}


def tour() -> dict[str, Any]:
    os.environ.update(PANOSEG_HOME=str(Path("home").resolve()), HF_HUB_OFFLINE="1")
    render_streets()
    train_source()
    swap = fly_and_adapt()
    return {
        "format_version": 1,
        "swap": swap,
        "panorama": score_panoramas(),
        "ground": find_free_space(),
        "wires": find_wires(),
        "range": range_wires(),
    }
