from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pytest
import yaml

from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.decoder import stamp_of
from panoseg.ground import GroundSettings, Surface
from panoseg.ground.costs import Costs
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from panoseg.nodes.command_line import assignments_for, settings_for
from panoseg.nodes.messages import mask_of
from panoseg.nodes.outputs.ground import GRID, POINTS, SCAN, SIGHTED_SCAN, TOP_VIEW, TOP_VIEW_POINTS, GroundOutput
from panoseg.nodes.probe import Probe
from panoseg.nodes.process import running_node
from panoseg.serving.settings import Settings
from panoseg.store import Store
from tests.support.bundles import palette, tiny_bundle
from tests.support.ground import CAMERA, CLASSES, WALL, painted, yard, yard_ranges

SIZE = (512, 256)
YARD = palette(len(CLASSES))[painted(yard, size=SIZE)]
QUICK = {"backend": "onnxruntime", "threads": 1, "log.enabled": False}
NODE = "/panorama/segmenter"


@pytest.fixture
def deployed(home, tmp_path):
    Store(home).deploy(tiny_bundle(tmp_path / "model", classes=CLASSES, input_size=SIZE))
    return home


def listen(probe, topics):
    """By topic and stamp."""
    heard = {topic: {} for topic in topics}
    for topic, messages in heard.items():
        kind, name = GroundOutput.topics[topic], f"/panorama/{topic}"
        probe.node.create_subscription(kind, name, lambda each, to=messages: to.update({stamp_of(each): each}), 9)
    return heard


def answers(probe, heard, rgb, topics):
    """The messages that one frame gave on each topic."""
    stamps = []

    def stamp():
        probe.segment(rgb)
        stamps.append(max(probe.sent))
        return next((each for each in stamps if all(each in heard[t] for t in topics)), None)

    found = probe.wait_for(stamp)
    return {topic: messages[found] for topic, messages in heard.items() if found in messages}


def points_of(cloud):
    assert [(field.name, field.offset, field.datatype) for field in cloud.fields] == [
        (name, 4 * index, 7) for index, name in enumerate("xyz")
    ]
    assert len(cloud.data) == cloud.height * cloud.row_step == cloud.height * cloud.width * cloud.point_step
    return np.frombuffer(cloud.data, np.float32).reshape(cloud.height, cloud.width, 3)


def test_a_node_publishes_free_space_as_nav2_reads_it_and_unknown_when_blind(deployed, tmp_path):
    parameters = QUICK | {"camera": CAMERA.save(tmp_path), "pose.robot_frame": "/rover/base", "ground.cell_m": 0.1}
    parameters |= {"ground.surfaces.lane.classes": ["road"], "ground.surfaces.lane.cost": 20}
    with running_node("panorama", deployed, parameters), Probe("panorama") as probe:
        heard = listen(probe, GroundOutput.topics)
        seen = answers(probe, heard, YARD, heard)
        blind = answers(probe, heard, np.zeros_like(YARD), set(heard) - {SIGHTED_SCAN})
    assert {message.header.frame_id for message in seen.values()} == {"rover/base"}

    scan = seen[SCAN]
    bearings = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    assert bearings[-1] == pytest.approx(scan.angle_max, abs=1e-4) and seen[SIGHTED_SCAN] == scan
    assert np.array(scan.ranges) == pytest.approx(yard_ranges(bearings), rel=0.05)
    assert scan.range_min <= min(scan.ranges) and scan.range_max == 12

    info, costs = seen[GRID].info, seen[GRID].data
    origin = np.array([info.origin.position.x, info.origin.position.y])
    columns, rows = ((np.array([(5, 0), (0, 3.15), (0, 5)]) - origin) / info.resolution).astype(int).T
    assert [costs[index] for index in rows * info.width + columns] == [20, 100, -1]
    assert len(costs) == info.width * info.height and info.origin.orientation.w == 1

    for mask, cloud in ((painted(yard, size=SIZE), POINTS), (mask_of(seen[TOP_VIEW]), TOP_VIEW_POINTS)):
        points = points_of(seen[cloud])
        known = np.isfinite(points[..., 2]) & (mask != 255)
        nearer, further = (yard(*(scale * points[known, :2]).T) for scale in (0.94, 1.06))  # 5% and a cell
        assert (mask[known] == WALL).any() and ((mask[known] == nearer) | (mask[known] == further)).all()

    assert np.isnan(blind[SCAN].ranges).all() and np.isnan(points_of(blind[POINTS])).all()
    assert set(blind[GRID].data) == {-1} and set(blind[TOP_VIEW].data) == {255} and SIGHTED_SCAN not in blind


