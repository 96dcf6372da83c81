import cv2
import numpy as np
import pytest

from panoseg.engines.openvino import compile_shrink, openvino

SIZE = (128, 64)


@pytest.mark.parametrize("frame", [(480, 240), (240, 120), (320, 160), (480, 128), (128, 160)])
def test_it_is_opencvs_resize_by_area(frame):
    shrink = compile_shrink(openvino.Core(), {}, frame, SIZE)
    noise = np.random.default_rng(0).integers(0, 256, (frame[1], frame[0], 3), np.uint8)
    white = np.full_like(noise, 255)
    white.flags.writeable = False
    for rgb in (noise, white):
        difference = np.abs(shrink(rgb).astype(int) - cv2.resize(rgb, SIZE, interpolation=cv2.INTER_AREA))
        assert difference.max() <= 1 and difference.mean() < 0.05


@pytest.mark.parametrize("frame", [(128, 64), (256, 128), (333, 171), (96, 48), (184, 92)])
def test_other_sizes_are_left_to_the_plain_resize(frame):
    assert compile_shrink(openvino.Core(), {}, frame, SIZE) is None
