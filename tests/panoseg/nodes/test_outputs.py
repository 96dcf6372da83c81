import json
import sys

from std_msgs.msg import String

from panoseg.nodes.probe import Probe
from panoseg.nodes.process import node_command, running
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.serving import blocks

NODE_WITH_MORE_OUTPUTS = """
import json

from std_msgs.msg import String

from panoseg.nodes.outputs import OUTPUTS
from panoseg.nodes.outputs.base import Output, header_of
from panoseg.nodes.segmenter import main


class Summary(Output):
    topics = {"summary": String}
    calls = 0

    def publish(self, prediction):
        self.calls += 1
        stamp, view = header_of(prediction).stamp, prediction.view
        summary = {
            "calls": self.calls,
            "stamp": stamp.sec * 10**9 + stamp.nanosec,
            "shape": prediction.result.mask.shape,
            "latitudes": view.geometry.vertical_range(view.size),
        }
        self.publishers["summary"].publish(String(data=json.dumps(summary)))


class Unsuited(Output):
    topics = {"unsuited": String}

    @classmethod
    def suits(cls, settings):
        return settings.camera_name == "rear"


OUTPUTS += [Summary, Unsuited]
main()
"""


def test_one_more_output_is_a_class_and_runs_only_for_a_subscriber(home, tmp_path):
    Store(home).deploy(tiny_bundle(tmp_path / "model"))
    command = node_command("panorama", home, {"backend": "onnxruntime", "threads": 1})
    command = [sys.executable, "-c", NODE_WITH_MORE_OUTPUTS, *command[command.index("--ros-args") :]]
    heard = []
    with running(command), Probe("panorama") as probe:
        for seed in range(10):
            probe.segment(blocks(seed))
        unheard = len(probe.latencies)
        probe.node.create_subscription(String, "/panorama/summary", lambda text: heard.append(json.loads(text.data)), 9)
        probe.wait_for(lambda: probe.segment(blocks()).size and heard)
        last = heard[-1]
        assert last["calls"] <= len(probe.sent) - unheard + 1  # the subscription may catch the last of the ten
        assert (last["shape"], last["latitudes"]) == ([64, 128], [90, -90])
        assert last["stamp"] in probe.sent
        assert not probe.node.count_publishers("/panorama/unsuited")
