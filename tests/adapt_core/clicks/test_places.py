import numpy as np
import pytest

from adapt_core.clicks.places import places_of, points_of
from panoseg.camera import Camera


@pytest.mark.parametrize(
    "camera",
    [
        {"projection": "equirectangular"},
        {"projection": "equirectangular", "mount": {"roll": 180, "yaw": 45}},
        {"projection": "equirectangular", "vertical_range": [50, -40], "mount": {"pitch": 20, "yaw": -100}},
        {"projection": "dual_fisheye", "lens_fov": 195, "mount": {"roll": 30}},
        *({"projection": "pinhole", "mount": {"roll": roll}} for roll in (0, 90, 180, 270)),
    ],
)
def test_a_point_lands_where_levelling_takes_its_pixel_and_comes_back(camera):
    geometry, size = Camera.model_validate(camera).geometry(), (512, 256)
    picture = np.zeros((256, 512), np.uint8)
    picture[88:93, 138:143] = 255
    levelled = geometry.level(picture, size)
    rows, columns = np.nonzero(levelled > 127)

    place = places_of([[140.5, 90.5]], geometry, size)

    assert place[0] * levelled.shape[::-1] == pytest.approx((columns.mean() + 0.5, rows.mean() + 0.5), abs=0.5)
    assert points_of(place, geometry, size)[0] == pytest.approx((140.5, 90.5))
