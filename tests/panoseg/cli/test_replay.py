import json
import os
import re
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from panoseg import Segmenter
from panoseg.camera import Camera, Mount
from panoseg.cli.main import main
from panoseg.replay import command
from tests.support.browser import rendered_dom
from tests.support.bundles import palette, tiny_bundle
from tests.support.logs import record
from tests.support.recordings import (
    compressed_message,
    dual_fisheye,
    encoded,
    rgb_message,
    scene,
    video_packets,
    write_bag,
    write_video,
)

STRIPES = np.uint8([[0, 2, 10, 13]]).repeat(32, axis=1).repeat(64, axis=0)  # road, building, sky, car


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Three frames that the model labels as STRIPES. In the last one's label, the car is road."""
    monkeypatch.chdir(tmp_path)
    tiny_bundle("model")
    for name, label in {"a": STRIPES, "b": STRIPES, "c": np.where(STRIPES == 13, 0, STRIPES)}.items():
        save(f"images/{name}.png", palette(19)[STRIPES])
        save(f"labels/{name}.png", label)


def save(name, pixels):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


@pytest.fixture
def replay(capsys):
    def run(*arguments, model="model"):
        main(["replay", *map(str, arguments), "--model", model, "--backend", "onnxruntime", "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def sharp_scene(size=(128, 64), seed=0):
    rgb = scene(size, seed)
    rgb[:, size[0] // 4 : size[0] // 2] //= 4
    return rgb


def masks_in(folder):
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.iterdir())]


def test_scores_and_masks(replay, tmp_path):
    summary = replay("images", "--labels", "labels", "--masks", "masks")
    assert summary["iou"] == {"road": 75, "building": 100, "sky": 100, "car": 66.67}
    assert (summary["frames"], summary["miou"], summary["warnings"]) == (3, 85.42, [])
    assert sorted(path.name for path in (tmp_path / "masks").iterdir()) == ["a.png", "b.png", "c.png"]
    np.testing.assert_array_equal(masks_in(tmp_path / "masks"), [STRIPES] * 3)


def test_wires(replay):
    tiny_bundle("wires", "powerline")
    rgb, label = np.zeros((50, 200, 3), np.uint8), np.zeros((50, 200), np.uint8)
    rgb[[10, 22, 40]], label[[10, 20]] = 255, 255
    save("uav/1.png", rgb)
    save("truth/1.png", label)
    summary = replay("uav", "--labels", "truth", "--report", "report", model="wires")
    keys = "iou", "precision_3px", "recall_3px", "false_wire_pixels_percent", "label_form"
    assert [summary[key] for key in keys] == [25, 66.67, 100, 2, "0-255"]
    assert (summary["recall_by_width"]["1-2 px"], summary["pixels_by_width"]["1-2 px"]) == (100, 400)
    page = Path("report/report.html").read_text()
    assert "<th>1-2 px wide (400 pixels)</th><td>100.00</td>" in page
    assert "<th>3-6 px wide (0 pixels)</th><td>-</td>" in page
    assert "<th>frames with a false wire</th><td>100.00</td>" in page


def test_same_scene_in_any_form_gives_the_same_mask(replay, tmp_path):
    rgb = sharp_scene((512, 256))
    save("png/1.png", rgb)
    save("fisheye/1.png", dual_fisheye(rgb))
    lenses = Camera(projection="dual_fisheye", lens_fov=200).save(tmp_path)
    write_bag(tmp_path / "raw", {"/image": [rgb_message(rgb)]}, "sqlite3")
    write_bag(tmp_path / "jpeg", {"/image": [compressed_message(encoded(rgb, "JPEG", quality=95))]})
    write_bag(tmp_path / "h265", {"/image": [compressed_message(video_packets([rgb], "h265")[0][1], "h265")]})
    write_video(tmp_path / "video.mp4", [rgb])
    expected = Segmenter("model", "onnxruntime")(rgb).mask
    assert 255 not in expected
    for form in ("png", "raw", "jpeg", "h265", "video.mp4", "fisheye"):
        replay(form, "--masks", f"masks/{form}", *["--camera", lenses] * (form == "fisheye"))
        (mask,) = masks_in(tmp_path / "masks" / form)
        assert (mask == expected).mean() >= (1 if form in ("png", "raw") else 0.95), form


def test_measures_without_labels(replay):
    save("images/b.png", palette(19)[np.where(STRIPES == 13, 0, STRIPES)])
    summary = replay("images")
    assert summary["flicker_percent"] == 25 and summary["class_shares_percent"]["car"] == pytest.approx(16.667)
    assert "miou" not in summary


def test_body_mask_is_applied(replay, tmp_path):
    camera = Camera().with_body(STRIPES == 13).save(tmp_path)
    assert replay("images", "--camera", camera, "--masks", "masks")["class_shares_percent"]["car"] == 0
    np.testing.assert_array_equal(masks_in(tmp_path / "masks")[0], np.where(STRIPES == 13, 255, STRIPES))


def test_a_log_brings_its_own_camera(replay, home, tmp_path):
    body = STRIPES == 13
    replay(record(home, [1], camera=Camera().with_body(body)).path, "--masks", "masks")
    np.testing.assert_array_equal(masks_in(tmp_path / "masks")[0][::2, ::2] == 255, body)


def test_against_compares_classes_by_name(replay):
    colours = palette(19)[[10, 0, 2]].astype(float)
    tiny_bundle("other", classes=("sky", "road", "building"), linear=(colours / 256, -(colours**2).sum(axis=1) / 512))
    summary = replay("images", "--against", "other", "--labels", "labels")
    assert (summary["differing_pixels_percent"], summary["miou"], summary["against"]["iou"]["car"]) == (25, 85.42, 0)


def test_blind_frames_are_counted_and_never_right(replay, capsys):
    save("images/b.png", np.zeros((64, 128, 3), np.uint8))
    summary = replay("images", "--labels", "labels", "--report", "report")
    assert (summary["frames"], summary["blind_frames"], summary["frozen_frames"]) == (3, 1, 0)
    assert (summary["iou"]["sky"], summary["class_shares_percent"]["sky"]) == (66.67, 25)
    assert re.match("1 of 3 frames are blind.*too dark", summary["warnings"][0])
    assert "<th>blind, so unknown</th><td>1</td>" in Path("report/report.html").read_text()
    main(["replay", "images", "--model", "model", "--backend", "onnxruntime"])
    assert re.search(r"blind, so unknown\W+1\W", capsys.readouterr().out)


def test_a_blind_camera_does_not_pass_for_one_with_no_false_wire(replay):
    tiny_bundle("wires", "powerline")
    save("uav/1.png", np.zeros((64, 128, 3), np.uint8))
    save("truth/1.png", np.zeros((64, 128), np.uint8))
    summary = replay("uav", "--labels", "truth", "--report", "report", model="wires")
    assert summary["false_wire_pixels_percent"] is summary["false_wire_frames_percent"] is None
    assert summary["blind_frames"] == 1 and summary["latency_ms"]["p50"] is None


def test_a_frozen_stream_is_blind_but_equal_photographs_are_not(replay, tmp_path):
    frames = [sharp_scene()] * 10 + [sharp_scene(seed=1)]
    messages = [rgb_message(rgb, 10**9 + number * 125_000_000) for number, rgb in enumerate(frames)]
    summary = replay(write_bag(tmp_path / "bag", {"/image": messages}), "--masks", "masks")
    assert summary["blind_frames"] == summary["frozen_frames"] == 5
    assert [(mask == 255).all() for mask in masks_in(tmp_path / "masks")] == [False] * 5 + [True] * 5 + [False]
    assert replay(write_video(tmp_path / "video.mp4", frames, options={"crf": "0"}))["frozen_frames"] >= 3
    for number, rgb in enumerate(frames):
        save(f"photographs/{number}.png", rgb)
    assert replay("photographs")["blind_frames"] == 0


def test_frames_worked_on_at_once_keep_their_order_and_their_own_results(replay, tmp_path, monkeypatch):
    frames = [sharp_scene(seed=number) * np.uint8(number % 3 > 0) for number in range(12)]
    bag = write_bag(tmp_path / "bag", {"/image": [rgb_message(rgb, number + 1) for number, rgb in enumerate(frames)]})
    summaries = []
    for cores in (1, 3):
        monkeypatch.setattr(command, "usable_cores", lambda cores=cores: cores)
        summary = replay(bag, "--masks", f"masks{cores}")
        assert (summary.pop("frames_at_once"), summary["blind_frames"]) == (cores, 4)
        summaries.append(summary | {"latency_ms": None, "frames_per_second": None})
    assert summaries[0] == summaries[1]
    assert np.array_equal(*(masks_in(tmp_path / f"masks{cores}") for cores in (1, 3)))


def test_labelme_files_beside_their_frames_are_scored(replay):
    shapes = [{"label": name, "points": [[x, 9]], "shape_type": "point"} for name, x in (("Road", 5), ("sky", 40))]
    Path("images/a.json").write_text(json.dumps({"shapes": shapes}))
    summary = replay("images", "--labels", "images")
    assert (summary["labelled_frames"], summary["label_form"], summary["iou"]) == (
        1,
        "labelme",
        {"road": 100, "sky": 0},
    )


def test_a_model_for_another_camera_is_pointed_out(replay, home, tmp_path):
    tiny_bundle("wires", "powerline")
    assert "a panorama camera's log" in replay(record(home, [1]).path, model="wires")["warnings"][0]
    with pytest.raises(SystemExit, match="needs a pinhole"):
        replay("images", "--camera", Camera(projection="equirectangular").save(tmp_path), model="wires")


def test_a_logs_camera_file_that_the_model_cannot_take_is_left_out_with_a_warning(replay, home):
    tiny_bundle("wires", "powerline")
    log = record(home, [1], "powerline", camera=Camera(projection="dual_fisheye", lens_fov=195))
    assert "the log's camera file is not used" in replay(log.path, model="wires")["warnings"][0]


def test_an_upside_down_cameras_masks_are_in_its_own_pixels(replay, tmp_path):
    replay("images", "--camera", Camera(mount=Mount(roll=180)).save(tmp_path), "--masks", "masks")
    assert np.array_equal(masks_in(tmp_path / "masks")[0], STRIPES)


def test_an_insta360_file_is_stitched_with_no_camera_file(replay, tmp_path):
    rgb = sharp_scene((512, 256))
    write_video(tmp_path / "VID.insv", *([np.ascontiguousarray(lens)] for lens in np.hsplit(dual_fisheye(rgb), 2)))
    assert "stitched" in replay("VID.insv", "--masks", "masks")["warnings"][0]
    assert (masks_in(tmp_path / "masks")[0] == Segmenter("model", "onnxruntime")(rgb).mask).mean() > 0.9


def test_losses_are_in_the_summary(replay, tmp_path):
    (tmp_path / "images" / "b.png").write_bytes((tmp_path / "images" / "a.png").read_bytes()[:-40])
    summary = replay("images", "--labels", "labels")
    assert (summary["frames"], summary["labelled_frames"]) == (2, 2)
    assert "skipped frame b" in summary["warnings"][0] and "1 of 3 labels" in summary["warnings"][1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent", "does not exist"),
        ("images --masks images", "a folder of its own"),
        ("images/a.png --masks images", "a folder of its own"),
        ("images --labels labels --masks labels/", "a folder of its own"),
        ("images --classes classes.yaml", "add --labels"),
        ("images --labels small", r"is 4x2 but its frame is 128x64"),
        ("images --labels renamed", r"found x\.png, expected names such as c\.png"),
        ("images --against wires", "compare within a task"),
        ("out/overlay.mp4 --report out", "would overwrite"),
        ("fisheye", "dual fisheye"),
        ("images --label-form ids", "add --labels"),
        ("images --topic /image", "leave out --topic"),
        ("images --labels labels --label-form 0-255", "for two classes"),
        ("images --labels ignored", "mark nothing to score"),
    ],
)
def test_errors_are_one_line(replay, arguments, cause):
    save("small/a.png", STRIPES[:2, :4])
    save("ignored/a.png", np.full_like(STRIPES, 255))
    save("renamed/x.png", STRIPES)
    save("fisheye/1.png", dual_fisheye(scene()))
    tiny_bundle("wires", "powerline")
    with pytest.raises(SystemExit, match=f"^error: .*{cause}.*$"):
        replay(*arguments.split())


