"""The node that node_speed.py measures against: plain rclpy around the fastest stock pipeline, with no logging."""

import sys
import timeit
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
import rclpy
import torch
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from adapt_core.models.loading import load_model
from benchmarks import speed_peers as peers
from panoseg.bundle import Bundle
from panoseg.engines.backends import open_backend
from panoseg.engines.cpu import usable_cores
from panoseg.nodes.messages import image_message


def main(bundle: str, topic: str) -> None:
    size, backend = Bundle.open(bundle).manifest.input_size, open_backend()
    stock = peers.Stock(load_model(bundle))
    torch.set_num_threads(usable_cores())
    if backend.name == "tensorrt":
        networks = peers.gpu_peers(stock, size, backend.library)
    else:
        networks = peers.cpu_peers(stock, size, usable_cores())
    pipelines = {name: partial(peers.resized_pipeline, network, size) for name, network in networks.items()}
    blank = np.zeros((size[1], size[0], 3), np.uint8)
    fastest = min(pipelines, key=lambda name: min(timeit.repeat(partial(pipelines[name], blank), number=1, repeat=5)))

    rclpy.init(args=[])
    node = rclpy.create_node("plain", namespace="panorama")
    publishers = [node.create_publisher(Image, name, 1) for name in ("mask", "confidence")]

    def answer(message: Image | CompressedImage) -> None:
        data = np.frombuffer(message.data, np.uint8)
        if isinstance(message, Image):
            rgb = data.reshape(message.height, message.width, 3)
        else:
            rgb = cv2.cvtColor(cv2.imdecode(data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        for publisher, plane in zip(publishers, pipelines[fastest](rgb), strict=True):
            publisher.publish(image_message(plane, message.header))

    newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(Image, topic, answer, newest)
    node.create_subscription(CompressedImage, f"{topic}/compressed", answer, newest)
    print(f"peer: {fastest}", flush=True)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
