import itertools
import time
from importlib.util import find_spec

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Bool

from panoseg.bundle import Bundle
from panoseg.frames.decoder import stamp_of
from panoseg.frames.stills import encode_jpeg
from panoseg.logs.catalog import all_logs
from panoseg.nodes import EXIT_MISCONFIGURED
from panoseg.nodes.messages import mask_of
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import node_command, running, running_node
from panoseg.recordings.sources import read_frames
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.ros import node_and_probe
from tests.support.serving import blocks, live, mask_by, wire_scene

ERROR = 2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def deploy(home, folder, seed, **overrides):
    return Store(home).deploy(tiny_bundle(folder / str(seed), seed=seed, **overrides))


def test_every_output_for_raw_and_compressed_frames(home, tmp_path):
    bundle, frame = deploy(home, tmp_path, 0), blocks(size=(256, 128))
    with node_and_probe("panorama", home, topic="/camera/pano") as (node, probe):
        heard = {}
        for name, kind in {"confidence": Image, "overlay": Image, "overlay/compressed": CompressedImage}.items():
            probe.node.create_subscription(kind, f"/panorama/{name}", lambda m, name=name: heard.update({name: m}), 1)
        probe.wait_until_serving(bundle.manifest.id)

        assert np.array_equal(probe.segment(frame), mask_by(bundle, frame))
        mask = probe.masks[-1]
        assert (mask.encoding, mask.step, mask.header.frame_id) == ("mono8", 256, "camera")
        assert (probe.segment(encode_jpeg(frame)) == mask_by(bundle, frame)).mean() > 0.9
        probe.wait_for(lambda: probe.segment(frame).any() and len(heard) == 3)
        assert [(heard[name].encoding, heard[name].width) for name in ("confidence", "overlay")] == [
            ("mono8", 256),
            ("rgb8", 256),
        ]
        assert all(stamp_of(message) in probe.sent for message in heard.values())

        probe.wait_for(lambda: probe.segment(frame).any() and probe.status.level == 0)
        values = probe.status.values
        assert (values["backend"], values["precision"]) == ("onnxruntime", "fp32")
        assert values["classes"].startswith("road, sidewalk") and values["decoder"].startswith("software")
        assert node.stop() == 0
        assert "Traceback" not in node.output()


def test_logs_with_no_model_then_serves_swaps_and_rolls_back(home, tmp_path):
    frame = blocks()
    with node_and_probe("panorama", home) as (_, probe):
        probe.wait_for(lambda: "python -m export efficientvit-b0-cityscapes --deploy" in probe.status.message)
        probe.wait_for(lambda: probe.publish(frame) and probe.status.count("logged_frames"))

        first = deploy(home, tmp_path, 1)
        assert np.array_equal(probe.segment(frame), mask_by(first, frame))
        assert not probe.rollback().success

        second = deploy(home, tmp_path, 2)
        probe.wait_for(lambda: np.array_equal(probe.segment(frame), mask_by(second, frame)))

        deploy(home, tmp_path, 3, wrong_references=True)
        probe.wait_for(lambda: "fails its reference frames" in probe.status.message)
        assert np.array_equal(probe.segment(frame), mask_by(second, frame))

        assert probe.rollback().success
        probe.wait_until_serving(first.manifest.id)
        assert np.array_equal(probe.segment(frame), mask_by(first, frame))
    assert next(read_frames(all_logs(home)[0].path)).size == (128, 64)


def test_deactivating_closes_the_log_and_parameters_cannot_be_changed(home, tmp_path):
    def change(transition):
        return probe.call(
            ChangeState, "change_state", ChangeState.Request(transition=Transition(id=transition))
        ).success

    deploy(home, tmp_path, 0)
    with node_and_probe("panorama", home) as (_, probe):
        probe.segment(blocks())
        assert not change(Transition.TRANSITION_CONFIGURE) and not change(200)
        assert change(Transition.TRANSITION_DEACTIVATE)
        assert [log.is_open for log in all_logs(home)] == [False]

        elsewhere = [Parameter(name, value=str(tmp_path)).to_parameter_msg() for name in ("home", "camera")]
        results = probe.call(SetParameters, "set_parameters", SetParameters.Request(parameters=elsewhere)).results
        assert [result.successful for result in results] == [False, False]

        for transition in ("CLEANUP", "CONFIGURE", "ACTIVATE"):
            assert change(getattr(Transition, f"TRANSITION_{transition}"))
        assert probe.segment(blocks()).shape == (64, 128)


def test_hold_follows_a_latched_topic(home, tmp_path):
    first = deploy(home, tmp_path, 1)
    with node_and_probe("panorama", home, {"swap.hold_topic": "/armed"}) as (_, probe):
        armed = probe.node.create_publisher(Bool, "/armed", LATCHED)
        armed.publish(Bool(data=False))
        probe.wait_until_serving(first.manifest.id)
        probe.wait_for(lambda: probe.status.values["held"] == "False")
        armed.publish(Bool(data=True))
        probe.wait_for(lambda: probe.status.values["held"] == "True")

        second, before = deploy(home, tmp_path, 2), probe.status
        probe.wait_for(lambda: probe.status is not before)
        assert (probe.status.values["model_id"], probe.status.values["preparing"]) == (first.manifest.id, "")
        armed.publish(Bool(data=False))
        probe.wait_until_serving(second.manifest.id)


