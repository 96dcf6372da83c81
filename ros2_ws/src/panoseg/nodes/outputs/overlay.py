"""The mask in colour over its frame."""

from typing import ClassVar

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from panoseg.frames.stills import encode_jpeg
from panoseg.images.overlay import overlay
from panoseg.nodes.messages import image_message, jpeg_message
from panoseg.nodes.outputs.base import Output, header_of
from panoseg.nodes.outputs.worker import Worker
from panoseg.serving.models import Prediction
from panoseg.serving.settings import Settings

RAW, COMPRESSED = "overlay", "overlay/compressed"
_JPEG_QUALITY = 80


class OverlayOutput(Output):
    """Drawn aside, and dropped when that is behind, so that a viewer never delays a mask."""

    topics: ClassVar = {RAW: Image, COMPRESSED: CompressedImage}

    def __init__(self, node: Node, settings: Settings) -> None:
        super().__init__(node, settings)
        self._to_draw: Worker[Prediction] = Worker("overlay", self._draw)

    def publish(self, prediction: Prediction) -> None:
        self._to_draw.put(prediction)

    def close(self) -> None:
        self._to_draw.close()
        super().close()

    def _draw(self, prediction: Prediction) -> None:
        view, head = prediction.view, header_of(prediction)
        picture = overlay(view.pixels(view.size), prediction.result.mask, prediction.model.manifest.classes)
        if self.is_heard(RAW):
            self.publishers[RAW].publish(image_message(picture, head))
        if self.is_heard(COMPRESSED):
            self.publishers[COMPRESSED].publish(jpeg_message(encode_jpeg(picture, _JPEG_QUALITY), head))
