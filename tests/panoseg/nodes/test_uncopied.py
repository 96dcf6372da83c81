import gc

import numpy as np
import psutil
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image

from panoseg.frames.decoder import Decoder
from panoseg.nodes.messages import header, image_message
from panoseg.nodes.uncopied import publish_plane, uncopied
from tests.support.recordings import scene


def received(serialized):
    heard = []
    kind, callback = uncopied(Image, heard.append)
    assert kind is not Image
    callback(deserialize_message(serialized, kind))
    return heard[0]


def test_a_frame_outlives_its_message_and_later_ones():
    frames = [
        Decoder().decode(received(serialize_message(image_message(scene(seed=n), header(n, "eye"))))) for n in range(9)
    ]
    gc.collect()
    for number, frame in enumerate(frames):
        assert (frame.stamp_ns, frame.frame_id) == (number, "eye")
        assert np.array_equal(frame.rgb, scene(seed=number))


def test_pixels_are_freed_with_their_last_array():
    serialized = serialize_message(image_message(scene((2048, 1024)), header(1)))
    before = psutil.Process().memory_info().rss
    assert all(len(received(serialized).data) == 6 << 20 for _ in range(50))
    assert psutil.Process().memory_info().rss - before < 60 << 20


def test_an_empty_image_arrives():
    assert len(received(serialize_message(Image())).data) == 0


def test_a_string_that_is_not_utf8_fares_as_in_rclpy():
    def outcome(read):
        try:
            return read(serialized).header.frame_id
        except Exception:  # Humble refuses it, and Jazzy mends it
            return None

    serialized = serialize_message(image_message(scene(), header(1, "eye"))).replace(b"eye", b"\xff\xfe\xff")
    assert outcome(received) == outcome(lambda data: deserialize_message(data, Image))


def test_a_published_plane_reads_back_as_an_ordinary_message():
    class Publisher:
        def publish(self, message):
            self.heard = deserialize_message(serialize_message(message), Image)

    plane, publisher = scene()[::2, :, 1], Publisher()
    publish_plane(publisher, plane, header(7, "eye"))
    assert publisher.heard == image_message(plane, header(7, "eye"))