def test_tables_keep_names_as_text(capsys):
    tiny_bundle("odd", classes=("[/bold] :smile:", "b"))
    main(["replay", "images", "--model", "odd", "--backend", "onnxruntime"])
    assert "[/bold] :smile:" in capsys.readouterr().out


def test_report(replay, tmp_path):
    tiny_bundle("other", seed=1)
    save("images/d.png", sharp_scene((50, 70)))
    replay("images", "--labels", "labels", "--against", "other", "--report", "report")
    page = (tmp_path / "report" / "report.html").read_text()
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert re.search(r"<th>mIoU</th><td>85\.42 \(\d+\.\d to 100\.0\)</td>", page)
    assert re.search(r"Worst frames.*?<h3>(.*?)</h3>", page, re.S)[1] == "c: 25.00% of labelled pixels wrong"
    assert "Confusion matrix" in page and "Where the models differ most" in page
    with av.open("report/overlay.mp4") as video:
        assert [round(frame.time, 3) for frame in video.decode(video=0)] == [0, 0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("model", "options", "verdict"),
    [
        ("good", "--labels labels --against poor", "good is better than poor."),
        ("poor", "--labels labels --against good", "poor is worse than good."),
        ("good", "--labels labels --against model", "These labels cannot tell good from colour-rule."),
        ("good", "--labels labels", "good scores 85.4 mIoU on 3 labelled frames."),
        ("good", "--against poor", "good and poor differ on 75.0% of pixels."),
        ("good", "", "good ran, and is not scored."),
    ],
)
def test_the_report_opens_with_a_verdict(replay, model, options, verdict):
    ids = [tiny_bundle(name, seed=seed, name=name).manifest.id for seed, name in enumerate(("good", "poor"))]
    summary = replay("images", *options.split(), "--report", "report", model=model)
    page = Path("report/report.html").read_text()
    assert f"<h1>{verdict}</h1>" in page and not any(id_ in page[: page.rindex("<p")] for id_ in ids)
    assert ("<th>difference (95% interval)</th>" in page) == ("--against" in options)
    if "differences" in summary:
        (low, high), value = (summary["differences"]["miou"][key] for key in ("interval", "value"))
        assert low <= value <= high and value == pytest.approx(summary["miou"] - summary["against"]["miou"])
        assert f"<td>{value:+.2f} ({low:+.1f} to {high:+.1f})</td>" in page
    assert ("differences" in summary) == ("--labels labels --against" in options)


