import itertools
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from sensor_msgs.msg import CompressedImage

from panoseg.camera import Camera
from panoseg.frames import hardware
from panoseg.frames.stills import encode_jpeg
from panoseg.frames.video import VideoStream
from panoseg.nodes.messages import byte_array, header, image_message, jpeg_message
from panoseg.segmenter import Segmenter
from panoseg.serving import pipeline
from panoseg.serving.models import LoadedModels, Model
from panoseg.serving.pipeline import Pipeline
from panoseg.store import Entry
from tests.support.bundles import tiny_bundle
from tests.support.logs import eventually
from tests.support.recordings import compressed_message, video_packets
from tests.support.serving import blocks, live, malformed_messages


class GatedSegmenter(Segmenter):
    def __init__(self, bundle):
        super().__init__(bundle, "onnxruntime", threads=1)
        self.open, self.inputs = threading.Event(), []
        self.open.set()

    def __call__(self, rgb, output_size=None):
        self.inputs.append(rgb.rgb.shape)
        self.open.wait()
        return super().__call__(rgb, output_size)


class Rig:
    def __init__(self, folder, decoder="software"):
        self.segmenter, self.models = GatedSegmenter(tiny_bundle(folder)), LoadedModels()
        self.models.serving = Model(Entry(id="tiny", folder="tiny"), self.segmenter)
        self.masks, self.logged = {}, []
        self.pipeline = Pipeline("panorama", Camera(), self.models, self._publish, self._log, decoder)

    def send(self, stamp_ns, rgb=None, stream="raw"):
        self.pipeline.receive(
            stream, image_message(live(blocks(), abs(stamp_ns)) if rgb is None else rgb, header(stamp_ns))
        )

    def _publish(self, prediction):
        self.masks[prediction.view.frame.stamp_ns] = prediction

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
    prediction = eventually(lambda: rig.masks.get(1))
    assert prediction.result.mask.shape == (512, 1024)
    assert prediction.view.frame.reduced((1, 1)).shape == (64, 128, 3)
    assert 1 not in prediction.view.frame._decoded


@pytest.fixture
def video_gate(monkeypatch):
    """The video decoder waits while `open` is clear."""
    gate, real = SimpleNamespace(open=threading.Event(), threads=[]), VideoStream.decode

    def decode(self, *packet):
        gate.threads.append(threading.current_thread())
        gate.open.wait()
        return real(self, *packet)

    monkeypatch.setattr(VideoStream, "decode", decode)
    yield gate
    gate.open.set()


def video(count):
    packets = video_packets([blocks(number) for number in range(count)], parameters="keyint=20:bframes=0")
    return [compressed_message(data, "h264", number + 1) for number, data in packets]


def test_every_video_packet_is_decoded_but_not_on_the_callers_thread(rig, clock, video_gate):
    for message in video(8):
        rig.pipeline.receive("video", message)
    video_gate.open.set()
    eventually(lambda: [stamp for stamp, _ in rig.logged] == [*range(1, 9)])
    assert 8 in rig.masks and threading.current_thread() not in video_gate.threads


def test_video_that_falls_far_behind_is_dropped_up_to_a_key_frame_and_explained(rig, clock, video_gate):
    for number, message in enumerate(video(22)):
        clock.skip += 2 * (number == 17)
        rig.pipeline.receive("video", message)
        eventually(lambda: video_gate.threads)
    video_gate.open.set()
    eventually(lambda: [stamp for stamp, _ in rig.logged] == [1, 21, 22])
    assert "16 packets were lost" in rig.pipeline.traffic.last_error


def test_hardware_that_was_asked_for_and_is_missing_costs_no_mask(tmp_path, monkeypatch):
    monkeypatch.setitem(hardware.JETSON_ELEMENTS, "jpeg", "absentdec")
    rig, stamps = Rig(tmp_path, "hardware"), itertools.count(1)

    def is_refused():
        stamp = next(stamps)
        rig.pipeline.receive("jpeg", jpeg_message(encode_jpeg(blocks(stamp)), header(stamp)))
        assert not eventually(lambda: rig.masks.get(stamp)).blindness
        return rig.pipeline.streams.lacks_hardware

    eventually(is_refused)
    assert rig.pipeline.streams.status.startswith("software; absentdec is not used: ")
    rig.pipeline.close()


