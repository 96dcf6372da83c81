import cv2
import numpy as np
import pytest

import panoseg
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from tests.support.bundles import palette, tiny_bundle


@pytest.fixture(params=["openvino", "onnxruntime"])
def backend(request):
    return request.param


def stripes(size):
    """A frame of classes 0 to 3, and its mask."""
    mask = cv2.resize(np.uint8([[0, 1, 2, 3]]), size, interpolation=cv2.INTER_NEAREST)
    return palette(19)[mask], mask


@pytest.mark.parametrize("size", [(128, 64), (480, 240), (512, 100), (64, 32), (333, 777), (32, 16)])
def test_the_result_has_the_frames_size(tmp_path, backend, size):
    rgb, mask = stripes(size)
    result = panoseg.Segmenter(tiny_bundle(tmp_path).path, backend, threads=2)(rgb)
    assert (result.mask == mask).mean() > 0.9
    assert all(plane.shape == mask.shape and plane.dtype == np.uint8 and plane.flags.c_contiguous for plane in result)


def test_the_starter_passes_its_reference_check(backend):
    with panoseg.Segmenter("powerline-starter", backend, threads=1) as segmenter:  # which checks each reference
        assert segmenter.backend == backend and segmenter.precision in ("bf16", "fp32")
        assert any(mask.any() for _, mask in segmenter.bundle.references())


def test_results_are_not_reused(tmp_path, backend):
    segmenter = panoseg.Segmenter(tiny_bundle(tmp_path, "powerline"), backend)
    bright = np.tile(np.uint8([255, 210]).repeat(16)[:, None], (64, 4, 3))
    bright.flags.writeable = False
    first = segmenter(bright)
    assert not segmenter(bright // 2).mask.any() and first.mask.all()


@pytest.mark.parametrize("task", ["panorama", "powerline"])
@pytest.mark.parametrize("shape", [(64, 128, 3), (1, 4, 3)])
def test_a_blind_frame_is_unknown_and_says_why(tmp_path, task, shape):
    segmenter = panoseg.Segmenter(tiny_bundle(tmp_path, task), "onnxruntime")
    mask, confidence = segmenter(np.full(shape, 3, np.uint8), output_size=(256, 128))
    assert mask.shape == confidence.shape == (128, 256) and (mask == 255).all() and not confidence.any()
    assert segmenter.blindness
    assert (segmenter(stripes((128, 64))[0]).mask != 255).all() and segmenter.blindness is None


@pytest.mark.parametrize("size", [(50, 30), (700, 300)])
def test_a_wire_one_pixel_wide_survives_at_any_size(tmp_path, backend, size):
    rgb = np.zeros((size[1], size[0], 3), np.uint8)
    cv2.line(rgb, (0, 0), (size[0] - 1, size[1] - 1), (255, 255, 255))
    segmenter = panoseg.Segmenter(tiny_bundle(tmp_path, "powerline"), backend)
    assert segmenter.needed_size(size) == size
    assert np.array_equal(segmenter(rgb).mask, rgb[..., 0] // 255)


def test_a_frame_decoded_at_reduced_size_gives_a_full_size_mask(tmp_path):
    segmenter = panoseg.Segmenter(tiny_bundle(tmp_path))
    small, _ = stripes(segmenter.needed_size((1024, 512)))
    assert np.array_equal(segmenter(small, output_size=(1024, 512)).mask, stripes((1024, 512))[1])


@pytest.mark.parametrize("task", ["panorama", "powerline"])
def test_the_robots_body_is_not_labelled(tmp_path, task):
    bundle = tiny_bundle(tmp_path, task)
    masked = panoseg.Segmenter(bundle, camera=Camera().with_body(np.array([[0], [0], [0], [1]])))
    for size in [(256, 128), (128, 64)]:
        rgb, horizon = stripes(size)[0], size[1] * 3 // 4
        result, plain = masked(rgb), panoseg.Segmenter(bundle)(rgb)
        assert (result.mask[horizon:] == 255).all() and not result.confidence[horizon:].any()
        assert np.array_equal(np.stack(result)[:, :horizon], np.stack(plain)[:, :horizon])


@pytest.mark.parametrize(
    "frame",
    [None, "a.jpg", np.zeros((8, 8, 3)), *(np.zeros(shape, np.uint8) for shape in [(8, 8), (8, 8, 4), (0, 8, 3)])],
)
def test_what_is_no_frame_is_refused(tmp_path, frame):
    with pytest.raises(PanosegError, match="uint8 RGB array"):
        panoseg.Segmenter(tiny_bundle(tmp_path), "onnxruntime")(frame)


def test_a_closed_segmenter_says_so(tmp_path):
    with panoseg.Segmenter(tiny_bundle(tmp_path)) as segmenter:
        segmenter.close()
    with pytest.raises(PanosegError, match="closed"):
        segmenter(stripes((128, 64))[0])


@pytest.mark.parametrize("task", ["panorama", "powerline"])
def test_what_is_behind_one_capped_lens_of_two_is_unknown(tmp_path, task):
    rgb = stripes((512, 256))[0] | 64
    rgb[:, 128:384] = 3
    mask, confidence = panoseg.Segmenter(tiny_bundle(tmp_path, task), "onnxruntime")(rgb)
    assert (mask[:, 136:376] == 255).all() and not confidence[:, 136:376].any()
    assert (mask[:, :120] != 255).all() and (mask[:, 392:] != 255).all()
