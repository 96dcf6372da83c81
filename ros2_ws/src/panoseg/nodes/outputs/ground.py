"""Free space for a ground robot, in the forms that Nav2 takes."""

import array
import math
from typing import Any, ClassVar

import numpy as np
from nav_msgs.msg import MapMetaData, OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from std_msgs.msg import Header

from panoseg.errors import PanosegError
from panoseg.ground import FreeSpace, GroundSettings
from panoseg.ground.costs import Costs
from panoseg.ground.scan import BEARINGS
from panoseg.heads import head_of
from panoseg.images.arrays import size_of
from panoseg.nodes.messages import cloud_message, header, image_message
from panoseg.nodes.outputs.base import Output
from panoseg.nodes.outputs.worker import Worker
from panoseg.serving.health import Level, Problem
from panoseg.serving.models import Prediction
from panoseg.serving.settings import Settings

SCAN, GRID, TOP_VIEW = "ground/scan", "ground/grid", "ground/top_view"
SIGHTED_SCAN = "ground/sighted_scan"  # Nav2 takes a scan of NaN for no obstacle, but stops when its scans do
POINTS, TOP_VIEW_POINTS = "ground/points", "ground/top_view/points"


class GroundOutput(Output):
    topics: ClassVar = {
        SCAN: LaserScan,
        SIGHTED_SCAN: LaserScan,
        GRID: OccupancyGrid,
        TOP_VIEW: Image,
        TOP_VIEW_POINTS: PointCloud2,
        POINTS: PointCloud2,
    }

    def __init__(self, node: Node, settings: Settings) -> None:
        super().__init__(node, settings)
        self._space: FreeSpace | None = None
        self._fault = self._wrong_class = ""
        self._checked_classes: tuple[str, ...] = ()
        self._clouds: dict[str, tuple[np.ndarray, PointCloud2]] = {}
        self._cloud_worker: Worker[tuple[FreeSpace, np.ndarray, Header]] = Worker("ground cloud", self._send_clouds)

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        return head_of(settings.task).sees_ground

    def publish(self, prediction: Prediction) -> None:
        if not (space := self._free_space(prediction)):
            return
        robot_frame = self.settings.pose.robot_frame.lstrip("/")  # tf2 refuses a leading slash
        mask, head = prediction.result.mask, header(prediction.view.frame.stamp_ns, robot_frame)
        if self.is_heard(SCAN, SIGHTED_SCAN, GRID, TOP_VIEW):
            scan = space.scan(mask)
            is_sighted = not np.isnan(scan.ranges).all()
            self._send(scan_message(scan.ranges, space, head), SCAN, *([SIGHTED_SCAN] if is_sighted else []))
            if self.is_heard(GRID, TOP_VIEW):
                top_view = space.top_view(mask, scan)
                if self.is_heard(GRID):
                    self._send(grid_message(space.grid(top_view), space, head), GRID)
                if self.is_heard(TOP_VIEW):
                    self._send(image_message(top_view, head), TOP_VIEW)
        if self.is_heard(POINTS, TOP_VIEW_POINTS):
            self._cloud_worker.put((space, mask, head))

    def announce(self, classes: tuple[str, ...]) -> None:
        """Whoever has set the parameters hears of a wrong class at once, and not when a planner first subscribes."""
        if classes != self._checked_classes and self.settings.ground != GroundSettings():
            self._checked_classes, self._wrong_class = classes, ""
            try:
                Costs(self.settings.ground, classes)
            except PanosegError as error:
                self._wrong_class = str(error)

    def problems(self) -> list[Problem]:
        fault = (self._fault if self.is_wanted() else "") or self._wrong_class
        return [Problem(Level.WARN, f"nothing is published under ground/: {fault}")] if fault else []

    def close(self) -> None:
        self._cloud_worker.close()
        super().close()

    def _free_space(self, prediction: Prediction) -> FreeSpace | None:
        given = prediction.view.geometry, size_of(prediction.result.mask), prediction.model.manifest.classes
        if not (self._space and self._space.fits(*given)):
            try:
                self._space, self._fault = FreeSpace(*given, self.settings.ground), ""
            except PanosegError as error:
                self._space, self._fault = None, str(error)
        return self._space

    def _send_clouds(self, job: tuple[FreeSpace, np.ndarray, Header]) -> None:
        space, mask, head = job
        if self.is_heard(TOP_VIEW_POINTS):
            self._send_cloud(space.cell_points, head, TOP_VIEW_POINTS)
        if self.is_heard(POINTS):
            self._send_cloud(space.points(mask), head, POINTS)

    def _send_cloud(self, points: np.ndarray, head: Header, topic: str) -> None:
        """The points seldom change, so their message is kept."""
        if topic not in self._clouds or self._clouds[topic][0] is not points:
            self._clouds[topic] = points, cloud_message(points, head)
        message = self._clouds[topic][1]
        message.header = head
        self._send(message, topic)

    def _send(self, message: Any, *topics: str) -> None:
        for topic in filter(self.is_heard, topics):
            self.publishers[topic].publish(message)


def scan_message(ranges: np.ndarray, space: FreeSpace, head: Header) -> LaserScan:
    return LaserScan(
        header=head,
        angle_min=float(BEARINGS[0]),
        angle_max=float(BEARINGS[-1]),
        angle_increment=math.tau / len(BEARINGS),
        range_min=space.range_min,
        range_max=space.settings.range_m,
        ranges=array.array("f", ranges.tobytes()),
    )


def grid_message(costs: np.ndarray, space: FreeSpace, head: Header) -> OccupancyGrid:
    info = MapMetaData(map_load_time=head.stamp, resolution=space.settings.cell_m, width=len(costs), height=len(costs))
    info.origin.position.x = info.origin.position.y = space.corner
    return OccupancyGrid(header=head, info=info, data=array.array("b", costs.tobytes()))
