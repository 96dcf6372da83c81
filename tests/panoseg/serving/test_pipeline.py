import threading

import numpy as np
import pytest
from hypothesis import given

from panoseg.camera import Camera
from panoseg.frames.stills import encode_jpeg
from panoseg.nodes.messages import header, image_message, jpeg_message
from panoseg.segmenter import Segmenter
from panoseg.serving.pipeline import Pipeline
from panoseg.serving.roster import Model, Roster
from panoseg.store import Entry
from tests.support.bundles import tiny_bundle
from tests.support.logs import eventually
from tests.support.serving import blocks, malformed_messages


class GatedSegmenter(Segmenter):
    def __init__(self, bundle):
        super().__init__(bundle, "onnxruntime", threads=1)
        self.open, self.inputs = threading.Event(), []
        self.open.set()

    def __call__(self, rgb, output_size=None):
        self.inputs.append(rgb.shape)
        self.open.wait()
        return super().__call__(rgb, output_size)


class Rig:
    def __init__(self, folder):
        self.segmenter, self.roster = GatedSegmenter(tiny_bundle(folder)), Roster()
        self.roster.serving = Model(Entry(id="tiny", folder="tiny"), self.segmenter)
        self.masks, self.logged = {}, []
        self.pipeline = Pipeline("panorama", Camera(), self.roster, self._publish, self._log)

    def send(self, stamp_ns, rgb=None, stream="raw"):
        self.pipeline.receive(stream, image_message(blocks() if rgb is None else rgb, header(stamp_ns)))

    def _publish(self, sample):
        self.masks[sample.view.frame.stamp_ns] = sample

    def _log(self, frame, result):
        self.logged.append((frame.stamp_ns, result is not None))


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.segmenter.open.set()
    rig.pipeline.close()


def test_the_newest_frame_wins_and_the_log_gets_all_in_order(rig):
    rig.segmenter.open.clear()
    rig.send(1)
    eventually(lambda: rig.segmenter.inputs)
    for stamp in range(2, 41):
        rig.send(stamp)
    assert len(rig.logged) >= 30  # nothing piles up behind the frame in the engine
    rig.segmenter.open.set()
    eventually(lambda: len(rig.logged) == 40)
    assert [stamp for stamp, _ in rig.logged] == list(range(1, 41))
    assert rig.logged[-1] == (40, True)
    assert len(rig.masks) <= 3
    assert rig.pipeline.traffic.skipped.count == 40 - len(rig.masks)


def test_the_next_frame_is_decoded_while_the_engine_runs(rig, monkeypatch):
    prepared, real = set(), Model.prepare
    monkeypatch.setattr(Model, "prepare", lambda self, view: prepared.add(view.frame.stamp_ns) or real(self, view))
    rig.segmenter.open.clear()
    rig.send(1)
    eventually(lambda: rig.segmenter.inputs)
    rig.send(2)
    eventually(lambda: prepared == {1, 2})
    assert not rig.masks


def test_a_jpeg_is_decoded_small_and_answered_at_full_size(rig):
    rig.pipeline.receive("jpeg", jpeg_message(encode_jpeg(blocks(size=(1024, 512))), header(1)))
    sample = eventually(lambda: rig.masks.get(1))
    assert sample.result.mask.shape == (512, 1024)
    assert sample.view.frame.reduced((1, 1)).shape == (64, 128, 3)
    assert 1 not in sample.view.frame._decoded


def test_sizes_may_change_and_stamps_may_jump_back(rig):
    for stamp, shape in [(900, (64, 128)), (5, (33, 77)), (0, (1, 1)), (-7, (400, 10))]:
        rig.send(stamp, np.zeros((*shape, 3), np.uint8))
        assert eventually(lambda stamp=stamp: rig.masks.get(stamp)).result.mask.shape == shape


def test_a_picture_sent_both_raw_and_compressed_counts_once(rig):
    for stream, stamp in [("raw", 1), ("compressed", 1), ("compressed", 2), ("compressed", 2)]:
        rig.send(stamp, stream=stream)
    assert rig.pipeline.traffic.frames.count == 3


def test_with_no_model_frames_are_only_logged(rig):
    rig.roster.serving = None
    rig.send(1)
    eventually(lambda: rig.logged == [(1, False)])
    assert not rig.masks


def test_a_damaged_jpeg_is_explained_and_not_logged(rig):
    jpeg = encode_jpeg(blocks())
    rig.pipeline.receive("jpeg", jpeg_message(jpeg[: jpeg.index(b"\xff\xda") + 14], header(1)))
    eventually(lambda: rig.pipeline.traffic.bad.count)
    rig.send(2)
    eventually(lambda: rig.logged)
    assert rig.logged == [(2, True)]
    assert "JPEG" in rig.pipeline.traffic.last_error or "damaged" in rig.pipeline.traffic.last_error


def test_malformed_messages_never_stop_the_masks(rig):
    @given(malformed_messages())
    def send(message):
        rig.pipeline.receive(type(message).__name__, message)

    send()
    rig.send(12345)
    eventually(lambda: 12345 in rig.masks)
    assert rig.pipeline.traffic.bad.count >= 25
