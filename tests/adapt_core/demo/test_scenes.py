import numpy as np
import pytest

from adapt_core.demo import raycast
from adapt_core.demo.shading import NOON, render
from adapt_core.demo.street import CAR, CLASSES, ROAD, SKY, Solid, random_street

EYE = np.array([0.0, 0.0, 2.0])


@pytest.mark.parametrize("is_round", [False, True])
def test_a_solid_is_hit_at_its_near_side_and_not_from_behind(is_round):
    solid = Solid(CAR, (10, 0, 2), (3, 1, 1), (1, 0, 0), is_round)
    rays = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0]], np.float32).T[:, None]
    assert raycast.distances(solid, EYE, rays)[0] == pytest.approx([7, np.inf, np.inf])


@pytest.mark.parametrize("rays", [raycast.panorama_rays((256, 64), 1), raycast.pinhole_rays((96, 64), 0.3, 0.2, 75)])
def test_culling_loses_no_hit(rays):
    solids = random_street(np.random.default_rng(0)).solids
    hit, depth = raycast.cast(solids, EYE, rays)
    nearest = np.min([raycast.distances(solid, EYE, np.moveaxis(rays, 2, 0)) for solid in solids], axis=0)
    assert np.array_equal(depth[hit >= 0], nearest[hit >= 0])
    assert (nearest[hit < 0] >= depth[hit < 0]).all()


def test_a_panorama_shows_every_class_the_right_way_up():
    rng = np.random.default_rng(0)
    rgb, label = render(rng, random_street(rng), EYE, raycast.panorama_rays((512, 256), 0), NOON)
    assert set(np.unique(label)) == set(range(len(CLASSES)))
    assert (set(label[0]), set(label[-1])) == ({SKY}, {ROAD})
    assert rgb[0, :, 2].mean() > 200
