"""The hardware decoder's logic on the real GStreamer, whose software elements stand in for a Jetson's."""

import os
import signal
import time

import cv2
import numpy as np
import pytest

from panoseg.frames import gstreamer, hardware
from panoseg.frames.decoder import Decoder
from panoseg.frames.frame import FrameError
from panoseg.frames.gstreamer import DecoderFault, GStreamerDecoder
from panoseg.frames.hardware import HardwareDecoder
from panoseg.frames.stills import encode_jpeg
from tests.support.logs import eventually
from tests.support.recordings import compressed_message, distance, scene, video_packets

ELEMENTS = {"jpeg": "avdec_mjpeg ! videoconvert", "h264": "avdec_h264 max-threads=1 ! videoconvert"}
CODECS = pytest.mark.parametrize("codec", ELEMENTS)
KEY_EVERY = 8


def pictures(size=(256, 128)):
    return [np.roll(cv2.resize(scene(), size), 8 * number, axis=1) for number in range(2 * KEY_EVERY)]


class Camera:
    """Sends its pictures round and round, and checks each frame against a software decoder's."""

    def __init__(self, codec, after="", only_if_faster=False):
        self.codec, self.sent, self.missed = codec, 0, []
        self.hardware = HardwareDecoder({codec: ELEMENTS[codec] + after}, only_if_faster)
        self.decoder, self.software = Decoder(self.hardware), Decoder()
        self.show(pictures())

    def show(self, frames, parameters=""):
        self.sent = 0
        if self.codec == "jpeg":
            self.packets = [encode_jpeg(rgb) for rgb in frames]
        else:
            encoded = video_packets(frames, parameters=f"keyint={KEY_EVERY}:bframes=0{parameters}")
            self.packets = [data for _, data in encoded]

    def send(self, count=1):
        for _ in range(count):
            message = compressed_message(self.packets[self.sent % len(self.packets)], self.codec, self.sent + 1)
            frame, expected = self.decoder.decode(message), self.software.decode(message)
            if frame:
                assert frame.stamp_ns == expected.stamp_ns
                assert distance(frame.reduced((128, 64)), expected.reduced((128, 64))) < 2
            else:
                self.missed.append(self.sent)
            self.sent += 1
            if process := self.hardware._process:  # or the pictures would run out before it has started
                eventually(process._child.poll if not process._ready else lambda: True)
        return self.hardware.status

    def settle(self):
        """The status, once the hardware is trusted or refused."""
        return next(status for status in (self.send() for _ in range(200)) if status and "checked" not in status)

    @property
    def pid(self):
        return self.hardware._process.process.pid


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setattr(gstreamer, "PICTURE_TIMEOUT_S", 60)
    cameras = []
    yield lambda *args, **options: cameras.append(Camera(*args, **options)) or cameras[-1]
    for each in cameras:
        each.hardware.close()


def alter(monkeypatch, change):
    real = GStreamerDecoder.decode
    monkeypatch.setattr(GStreamerDecoder, "decode", lambda self, packet: change(real(self, packet)))


@CODECS
def test_once_checked_it_decodes_alone(camera, codec, monkeypatch):
    camera, decoded = camera(codec), []
    assert camera.settle() == ELEMENTS[codec].split()[0]
    alter(monkeypatch, lambda planes: decoded.append(1) or planes)
    checked = camera.hardware._trial.pictures
    camera.send(20)
    assert len(decoded) == 20 and camera.hardware._trial.pictures == checked and not camera.missed


@pytest.mark.parametrize(
    ("codec", "stream"), [("jpeg", ""), ("h264", ":fullrange=on"), ("h264", ":fullrange=on:colormatrix=bt709")]
)
@pytest.mark.parametrize("narrows", [False, True])
def test_it_finds_out_what_range_and_matrix_come_out(camera, codec, stream, narrows, monkeypatch):
    def narrowed(planes):
        luma, chroma = np.split(planes.astype(float), [len(planes) * 2 // 3])
        return np.vstack([16 + luma * 219 / 255, 128 + (chroma - 128) * 224 / 255]).round().astype(np.uint8)

    alter(monkeypatch, narrowed if narrows else lambda planes: planes)
    camera = camera(codec)
    camera.show(pictures(), stream)
    assert camera.settle().startswith("avdec")
    assert camera.hardware._trial.colours == (not narrows, 1 if "709" in stream else 5)
    camera.send(5)


def swapped_colours(planes):
    rows = len(planes) // 6
    return np.vstack([planes[: 4 * rows], planes[5 * rows :], planes[4 * rows : 5 * rows]])


def torn_corner(planes):
    planes[:8, :16] ^= 128
    return planes


def one_late(held):
    return lambda planes: held.append(planes) or held[-2:][0]


@CODECS
@pytest.mark.parametrize("fault", ["swapped colours", "torn corner", "one late"])
def test_wrong_pictures_are_refused(camera, codec, fault, monkeypatch):
    alter(
        monkeypatch, {"swapped colours": swapped_colours, "torn corner": torn_corner, "one late": one_late([])}[fault]
    )
    camera = camera(codec)
    assert "is not used: its picture differs" in camera.settle()
    assert not camera.missed


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (" ! videoscale ! video/x-raw,width=128,height=256 ! identity", "another size"),
        (" ! identity datarate=1000", "another packet's picture"),
        (" ! identity error-after=2", "Failed after iterations"),
        (" ! absentconv", "absentconv"),
    ],
)
def test_a_faulty_pipeline_is_given_up_and_named(camera, after, cause):
    camera = camera("jpeg", after)
    status = camera.settle()
    assert status.startswith("software; avdec_mjpeg is not used") and cause in status


