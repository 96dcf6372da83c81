from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from panoseg.frames.decoder import Decoder
from panoseg.frames.frame import FrameError
from panoseg.frames.video import MAX_PACKETS_WITHOUT_PICTURE
from panoseg.recordings.sources import read_frames
from tests.support.recordings import (
    YUV_ROUNDING,
    compressed_message,
    distance,
    nal_units,
    raw_message,
    scene,
    video_packets,
    write_bag,
    write_video,
)

FRAMES = [np.roll(scene(), 6 * number, axis=1) for number in range(15)]
CODECS = pytest.mark.parametrize("codec", ["h264", "h265"])


def shown(frames):
    """The number in each frame's stamp, once its pixels are known to be that frame's."""
    numbers = [frame.stamp_ns - 100 for frame in frames]
    for frame, number in zip(frames, numbers, strict=True):
        assert distance(frame.rgb, FRAMES[number]) < 5
    return numbers


def messages(packets, codec):
    return [compressed_message(data, codec, 100 + number) for number, data in packets]


@CODECS
def test_each_packet_gives_its_own_frame_at_once(codec):
    decoder = Decoder()
    assert shown([decoder.decode(message) for message in messages(video_packets(FRAMES, codec), codec)]) == [*range(15)]


@CODECS
@pytest.mark.parametrize("with_parameter_sets", [False, True])
def test_joined_mid_stream_it_waits_for_a_key_frame(codec, with_parameter_sets):
    packets, decoder = video_packets(FRAMES, codec), Decoder()
    if with_parameter_sets:
        first = packets[0][1]
        assert decoder.decode(compressed_message(first[: first.rindex(b"\0\0\1")], codec)) is None
    frames = [decoder.decode(message) for message in messages(packets[2:], codec)]
    assert frames[:3] == [None] * 3
    assert shown(frames[3:]) == [*range(5, 15)]


def test_stream_that_refreshes_gradually_is_joined_without_a_key_frame():
    packets, decoder = video_packets(FRAMES, parameters="keyint=4:bframes=0:intra-refresh=1:ref=1"), Decoder()
    frames = [decoder.decode(message) for message in messages(packets[2:], "h264")]
    assert shown([frame for frame in frames if frame])[-3:] == [12, 13, 14]


def test_h264_in_an_image_message_with_empty_frames_between():
    decoder, frames = Decoder(), []
    for number, data in video_packets(FRAMES):
        frames.append(decoder.decode(raw_message(data, "h264", (0, 0), 0, stamp_ns=100 + number)))
        with pytest.raises(FrameError, match="empty"):
            decoder.decode(raw_message(b"", "h264", (0, 0), 0))
    assert shown(frames) == [*range(15)]


@CODECS
@pytest.mark.parametrize(("start", "first"), [(0, 0), (2, 5)])
def test_pictures_split_over_messages(codec, start, first):
    packets = video_packets(FRAMES, codec)[start:]
    halves = [(number, part) for number, data in packets for part in (data[:-20], data[-20:])]
    decoder = Decoder()
    frames = [decoder.decode(message) for message in messages(halves, codec)]
    # The very first message cannot be known for a fragment until the second comes.
    assert shown([frame for frame in frames[1:] if frame] + decoder.flush()) == [*range(first, 15)]


@CODECS
def test_bag_with_reordered_pictures_loses_none(codec, tmp_path):
    packets = video_packets(FRAMES, codec, "keyint=15:bframes=2:b-adapt=0")
    assert [number for number, _ in packets] != [*range(15)]
    assert shown(list(read_frames(write_bag(tmp_path / "bag", {"/video": messages(packets, codec)})))) == [*range(15)]


def test_bag_joined_mid_stream_says_what_it_could_not_show(tmp_path):
    bag, warnings = write_bag(tmp_path / "bag", {"/video": messages(video_packets(FRAMES)[2:], "h264")}), []
    assert shown(list(read_frames(bag, warn=warnings.append))) == [*range(5, 15)]
    assert "3 of 13 messages" in warnings[0] and "key frame" in warnings[0]


def test_stream_with_no_key_frame_is_explained_and_then_recovers():
    decoder, packets = Decoder(), messages(video_packets(FRAMES), "h264")
    with pytest.raises(FrameError, match="key frames"):
        for _ in range(MAX_PACKETS_WITHOUT_PICTURE):
            decoder.decode(packets[1])
    assert shown([decoder.decode(packets[0])]) == [0]


@pytest.mark.parametrize("colours", ["", ":fullrange=on", ":colormatrix=bt709", ":fullrange=on:colormatrix=bt709"])
def test_reduced_and_sampled_pictures_keep_the_streams_colours(colours):
    packet = video_packets([scene((512, 256))], parameters=f"bframes=0{colours}")[0][1]
    frame = Decoder().decode(compressed_message(packet, "h264"))
    half, sample = frame.reduced((200, 100)), frame.sample((256, 128))
    expected = cv2.resize(frame.rgb, (256, 128), interpolation=cv2.INTER_AREA)
    assert distance(half, expected) < 0.7 and distance(sample, expected) < 1.5 + YUV_ROUNDING