@pytest.mark.skipif(not find_spec("vision_msgs"), reason="vision_msgs comes only with a ROS install")
def test_label_info_reaches_a_late_subscriber(home, tmp_path):
    from vision_msgs.msg import LabelInfo

    deploy(home, tmp_path, 0, classes=("sea", "sky"))
    with node_and_probe("panorama", home) as (_, probe):
        probe.wait_until_serving()
        heard = []
        probe.node.create_subscription(LabelInfo, "/panorama/label_info", heard.append, LATCHED)
        class_map = probe.wait_for(lambda: heard)[0].class_map
        assert [(label.class_id, label.class_name) for label in class_map] == [(0, "sea"), (1, "sky")]


def test_silence_is_explained(home):
    def says(*words):
        probe.wait_for(lambda: probe.status.level == ERROR and all(word in probe.status.message for word in words))

    with node_and_probe("panorama", home, {"stale_after_s": 1}, topic="/cam") as (node, probe):
        says("nothing publishes /cam or /cam/compressed or any other")
        probe.node.create_publisher(Image, "/front/image_raw", 1)
        says("the image topics are /front/image_raw")
        wrong_type = probe.node.create_publisher(CompressedImage, "/cam", 1)
        says("type mismatch", "compressed_topic")
        probe.node.destroy_publisher(wrong_type)
        probe.node.create_publisher(Image, "/cam/compressed", 1)
        says("type mismatch: /cam/compressed")
        probe.node.create_publisher(Image, "/cam", 1)
        says("but nothing arrives", "--ipc=host")
        assert "the image topics are /front/image_raw" in node.output()


def test_a_qos_mismatch_is_named(home):
    reliable = {"qos_overrides./panorama/image.subscription.reliability": "reliable"}
    with node_and_probe("panorama", home, reliable) as (_, probe):
        probe.node.create_publisher(Image, "/panorama/image", qos_profile_sensor_data)
        probe.wait_for(lambda: "QoS mismatch on /panorama/image" in probe.status.message)


def film_until(probe, picture, condition):
    count = itertools.count()

    def film():
        probe.publish(picture(next(count)))
        time.sleep(0.1)
        return condition()

    probe.wait_for(film)


def test_a_blind_or_frozen_camera_is_an_error_until_sight_returns(home, tmp_path):
    def unknown():
        return (mask_of(probe.masks[-1]) == 255).all()

    scene, bundle = wire_scene(), deploy(home, tmp_path, 0, task="powerline")
    with node_and_probe("powerline", home) as (_, probe):
        for _ in range(8):  # the probe never passes for a frozen camera
            assert np.array_equal(probe.segment(scene), mask_by(bundle, scene))
            time.sleep(0.15)
        for cause, picture in {"too dark": scene * 0, "washed out": scene | 255, "frozen": scene}.items():
            film_until(probe, lambda _, rgb=picture: rgb, lambda c=cause: c in probe.status.message and unknown())
            assert probe.status.level == ERROR
            film_until(probe, lambda index: live(scene, index), lambda: probe.status.level == 0 and not unknown())
        assert probe.status.count("blind_frames") >= 3
        assert probe.status.values["model_id"] == bundle.manifest.id


def test_a_damaged_state_file_leaves_the_starter_serving_and_logging(home):
    (home / "models").mkdir()
    (home / "models" / "state.json").touch()
    with node_and_probe("powerline", home) as (_, probe):
        probe.wait_until_serving(Bundle.open("powerline-starter").manifest.id)
        assert probe.segment(wire_scene()).max() <= 1
        probe.wait_for(lambda: "state.json is damaged" in probe.status.message and probe.status.count("logged_frames"))
    assert (home / "models" / "state.json").read_bytes() == b""


def test_the_last_file_turns_logging_off_and_idle_settings_are_named(home, tmp_path):
    mine, off = tmp_path / "mine.yaml", tmp_path / "off.yaml"
    mine.write_text(
        "/panorama/segmenter: {ros__parameters: {qos_overrides./other.subscription.depth: 1, swap.hold_topic: /armd}}\n"
        "/**: {ros__parameters: {log: {enabled: true}, backend: onnxruntime}}"
    )
    off.write_text("/panorama/segmenter: {ros__parameters: {log.enabled: false}}")
    deploy(home, tmp_path, 0)
    command = [*node_command("panorama", home), "--params-file", mine, "--params-file", off]
    with running(command), Probe("panorama") as probe:
        probe.segment(blocks())
        probe.wait_for(lambda: all(cause in probe.status.message for cause in ("/other", "heard on /armd")))
    assert not all_logs(home)


@pytest.mark.parametrize(("task", "projection"), [("powerline", "equirectangular"), ("panorama", "pinhole")])
def test_the_other_cameras_file_is_refused(home, tmp_path, task, projection):
    (tmp_path / "camera.yaml").write_text(f"projection: {projection}")
    with running_node(task, home, {"camera": tmp_path / "camera.yaml"}) as node:
        assert node.process.wait(timeout=60) == EXIT_MISCONFIGURED
        assert f"describes another camera: it is {projection}" in node.output()


def test_a_wrong_parameter_is_one_line(home):
    for parameters, cause in [({"backend": "cuda"}, "backend is 'cuda'"), ({"camera": "gone.yaml"}, "gone.yaml")]:
        with running_node("panorama", home, parameters) as node:
            assert node.process.wait(timeout=60) == EXIT_MISCONFIGURED
            assert cause in node.output()
            assert len(node.output().splitlines()) == 1