def test_without_gstreamers_python_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(gstreamer, "SYSTEM_PYTHON", str(tmp_path / "python3"))
    with pytest.raises(DecoderFault, match="python3"):
        GStreamerDecoder("identity", "jpeg", (8, 8))


@CODECS
@pytest.mark.parametrize("view", ["still", "flat"])
def test_pictures_that_could_hide_a_fault_earn_no_trust(camera, codec, view):
    camera = camera(codec)
    camera.show(pictures()[:1] * KEY_EVERY if view == "still" else [rgb // 8 + 110 for rgb in pictures()])
    assert "being checked" in camera.send(60)
    assert camera.hardware._trial.pictures == hardware.TRIAL_PICTURES


def test_a_slower_decoder_is_refused(camera, monkeypatch):
    alter(monkeypatch, lambda planes: time.sleep(0.1) or planes)
    assert camera("jpeg", only_if_faster=True).settle().endswith("it is slower")


@CODECS
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_software_takes_over_from_a_crash_or_a_hang_until_it_is_checked_again(camera, codec, ending, monkeypatch):
    camera = camera(codec)
    camera.settle()
    camera.send(-camera.sent % KEY_EVERY + 2)
    start, pid = camera.sent, camera.pid
    os.kill(pid, ending)
    with monkeypatch.context() as patch:
        patch.setattr(gstreamer, "PICTURE_TIMEOUT_S", 0.2)
        assert "being checked again" in camera.send()
    assert camera.settle().startswith("avdec") and camera.pid != pid
    assert camera.missed == ([] if codec == "jpeg" else [*range(start, start + KEY_EVERY - 2)])


@CODECS
def test_it_is_checked_again_now_and_then(camera, codec, monkeypatch):
    monkeypatch.setattr(hardware, "PICTURES_BETWEEN_CHECKS", 3)
    camera = camera(codec)
    camera.settle()
    checked = camera.hardware._trial.pictures
    assert camera.send(2 * KEY_EVERY).startswith("avdec")
    assert camera.hardware._trial.pictures >= checked + 2
    alter(monkeypatch, torn_corner)
    assert "its picture differs" in camera.send(KEY_EVERY)
    assert not camera.missed


@CODECS
def test_another_size_needs_a_trial_of_its_own(camera, codec):
    camera = camera(codec)
    camera.settle()
    camera.show(pictures((260, 128)))
    assert "divides by 8" in camera.send(10)
    camera.show(pictures((320, 160)))
    assert "being checked" in camera.send()
    assert camera.settle().startswith("avdec") and not camera.missed


def test_pictures_that_build_on_a_lost_one_are_withheld(camera):
    camera = camera("h264")
    camera.settle()
    camera.send(-camera.sent % KEY_EVERY + 2)
    camera.sent += 1
    start = camera.sent
    assert camera.send(KEY_EVERY) == "avdec_h264"
    assert camera.missed == [*range(start, start + KEY_EVERY - 3)]


def test_reordered_video_stays_in_software(camera):
    camera = camera("h264")
    camera.show(pictures(), ":bframes=2:b-adapt=0")
    assert not camera.send(48).startswith("avdec")


def test_an_earlier_jpegs_picture_is_never_given_for_this_one(camera, monkeypatch):
    camera, held = camera("jpeg"), []
    camera.settle()
    alter(monkeypatch, lambda planes: held.append(planes) or held[0])
    camera.send(5)
    assert len(held) == 5


def test_a_jpeg_that_software_cannot_decode_either_is_a_bad_frame(camera):
    camera = camera("jpeg")
    camera.settle()
    os.kill(camera.pid, signal.SIGKILL)
    jpeg = camera.packets[0]
    with pytest.raises(FrameError, match="damaged"):
        camera.decoder.decode(compressed_message(jpeg.replace(b"\xff\xdb", b"\xff\xe5"))).decode(1)
