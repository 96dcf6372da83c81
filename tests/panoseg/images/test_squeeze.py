import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panoseg.bundle import BundleError
from panoseg.images.arrays import Result
from panoseg.images.scaling import laid_out, scale_result
from panoseg.images.squeeze import Layout, squeezed, strips
from panoseg.segmenter import Segmenter
from tests.support.bundles import palette, tiny_bundle

SPHERE = (33.75, 6), (22.5, 2), (67.5, 1), (22.5, 2), (33.75, 6)


def test_a_sphere_keeps_every_row_near_the_horizon():
    size, cuts = squeezed((2048, 1024), SPHERE)
    heights = [(frame.stop - frame.start, seen.stop - seen.start) for frame, seen in strips(cuts, 1024, size[1])]
    assert size == (2048, 576) and heights == [(192, 32), (128, 64), (384, 384), (128, 64), (192, 32)]


@pytest.mark.parametrize(("size", "squeeze"), [((2048, 400), SPHERE), ((2048, 1024), ())])
def test_a_band_and_a_model_with_no_squeeze_are_only_resized(size, squeeze):
    assert squeezed(size, squeeze) == Layout(size)


@given(st.integers(1, 32), st.integers(1, 2000), st.floats(1, 32), st.floats(0.1, 170))
def test_every_row_gets_the_label_of_its_own_latitude(blocks, height, factor, cap):
    layout = squeezed((64 * blocks, 32 * blocks), ((cap, factor), (180 - cap, 1)))
    ramp = np.linspace(0, 255, height).round().astype(np.uint8)[:, None, None].repeat(7, 1).repeat(3, 2)
    seen = laid_out(ramp, layout)[..., 0].copy()
    restored = scale_result(Result(seen, seen), (7, height), layout.cuts).mask
    coarsest = max((a.stop - a.start) / (b.stop - b.start) for a, b in strips(layout.cuts, height, layout.size[1]))
    assert layout.size[1] % 8 == 0 and seen.shape == layout.size[::-1]
    assert np.abs(restored - ramp[..., 0].astype(int)).max() <= 255 * coarsest / max(1, height - 1) / 2 + 2


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("width", [512, 960, 1000, 256])
def test_a_segmenter_puts_the_labels_of_squeezed_rows_back_in_place(tmp_path, backend, width):
    bundle = tiny_bundle(tmp_path, input_size=(512, 256), squeeze=SPHERE)
    truth = (np.arange(width // 2)[:, None] * 16 // (width // 2) + np.arange(width) * 2 // width).astype(np.uint8)
    with Segmenter(bundle, backend) as segmenter:
        mask = segmenter(palette(19)[truth]).mask
    centres = ((np.arange(16) + 0.5) * width / 32).astype(int)
    assert np.array_equal(mask[centres, :: width // 3], truth[centres, :: width // 3])
    assert (mask == truth).mean() > 0.75


@pytest.mark.parametrize(
    ("task", "squeeze"), [("powerline", SPHERE), ("panorama", ((180, 0.5),)), ("panorama", ((0, 2),))]
)
def test_a_squeeze_that_makes_no_sense_is_refused(tmp_path, task, squeeze):
    with pytest.raises(BundleError, match="squeeze"):
        tiny_bundle(tmp_path, task, squeeze=squeeze)
