"""A real node and a probe beside it."""

from contextlib import contextmanager

from panoseg.nodes.probe import Probe
from panoseg.nodes.process import running_node


@contextmanager
def node_and_probe(task, home, parameters=None, topic=None, on_mask=None):
    # One thread of ONNX Runtime starts fastest, and leaves the other core to the test.
    parameters = {"backend": "onnxruntime", "threads": 1, **(parameters or {})}
    with running_node(task, home, parameters, topic) as node, Probe(task, topic, on_mask) as probe:
        yield node, probe
