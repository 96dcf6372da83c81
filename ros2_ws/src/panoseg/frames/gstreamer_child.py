"""The decoding process of `gstreamer.py`. The system's Python runs it, so it imports nothing from panoseg.

Arguments: the pipeline between source and sink, the source's caps, a socket's descriptor and a shared file's.
"""

import json
import os
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

PERIOD_NS = 40_000_000  # V4L2 keeps only the microseconds of a time stamp
POLL_NS = 50_000_000
# Or a decoder holds pictures back. Jetson Orin has the first three, and the CUDA decoder of Jetson Thor the last.
LOW_LATENCY = ("disable-dpb", "enable-full-frame", "enable-max-performance", "low-latency-mode")


def serve(elements: str, caps: str, parent: Connection, shared: int) -> None:
    import gi

    gi.require_version("Gst", "1.0")
    from gi.repository import Gst

    Gst.init(None)
    description = f'appsrc name=source is-live=true format=time caps="{caps}" ! {elements} ! video/x-raw,format=I420'
    pipeline = Gst.parse_launch_full(f"{description} ! appsink name=sink sync=false", None, Gst.ParseFlags.FATAL_ERRORS)
    for element in pipeline.children:
        for name in filter(element.find_property, LOW_LATENCY):
            element.set_property(name, True)
    source, sink = pipeline.get_by_name("source"), pipeline.get_by_name("sink")

    def raise_errors() -> None:
        if message := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            raise message.parse_error()[0]

    pipeline.set_state(Gst.State.PLAYING)
    raise_errors()
    _send(parent)
    while True:
        number, length = json.loads(parent.recv_bytes())
        packet = Gst.Buffer.new_wrapped(os.pread(shared, length, 0))
        packet.pts, packet.duration = number * PERIOD_NS, PERIOD_NS
        source.emit("push-buffer", packet)
        while not (sample := sink.emit("try-pull-sample", POLL_NS)):
            raise_errors()
            if parent.poll():  # it has gone
                return
        raise_errors()
        picture, form = sample.get_buffer(), sample.get_caps().get_structure(0)
        _, mapped = picture.map(Gst.MapFlags.READ)
        length = os.pwrite(shared, mapped.data, 0)
        picture.unmap(mapped)
        size = [form.get_value(side) for side in ("width", "height")]
        _send(parent, number=picture.pts / PERIOD_NS, size=size, length=length)


def _send(parent: Connection, **values: Any) -> None:
    parent.send_bytes(json.dumps(values).encode())


def main(elements: str, caps: str, socket: str, shared: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the node
    parent = Connection(int(socket))
    try:
        serve(elements, caps, parent, int(shared))
    except (ImportError, ValueError) as error:
        _send(parent, error=f"{error}; run `sudo apt install python3-gi gir1.2-gstreamer-1.0`")
    except Exception as error:
        _send(parent, error=getattr(error, "message", None) or repr(error))
    finally:
        os._exit(0)  # a stuck element would never shut down


if __name__ == "__main__":
    main(*sys.argv[1:])