def test_report_in_a_browser_keeps_names_as_text(replay, tmp_path):
    name = "\"><img id=injected src=x onerror='alert(1)'>"
    tiny_bundle("odd", classes=(name, f"</title>{name}"))
    save(f"{name}/{name}.png", sharp_scene())
    save(f"{name}/b.png", sharp_scene(seed=1))
    replay(name, "--report", "report", model="odd")
    dom = rendered_dom(tmp_path / "report" / "report.html", tmp_path / "browser")
    assert "Least confident frames" in dom and "<polyline" in dom and "<video" in dom
    assert "&lt;img id=injected" in dom and 'id="injected"' not in dom


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "task"), [("street360", "panorama"), ("pld", "powerline")])
def test_agrees_with_the_reference_scorer(replay, real_data, name, task):
    tiny_bundle("real", task, input_size=(512, 256))
    test, classes = real_data / name / "test", list((real_data / name).glob("classes.yaml"))
    options = [f"--classes={path}" for path in classes]
    summary = replay(test / "images", "--labels", test / "labels", "--masks", "masks", *options, model="real")
    command = [sys.executable, real_data.parent / "score.py", "masks", test / "labels", *classes]
    reference = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {key: summary[key] for key in reference} == reference


@pytest.mark.real_data
def test_the_scaled_tolerance_agrees_with_the_reference_scorer_in_4k(replay, real_data):
    tiny_bundle("real", "powerline")
    test = real_data / "ttpla_4k" / "test"
    summary = replay(test / "images", "--labels", test / "labels", "--masks", "masks", model="real")
    command = [sys.executable, real_data.parent / "score.py", "masks", test / "labels"]
    environment = os.environ | {"TOLERANCE_PX": "11"}
    reference = json.loads(subprocess.run(command, capture_output=True, check=True, env=environment).stdout)
    ours = [summary[key] for key in ("iou", "precision_at_tolerance", "recall_at_tolerance")]
    assert ours == [reference[key] for key in ("iou", "precision_3px", "recall_3px")] and all(ours)
