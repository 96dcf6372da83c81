"""Starting and stopping rclpy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.context import Context
from rclpy.signals import SignalHandlerOptions

from panoseg.errors import PanosegError
from panoseg.nodes.transport import free_dead_segments, large_image_environment


@contextmanager
def ros_context(args: list[str] | None = None) -> Iterator[Context]:
    """A context of its own, with the large-image DDS profile. It leaves signals to Python."""
    free_dead_segments()
    os.environ.update(large_image_environment())
    context = Context()
    try:
        rclpy.init(args=args, context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = str(error).partition(", at ")[0]
        raise PanosegError(f"ROS did not start: {cause}") from error
    try:
        yield context
    finally:
        context.try_shutdown()
