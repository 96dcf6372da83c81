"""Each pixel's class id."""

from typing import ClassVar

from sensor_msgs.msg import Image

from panoseg.nodes.outputs.base import Output, header_of
from panoseg.nodes.uncopied import publish_plane
from panoseg.serving.models import Prediction


class MaskOutput(Output):
    topics: ClassVar = {"mask": Image}

    def is_wanted(self) -> bool:
        """Always, so that the latency in diagnostics does not depend on who listens."""
        return True

    def publish(self, prediction: Prediction) -> None:
        publish_plane(self.publishers["mask"], prediction.result.mask, header_of(prediction))
