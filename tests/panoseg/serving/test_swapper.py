import json
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

from panoseg.camera import Camera
from panoseg.engines.base import EngineError
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.segmenter import Segmenter
from panoseg.serving import loader, trials
from panoseg.serving.roster import Roster
from panoseg.serving.settings import Settings
from panoseg.serving.swapper import Swapper
from panoseg.serving.view import View
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.logs import eventually
from tests.support.serving import SPOILERS, blocks, constant_bundle, mask_by


class Robot:
    """A swapper that the test steps by hand, and a camera that it can switch on."""

    def __init__(self, home, task, swap):
        self.task, self.store, self.roster, self.masks = task, Store(home), Roster(), []
        settings = Settings(task=task, backend="onnxruntime", threads=1, swap=swap)
        load = loader.Loader(self.store, settings, Camera())
        self.swapper = Swapper(self.store, settings, load, self.roster, on_serving=lambda model: None)
        self._stop = threading.Event()
        self._camera = None

    def step(self):
        self.swapper.step()
        return self.roster.serving and self.roster.serving.manifest.id

    def see(self, rgb):
        return self.roster.segment(View(Frame.from_rgb(rgb), self.task, Camera())).result.mask

    def film(self, rgb):
        def run():
            while not self._stop.wait(0.005):
                self.masks.append(self.see(rgb))

        self._camera = threading.Thread(target=run)
        self._camera.start()
        eventually(lambda: self.masks)

    def status(self, bundle):
        return next(entry.status for entry in self.store.state().entries(self.task) if entry.id == bundle.manifest.id)

    def close(self):
        self._stop.set()
        if self._camera:
            self._camera.join()
        self.swapper.close()


@pytest.fixture(autouse=True)
def builds(monkeypatch):
    """The child process has tests of its own. Here, loading builds the engine."""
    started = []
    monkeypatch.setattr(loader, "run_build", lambda command, *_: started.append(command))
    monkeypatch.setattr(trials, "_PROBATION_PERIOD_S", 0)
    return started


@pytest.fixture
def start(home):
    with ExitStack() as stack:

        def start(task="panorama", **swap):
            robot = Robot(home, task, swap)
            stack.callback(robot.close)
            robot.step()
            return robot

        yield start


@pytest.fixture
def deploy(home, tmp_path):
    def deploy(seed=0, make=tiny_bundle, force=False, **fields):
        return Store(home).deploy(make(tmp_path / str(len(list(tmp_path.iterdir()))), seed=seed, **fields), force)

    return deploy


def break_engine(monkeypatch, bundle, effect):
    real = Segmenter.__call__

    def call(self, rgb, output_size=None):
        if self.bundle.manifest.id == bundle.manifest.id:
            effect()
        return real(self, rgb, output_size)

    monkeypatch.setattr(Segmenter, "__call__", call)


def raising(error):
    def effect(*_):
        raise error

    return effect


def test_a_wholly_different_model_swaps_in_and_every_mask_is_from_one_model(start, deploy):
    frame = blocks()
    whole = {mask_by(deploy(0), frame).tobytes()}
    robot = start(probation_frames=0)
    robot.film(frame)
    for seed in range(1, 8):
        new = deploy(seed)
        whole.add(mask_by(new, frame).tobytes())
        assert robot.step() == new.manifest.id
    robot.close()
    assert len(whole) == 8
    assert {mask.tobytes() for mask in robot.masks} <= whole


def test_a_swap_needs_no_camera(start, deploy):
    deploy(0)
    robot = start()
    new = deploy(1)
    assert robot.step() == new.manifest.id


def test_probation_ends_and_unloads_the_previous_model(start, deploy):
    deploy(0)
    robot = start(probation_frames=3)
    new = deploy(1)
    robot.step()
    assert robot.status(new) == "on probation"
    robot.film(blocks())
    eventually(lambda: robot.step() and robot.roster.previous is None)
    assert robot.status(new) == "proven"


@pytest.mark.parametrize(("spoil", "reason"), SPOILERS.items())
def test_a_bad_bundle_in_the_store_is_refused_once_and_for_all(start, deploy, builds, spoil, reason):
    good = deploy(0)
    robot = start()
    bad = deploy(1)
    spoil(bad)
    assert robot.step() == good.manifest.id
    assert reason in robot.swapper.setback
    assert robot.status(bad) == "refused"
    builds.clear()
    assert start().step() == good.manifest.id
    assert not builds


def test_a_forced_bundle_flies(start, deploy):
    deploy(0)
    robot = start()
    forced = deploy(1, force=True, adapted=True, verdict={"decision": "reject"})
    assert robot.step() == forced.manifest.id


def test_other_classes_take_a_restart(start, deploy):
    old = deploy(0)
    robot = start()
    new = deploy(1, classes=("sea", "land", "sky"))
    assert robot.step() == old.manifest.id
    assert "restart" in robot.swapper.setback
    assert start().roster.serving.manifest.id == new.manifest.id


def test_collapse_on_live_frames_never_serves(start, deploy):
    good = deploy(0)
    robot = start()
    robot.film(blocks())
    collapsed = deploy(make=constant_bundle)
    assert robot.step() == good.manifest.id
    assert robot.status(collapsed) == "refused"
    assert all(len(np.unique(mask)) > 1 for mask in robot.masks)


@pytest.mark.parametrize("restart", [False, True])
def test_collapse_after_the_swap_rolls_back(start, deploy, restart):
    good = deploy(0)
    robot = start()
    collapsed = deploy(make=constant_bundle)
    assert robot.step() == collapsed.manifest.id
    if restart:
        robot = start()
    robot.film(blocks())
    eventually(lambda: robot.step() == good.manifest.id)
    assert robot.status(collapsed) == "refused"


