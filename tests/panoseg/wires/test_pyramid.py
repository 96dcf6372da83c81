import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panoseg.wires.pyramid import level_sizes, shrunk, wire_map

UHD = (3840, 2160)


def limited_network(rgb):
    """Finds what is bright, unless it is over 32 px wide or has faded by shrinking."""
    bright = cv2.inRange(rgb[..., 0], 100, 255)
    return cv2.morphologyEx(bright, cv2.MORPH_TOPHAT, cv2.getStructuringElement(cv2.MORPH_RECT, (33, 33)))


def found_in(frame, network=limited_network, architecture="wirenet"):
    size = frame.shape[::-1]
    return cv2.resize(wire_map(network, cv2.merge([frame] * 3), size, architecture), size) > 127


@pytest.mark.parametrize(
    ("frame", "levels"),
    [
        ((540, 360), [(540, 360)]),
        ((1280, 720), [(1280, 720)]),
        ((1920, 1080), [(1920, 1080), (960, 540)]),
        ((1520, 2704), [(1079, 1920), (540, 960)]),
        (UHD, [(1920, 1080), (960, 540)]),
        ((7680, 4320), [UHD, (1920, 1080), (960, 540)]),
    ],
)
def test_the_levels_of_common_cameras(frame, levels):
    assert level_sizes(frame) == levels


def test_the_narrowest_frame_that_is_not_blind_has_no_level_of_one_column():
    size = 16, 16384
    assert level_sizes(size)[-1] == (2, 1024)
    assert not found_in(np.zeros(size[::-1], np.uint8)).any()


@given(st.integers(1, 5000), st.integers(1, 40))
def test_any_frame_gives_a_map_of_its_finest_level(width, height):
    found = wire_map(limited_network, np.zeros((height, width, 3), np.uint8), (width, height), "wirenet")
    assert found.shape[::-1] == level_sizes((width, height))[0]


@pytest.mark.parametrize("size", [(1024, 576), (1920, 1080), UHD])
@pytest.mark.parametrize("share", [0, 1 / 200, 1 / 50, 1 / 20])
def test_a_wire_is_found_from_one_pixel_to_a_twentieth_of_the_view(size, share):
    frame, width = np.zeros(size[::-1], np.uint8), max(1, round(share * size[0]))
    frame[301 : 301 + width] = 255
    found = found_in(frame)
    assert found[frame > 0].mean() > 0.9
    margin = 2 + width // 8
    assert not found[: 301 - margin].any() and not found[301 + width + margin :].any()


def test_a_short_find_of_the_finest_level_alone_is_dropped():
    frame = np.zeros(UHD[::-1], np.uint8)
    frame[500, 1000:1100] = frame[900, 1000:2000] = 255
    found = found_in(frame)
    assert found[900, 1010:1990].all() and not found[:800].any()


def test_the_near_level_does_not_merge_a_bundle():
    def smearing(rgb):
        return cv2.dilate(cv2.inRange(rgb[..., 0], 30, 255), np.ones((3, 3), np.uint8))

    frame = np.zeros((576, 1024), np.uint8)
    frame[[300, 306]] = 255
    found = found_in(frame, smearing)
    assert found[[300, 306]].all() and not found[303].any()


def test_a_frame_decoded_at_the_finest_level_gives_the_same_map():
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 200, (54, 96, 3), np.uint8), UHD)
    maps = (wire_map(limited_network, frame, UHD, "wirenet") for frame in (rgb, shrunk(rgb, (1920, 1080))))
    assert np.array_equal(*maps)


@pytest.mark.parametrize(("defocus", "kept"), [(0.3, False), (4, True)])
def test_a_finer_level_overrules_a_doubtful_wire_only_where_it_shows_more(defocus, kept):
    def only_at_the_base(rgb):
        found = np.zeros(rgb.shape[:2], np.uint8)
        found[249:252] = 180 if len(rgb) == 540 else 0
        return found

    frame = np.zeros((1080, 1920), np.uint8)
    frame[499:502] = 200
    assert found_in(cv2.GaussianBlur(frame, (0, 0), defocus), only_at_the_base)[500].all() == kept
