"""The node that node_speed.py measures against: plain rclpy around the fastest stock pipeline, with no logging.

It answers the newest still on TOPIC or TOPIC/compressed. It decodes every packet on TOPIC/video/compressed, while a
second thread answers the newest picture. A wire network runs once over the frame, at the frame's own size.
"""

import sys
import threading
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import av
import cv2
import numpy as np
import rclpy
import torch
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from adapt_core.models.loading import load_model
from benchmarks import speed_peers as peers
from panoseg.bundle import Bundle
from panoseg.engines.backends import open_backend
from panoseg.engines.cpu import usable_cores
from panoseg.frames.decoder import stamp_of
from panoseg.images.arrays import GRID, Result
from panoseg.nodes.messages import header, image_message
from panoseg.serving.mailbox import Mailbox
from panoseg.wires.tiling import spans

WIRE_FRAME = 3840, 2160


def fastest_pipeline(bundle: str) -> tuple[str, Callable[[np.ndarray], Result]]:
    manifest, backend = Bundle.open(bundle).manifest, open_backend()
    size, pipeline = manifest.input_size, peers.resized_pipeline
    if manifest.head.sees_wires:
        sides = zip(WIRE_FRAME, manifest.tile_size, strict=True)
        size, pipeline = tuple(spans(side + -side % GRID, most)[0].stop for side, most in sides), peers.tiled_pipeline
    stock = peers.Stock(load_model(bundle))
    torch.set_num_threads(usable_cores())
    if backend.name == "tensorrt":
        networks = peers.gpu_peers(stock, size, backend.library)
    else:
        networks = peers.cpu_peers(stock, size, usable_cores())
    pipelines = {name: partial(pipeline, network, size) for name, network in networks.items()}
    blank = np.zeros((size[1], size[0], 3), np.uint8)
    # In turns, so that a busy moment cannot make a slow runtime win.
    times = [(timeit.timeit(partial(pipelines[name], blank), number=1), name) for name in 4 * list(pipelines)]
    fastest = min(times)[1]
    return fastest, pipelines[fastest]


def main(bundle: str, camera: str, topic: str) -> None:
    name, pipeline = fastest_pipeline(bundle)
    rclpy.init(args=[])
    node = rclpy.create_node("plain", namespace=camera)
    publishers = [node.create_publisher(Image, output, 1) for output in ("mask", "confidence")]
    video, pictures = av.CodecContext.create("h264", "r"), Mailbox()

    def answer(rgb: np.ndarray, head: Header) -> None:
        for publisher, plane in zip(publishers, pipeline(rgb), strict=True):
            publisher.publish(image_message(plane, head))

    def answer_still(message: Image | CompressedImage) -> None:
        data = np.frombuffer(message.data, np.uint8)
        if isinstance(message, Image):
            answer(data.reshape(message.height, message.width, 3), message.header)
        else:
            answer(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), message.header)

    def decode(message: CompressedImage) -> None:
        packet = av.Packet(message.data)
        packet.pts = stamp_of(message)
        with suppress(av.FFmpegError):
            for picture in video.decode(packet):
                pictures.put(picture)

    def answer_pictures() -> None:
        while picture := pictures.take():
            answer(picture.to_ndarray(format="rgb24"), header(picture.pts))

    newest, every = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 30))
    node.create_subscription(Image, topic, answer_still, newest)
    node.create_subscription(CompressedImage, f"{topic}/compressed", answer_still, newest)
    node.create_subscription(CompressedImage, f"{topic}/video/compressed", decode, every)
    threading.Thread(target=answer_pictures, daemon=True).start()
    print(f"peer: {name}", flush=True)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
