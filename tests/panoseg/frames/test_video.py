import numpy as np
import pytest

from panoseg.frames.decoder import Decoder
from panoseg.frames.frame import FrameError
from panoseg.frames.sources import read_frames
from panoseg.frames.video import MAX_PACKETS_WITHOUT_PICTURE
from tests.support.recordings import (
    compressed_message,
    distance,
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


def test_stream_changes_size():
    decoder = Decoder()
    for size in ((128, 64), (64, 32)):
        assert decoder.decode(compressed_message(video_packets([scene(size)])[0][1], "h264")).size == size


@pytest.mark.parametrize("name", ["flight.MP4", "flight.mkv", "flight.avi", "flight.h264", "a:b.mov"])
def test_video_file(name, tmp_path):
    frames = list(read_frames(write_video(tmp_path / name, FRAMES)))
    assert max(distance(frame.rgb, rgb) for frame, rgb in zip(frames, FRAMES, strict=True)) < 5
    assert [frame.name for frame in frames] == sorted({frame.name for frame in frames})
    assert frames[-1].stamp_ns - frames[0].stamp_ns == pytest.approx(1.4e9, rel=0.1)


def test_video_file_is_turned_as_a_player_shows_it(tmp_path):
    frame = next(read_frames(write_video(tmp_path / "phone.mp4", FRAMES, rotation=90)))
    assert frame.size == (64, 128) and distance(frame.rgb, np.rot90(FRAMES[0])) < 5


def test_video_file_cut_short_is_reported(tmp_path):
    path, warnings = write_video(tmp_path / "flight.avi", FRAMES), []
    path.write_bytes(path.read_bytes()[:-1000])
    assert 0 < len(list(read_frames(path, warn=warnings.append))) < 15
    assert warnings


def test_unknown_codec(tmp_path):
    path = write_video(tmp_path / "flight.mp4", FRAMES)
    path.write_bytes(path.read_bytes().replace(b"avc1", b"none"))
    with pytest.raises(FrameError, match="codec"):
        list(read_frames(path))


def test_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mkv", FRAMES)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    with pytest.raises(FrameError, match="not a readable"):
        list(read_frames(tmp_path / "list.mp4"))
