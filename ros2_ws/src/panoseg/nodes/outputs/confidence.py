"""255 times the probability of each pixel's class."""

from typing import ClassVar

from sensor_msgs.msg import Image

from panoseg.nodes.outputs.base import Output, header_of
from panoseg.nodes.uncopied import publish_plane
from panoseg.serving.models import Prediction


class ConfidenceOutput(Output):
    topics: ClassVar = {"confidence": Image}

    def publish(self, prediction: Prediction) -> None:
        publish_plane(self.publishers["confidence"], prediction.result.confidence, header_of(prediction))