def test_sizes_may_change_and_stamps_may_jump_back(rig):
    for stamp, shape in [(900, (64, 128)), (5, (33, 77)), (0, (1, 1)), (-7, (400, 10))]:
        rig.send(stamp, np.zeros((*shape, 3), np.uint8))
        assert eventually(lambda stamp=stamp: rig.masks.get(stamp)).result.mask.shape == shape


def test_a_picture_sent_both_raw_and_compressed_counts_once(rig):
    for stream, stamp in [("raw", 1), ("compressed", 1), ("compressed", 2), ("compressed", 2)]:
        rig.send(stamp, stream=stream)
    assert rig.pipeline.traffic.frames.count == 3


def grey_twin(stamp_ns, transport_format="yuv422_yuy2; jpeg compressed mono8"):
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(live(blocks(), stamp_ns), cv2.COLOR_RGB2GRAY))[1]
    return CompressedImage(header=header(stamp_ns), format=transport_format, data=byte_array(jpeg))


@pytest.fixture
def clock(monkeypatch):
    """Set its `skip` to move the pipeline's time on."""
    clock = SimpleNamespace(skip=0.0, start=time.monotonic())
    monkeypatch.setattr(pipeline, "time", SimpleNamespace(monotonic=lambda: clock.start + clock.skip))
    return clock


@pytest.mark.parametrize("transport_format", ["yuv422_yuy2; jpeg compressed mono8", "jpeg"])
@pytest.mark.parametrize("grey_first", [True, False])
def test_the_colour_twin_wins_in_either_order(rig, clock, transport_format, grey_first):
    for stamp in (1, 2, 3):
        twins = [("grey", grey_twin(stamp, transport_format)), ("raw", image_message(blocks(stamp), header(stamp)))]
        for stream, message in twins[:: 1 if grey_first else -1]:
            rig.pipeline.receive(stream, message)
        assert np.array_equal(eventually(lambda stamp=stamp: rig.masks.get(stamp)).view.frame.rgb, blocks(stamp))
        clock.skip += 1
        rig.pipeline.admit_overdue()
    assert rig.pipeline.traffic.frames.count == 3


@pytest.mark.parametrize(("source", "lost"), [("yuv422_yuy2", True), ("mono8", False)])
def test_grey_frames_with_no_twin_are_used_and_only_the_first_waits(rig, clock, source, lost):
    rig.pipeline.receive("grey", grey_twin(1, f"{source}; jpeg compressed mono8"))
    clock.skip += 1
    rig.pipeline.admit_overdue()
    rig.pipeline.receive("grey", grey_twin(2, f"{source}; jpeg compressed mono8"))
    eventually(lambda: [stamp for stamp, _ in rig.logged] == [1, 2])
    assert rig.pipeline.deduplicator.colour_is_lost == lost


def test_a_frozen_picture_is_unknown_through_a_swap_until_it_moves(rig, clock, tmp_path):
    def answer(stamp, seed=0):
        clock.skip += 0.25
        rig.pipeline.receive("jpeg", jpeg_message(encode_jpeg(blocks(seed, (1024, 512))), header(stamp)))
        return eventually(lambda: rig.masks.get(stamp))

    assert [bool(answer(stamp).blindness) for stamp in (1, 2, 3, 4)] == [False, False, False, True]
    larger = GatedSegmenter(tiny_bundle(tmp_path / "larger", input_size=(512, 256)))
    rig.models.serving = Model(Entry(id="larger", folder="larger"), larger)
    frozen = answer(5)
    assert "frozen" in frozen.blindness and frozen.result.mask.shape == (512, 1024)
    assert (frozen.result.mask == 255).all() and not frozen.result.confidence.any()
    assert rig.models.latest is rig.masks[3]
    assert not answer(6, seed=1).blindness
    eventually(lambda: rig.logged[3:] == [(4, False), (5, False), (6, True)])


def test_with_no_model_frames_are_only_logged(rig):
    rig.models.serving = None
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