@CODECS
def test_after_a_known_loss_it_waits_for_a_key_frame(codec):
    decoder, packets = Decoder(), video_packets(FRAMES * 3, codec, "keyint=30:bframes=0")
    assert all(decoder.decode(message) for message in messages(packets[:3], codec))
    decoder.await_key_frame()  # 16 pictures are one whole turn of H.264's frame number
    frames = [decoder.decode(message) for message in messages(packets[19:32], codec)]
    assert [frame.stamp_ns - 100 for frame in frames if frame] == [30, 31]


def test_stream_changes_size():
    decoder = Decoder()
    for size in ((128, 64), (64, 32)):
        assert decoder.decode(compressed_message(video_packets([scene(size)])[0][1], "h264")).size == size


@CODECS
@pytest.mark.parametrize("slices", [1, 4])
@pytest.mark.parametrize(("start", "first"), [(0, 0), (2, 5)])
def test_one_nal_unit_a_message(codec, slices, start, first, tmp_path):
    frames = [np.roll(scene((320, 256)), 16 * number, axis=1) for number in range(8)]
    packets = video_packets(frames, codec, f"keyint=5:bframes=0:slices={slices}")[start:]
    units = [(number, unit) for number, data in packets for unit in nal_units(data)]
    assert len(units) >= slices * len(packets)
    warnings = []
    read = list(read_frames(write_bag(tmp_path / "bag", {"/video": messages(units, codec)}), warn=warnings.append))
    assert [frame.stamp_ns - 100 for frame in read] == [*range(first, 8)]
    assert max(distance(frame.rgb, rgb) for frame, rgb in zip(read, frames[first:], strict=True)) < 5
    assert len(warnings) == bool(start)


@CODECS
def test_several_pictures_in_a_message(codec):
    packets, decoder = [data for _, data in video_packets(FRAMES, codec)], Decoder()
    joined = [compressed_message(b"".join(packets[start : start + 3]), codec) for start in range(0, 15, 3)]
    frames = [frame for message in joined for frame in decoder.decode_all(message, 1)] + decoder.flush()
    assert max(distance(frame.rgb, rgb) for frame, rgb in zip(frames, FRAMES, strict=True)) < 5


@CODECS
def test_pictures_that_build_on_a_lost_one_are_withheld_and_counted(codec, tmp_path):
    packets, warnings = [packet for packet in video_packets(FRAMES, codec) if packet[0] != 7], []
    bag = write_bag(tmp_path / "bag", {"/video": messages(packets, codec)})
    assert shown(list(read_frames(bag, warn=warnings.append))) == [*range(7), *range(10, 15)]
    assert "2 of 14 messages" in warnings[0]


def test_picture_with_a_lost_slice_is_withheld():
    packets, decoder = video_packets(FRAMES, parameters="keyint=5:bframes=0:slices=2"), Decoder()
    packets[7] = 7, nal_units(packets[7][1])[0]
    frames = [decoder.decode(message) for message in messages(packets, "h264")]
    assert shown([frame for frame in frames if frame]) == [*range(7), *range(10, 15)]


@pytest.mark.parametrize(
    "parameters",
    ["bframes=0", "bframes=3:b-pyramid=normal:b-adapt=0", "bframes=2:open-gop=1:keyint=9", "cqm=jvt", "tff=1"],
)
def test_whole_stream_is_never_taken_for_one_with_losses(parameters, tmp_path):
    packets = video_packets(FRAMES * 5, parameters=parameters)  # long enough for frame_num to wrap
    assert (
        len(list(read_frames(write_bag(tmp_path / "bag", {"/v": messages(packets, "h264")}), warn=pytest.fail))) == 75
    )


@CODECS
@pytest.mark.parametrize("encoding", ["", "bgr8", "h264", "hevc", "video"])
def test_codec_is_known_by_its_bytes(codec, encoding):
    decoder = Decoder()
    packets = [raw_message(data, encoding, (0, 0), 0, stamp_ns=100 + n) for n, data in video_packets(FRAMES, codec)]
    assert shown([decoder.decode(message) for message in packets]) == [*range(15)]


@CODECS
def test_unnamed_stream_joined_mid_stream_waits(codec):
    decoder = Decoder()
    frames = [decoder.decode(message) for message in messages(video_packets(FRAMES, codec)[2:], "")]
    assert frames[:3] == [None] * 3 and shown(frames[3:]) == [*range(5, 15)]


@pytest.mark.parametrize(("encoder", "form"), [("libvpx", "libvpx"), ("libvpx-vp9", "vp9"), ("libsvtav1", "av1")])
def test_other_codecs(encoder, form, tmp_path):
    # As root, SVT-AV1 gives its caller's thread real-time priority, which every later test would inherit.
    with ThreadPoolExecutor(1) as thread:
        clip = thread.submit(write_video, tmp_path / "clip.ivf", FRAMES, codec=encoder).result()
    with av.open(str(clip)) as container:
        packets = [*enumerate(bytes(packet) for packet in container.demux() if packet.size)]
    assert shown(list(read_frames(write_bag(tmp_path / "bag", {"/video": messages(packets, form)})))) == [*range(15)]