def test_a_missing_height_is_said_to_whoever_asks_for_the_ground_and_masks_go_on(deployed, tmp_path):
    parameters = QUICK | {"camera": Camera(projection="equirectangular").save(tmp_path)}
    with running_node("panorama", deployed, parameters), Probe("panorama") as probe:
        probe.wait_for(lambda: probe.segment(YARD).size and probe.status.count("masks"))
        assert "ground" not in probe.status.message
        heard = listen(probe, [SCAN])
        probe.wait_for(lambda: probe.segment(YARD).size and "`mount: {height: 1.2}`" in probe.status.message)
        assert not heard[SCAN] and not probe.status.count("bad_frames")


def test_a_wrong_class_is_said_before_any_frame(deployed):
    parameters = QUICK | {"ground.surfaces.path.classes": "raod", "ground.surfaces.path.cost": 0}
    with running_node("panorama", deployed, parameters), Probe("panorama") as probe:
        probe.wait_for(lambda: "'raod', which the model does not have; did you mean road?" in probe.status.message)


def test_the_classes_are_checked_once_and_again_only_if_they_change():
    ground = GroundSettings(surfaces={"lawn": Surface(classes=("grass",), cost=30)})
    output = GroundOutput(Mock(), Settings(task="panorama", ground=ground))
    with patch("panoseg.nodes.outputs.ground.Costs", wraps=Costs) as costs:
        for _ in range(3):
            output.announce(("road",))
            assert len(output.problems()) == 1
        output.announce(("road", "grass"))
    output.close()
    assert costs.call_count == 2 and not output.problems()


def test_a_wire_camera_has_no_ground_outputs():
    assert GroundOutput.suits(Settings(task="panorama")) and not GroundOutput.suits(Settings(task="powerline"))


def ground_of(folder, text):
    (folder / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    {text}\n")
    return settings_for(NODE, assignments_for(NODE, ["--ros-args", "--params-file", str(folder / "p.yaml")])).ground


@pytest.mark.parametrize("form", ["ground: %s", "panorama: {ground: %s}"])
def test_a_users_surfaces_replace_the_default(tmp_path, form):
    ground = ground_of(tmp_path, form % "{range_m: 8, surfaces: {lawn: {classes: [terrain], cost: 30}}}")
    assert ground == GroundSettings(range_m=8, surfaces={"lawn": Surface(classes=("terrain",), cost=30)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("surfaces: {path: [road]}", "no parameter ground.surfaces.path; under ground.surfaces, write"),
        ("surfaces: {lawn: {classes: [terrain], costs: 5}}", "no parameter ground.surfaces.lawn.costs"),
        ("surface: {lawn: {classes: [terrain], cost: 5}}", "no parameter ground.surface.lawn.classes"),
        ("surfaces: {lawn: {classes: [terrain]}}", "ground.surfaces.lawn.cost is missing"),
        ("surfaces: {lawn: {classes: [terrain], cost: 254}}", "cost is 254.*100"),
        ("surfaces: {a: {classes: road, cost: 0}, b: {classes: road, cost: 9}}", "road is in both a and b"),
        ("cell_m: 0.001", "24000 cells wide"),
        ("range: 5", "did you mean ground.range_m"),
    ],
)
def test_a_wrong_parameter_is_named(tmp_path, text, message):
    with pytest.raises(PanosegError, match=message):
        ground_of(tmp_path, f"ground: {{{text}}}")


def test_the_nav2_example_fits_the_topics_and_the_defaults():
    example = yaml.safe_load((Path(__file__).parents[3] / "launch/nav2_ground.yaml").read_text())
    costmap = example["local_costmap"]["local_costmap"]["ros__parameters"]
    scan, semantic = costmap["obstacle_layer"]["panorama"], costmap["semantic_layer"]["panorama"]
    monitor = example["collision_monitor"]["ros__parameters"]["panorama"]
    topics = scan["topic"], monitor["topic"], semantic["segmentation_topic"], semantic["pointcloud_topic"]
    expected = SIGHTED_SCAN, SIGHTED_SCAN, TOP_VIEW, TOP_VIEW_POINTS, GRID
    assert [*topics, costmap["grid_layer"]["map_topic"]] == [f"/panorama/{topic}" for topic in expected]
    assert scan["obstacle_max_range"] < GroundSettings().range_m
    assert tuple(semantic["path"]["classes"]) == GroundSettings().surfaces["path"].classes
    assert sorted(semantic["path"]["classes"] + semantic["obstacle"]["classes"]) == sorted(CITYSCAPES_CLASSES)
