"""Image messages without the copies that rclpy makes of their pixels, with the interpreter locked.

On the way in it copies them from its C message to bytes, and from those to an array. On the way out a message copies
the array that it is given.
"""

import ctypes
import weakref
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.type_support import check_for_type_support
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from panoseg.nodes.messages import header, image_message


class _Sequence(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("size", ctypes.c_size_t), ("capacity", ctypes.c_size_t))


class _CImage(ctypes.Structure):
    """sensor_msgs__msg__Image."""

    _fields_ = (
        ("stamp", ctypes.c_int32 * 2),
        ("frame_id", _Sequence),
        ("height", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("encoding", _Sequence),
        ("is_bigendian", ctypes.c_uint8),
        ("step", ctypes.c_uint32),
        ("data", _Sequence),
    )


_ToPython = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def publish_plane(publisher: Any, plane: np.ndarray, head: Header) -> None:
    """As mono8."""
    height, width = plane.shape
    message = Image(header=head, height=height, width=width, encoding="mono8", step=width)
    message._data = np.ascontiguousarray(plane).reshape(-1).data  # the conversion to C takes any buffer
    publisher.publish(message)


def uncopied(kind: type, receive: Callable[[Any], None]) -> tuple[type, Callable[[Any], None]]:
    """The type and the callback to subscribe with. They are the given ones unless Image is laid out as expected."""
    if kind is not Image or (replacement := _uncopied_image()) is None:
        return kind, receive
    return replacement, partial(_deliver, receive)


def _deliver(receive: Callable[[Any], None], message: Any) -> None:
    if isinstance(message, Exception):
        raise message
    receive(message)


@cache
def _uncopied_image() -> type | None:
    """rclpy calls the functions that a message's metaclass holds in capsules. This one has its own for C to Python."""
    check_for_type_support(Image)
    support: Any = type(Image)
    try:
        create = ctypes.PYFUNCTYPE(ctypes.c_void_p)(_capsule_pointer(support._CREATE_ROS_MESSAGE, None))
        destroy = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(_capsule_pointer(support._DESTROY_ROS_MESSAGE, None))
        to_python = _ToPython(_capsule_pointer(support._CONVERT_TO_PY, None))
        to_c = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.py_object, ctypes.c_void_p)(
            _capsule_pointer(support._CONVERT_FROM_PY, None)
        )
    except (AttributeError, ValueError):
        return None

    known = create()
    to_c(image_message(np.zeros((5, 7, 3), np.uint8), header(0, "camera")), known)
    seen = _CImage.from_address(known)
    layout = seen.frame_id.size, seen.height, seen.width, seen.encoding.size, seen.step, seen.data.size
    destroy(known)
    if layout != (6, 5, 7, 4, 21, 105):
        return None

    def convert(address: int) -> Any:
        try:
            taken = _CImage.from_address(address)
            if not taken.data.size:
                return to_python(address)
            # The pixels move to a C message of their own, which lives as long as any array over them.
            owner = create()
            kept = _CImage.from_address(owner)
            kept.data, taken.data = taken.data, _Sequence.from_buffer_copy(kept.data)
            pixels = (ctypes.c_uint8 * kept.data.size).from_address(kept.data.start)
            weakref.finalize(pixels, destroy, owner).atexit = False
            message = to_python(address)
            fields = {name: getattr(message, name) for name in Image.get_fields_and_field_types()}
            return SimpleNamespace(**fields | {"data": np.frombuffer(pixels, np.uint8)})
        except Exception as error:  # it cannot be raised through C
            return error

    callback = _ToPython(convert)
    metaclass = type("Metaclass", (support,), {"_CONVERT_TO_PY": _new_capsule(callback, None, None), "kept": callback})
    return metaclass("UncopiedImage", (Image,), {})