@pytest.mark.parametrize(("wire_rows", "status"), [(0, "proven"), (2, "refused")])
def test_no_wires_is_collapse_only_where_the_previous_model_finds_some(start, deploy, wire_rows, status):
    field = blocks() // 2
    field[:wire_rows] = 255
    deploy(task="powerline")
    robot = start("powerline", probation_frames=20)
    robot.film(field)
    blind = deploy(task="powerline", linear=(np.zeros((2, 3)), [1, 0]))
    eventually(lambda: robot.step() and robot.status(blind) == status)


def test_an_error_after_the_swap_costs_no_mask_and_rolls_back(start, deploy, monkeypatch):
    good = deploy(0)
    robot = start()
    new = deploy(1)
    robot.step()
    break_engine(monkeypatch, new, raising(EngineError("illegal access")))
    assert np.array_equal(robot.see(blocks()), mask_by(good, blocks()))
    assert robot.step() == good.manifest.id
    assert robot.status(new) == "refused"


def test_an_engine_that_breaks_long_after_the_swap_gives_way(start, deploy, monkeypatch):
    good = deploy(0)
    robot = start(probation_frames=0)
    new = deploy(1)
    robot.step()
    robot.step()
    break_engine(monkeypatch, new, raising(EngineError("device lost")))
    for _ in range(3):
        with pytest.raises(EngineError):
            robot.see(blocks())
    assert robot.step() == good.manifest.id
    assert robot.status(new) == "proven"


def test_a_slow_model_waits_and_is_tried_again(start, deploy, monkeypatch):
    old = deploy(0)
    robot = start(latency_budget_ms=200, retry_after_s=0.05)
    new = deploy(1)
    with monkeypatch.context() as patch:
        break_engine(patch, new, lambda: time.sleep(0.21))
        assert robot.step() == old.manifest.id
    assert "latency budget" in robot.swapper.setback
    eventually(lambda: robot.step() == new.manifest.id)


@pytest.mark.parametrize("error", [PanosegError("its engine build took too long"), MemoryError()])
def test_a_time_out_or_low_memory_is_tried_again(start, deploy, monkeypatch, error):
    old = deploy(0)
    robot = start(retry_after_s=0.05)
    new = deploy(1)
    with monkeypatch.context() as patch:
        patch.setattr(loader, "run_build", raising(error))
        assert robot.step() == old.manifest.id
    eventually(lambda: robot.step() == new.manifest.id)


def test_a_hold_stops_builds_and_survives_a_restart(start, deploy, builds):
    old = deploy(0)
    robot = start()
    new = deploy(1)
    robot.store.hold()
    builds.clear()
    assert robot.step() == start().step() == old.manifest.id
    assert not builds
    robot.store.release()
    assert robot.step() == new.manifest.id


def test_a_first_start_under_a_hold_takes_what_was_deployed_before_it(start, deploy, home):
    old = deploy(0)
    Store(home).hold()
    deploy(1)
    assert start().step() == old.manifest.id


def test_a_hold_during_the_build_stops_the_swap(start, deploy, monkeypatch):
    old = deploy(0)
    robot = start()
    new = deploy(1)
    monkeypatch.setattr(loader, "run_build", lambda *_: robot.store.hold())
    assert robot.step() == old.manifest.id
    assert robot.status(new) == "waiting"


def test_a_hold_topic_holds_until_it_is_heard(start, deploy):
    old = deploy(0)
    start()
    new = deploy(1)
    robot = start(hold_topic="/armed")
    assert robot.step() == old.manifest.id
    robot.swapper.held_by_topic = False
    assert robot.step() == new.manifest.id


def test_rollback_works_under_a_hold_and_withdraws_what_waits(start, deploy):
    first = deploy(0)
    robot = start(probation_frames=0)
    deploy(1)
    robot.step()
    robot.step()
    robot.store.hold()
    deploy(2)
    assert first.manifest.id in robot.swapper.rollback()
    assert robot.step() == first.manifest.id
    robot.store.release()
    assert robot.step() == first.manifest.id


def test_a_restart_comes_up_on_the_last_good_model(start, deploy):
    good = deploy(0)
    start()
    new = deploy(1)
    robot = start()
    assert robot.roster.serving.manifest.id == good.manifest.id
    assert robot.step() == new.manifest.id


def test_a_load_that_killed_the_node_is_built_in_a_child_next_time(start, deploy, builds, home):
    deploy(0)
    start()
    (home / "models" / "panorama.loading").touch()
    builds.clear()
    start()
    assert len(builds) == 1


def test_a_store_that_cannot_be_written_stops_neither_swaps_nor_refusals(start, deploy, builds, monkeypatch):
    deploy(0)
    robot = start()
    new = deploy(1)
    deploy(2, wrong_references=True)
    monkeypatch.setattr(Store, "record", raising(OSError("Read-only file system")))
    builds.clear()
    assert [robot.step() for _ in range(4)][1:] == [new.manifest.id] * 3
    assert len(builds) == 2


def test_a_damaged_state_file_leaves_the_model_serving(start, deploy, home):
    good = deploy(0)
    robot = start()
    (home / "models" / "state.json").write_text(json.dumps({"format_version": 99}))
    robot.swapper.start()
    eventually(lambda: "state.json" in robot.swapper.store_problem)
    assert robot.roster.serving.manifest.id == good.manifest.id
