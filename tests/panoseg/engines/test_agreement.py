import numpy as np
import pytest

from panoseg.engines.agreement import disagreement
from tests.support.bundles import tiny_bundle


def masks(area, changed, to=0):
    """Class 1 covers `area` of a million pixels; `changed` of them become class `to`."""
    expected = np.zeros(10**6, np.uint8)
    expected[:area] = 1
    found = expected.copy()
    found[:changed] = to
    return [(expected, found)]


@pytest.mark.parametrize(
    ("task", "area", "changed", "fault"),
    [
        ("powerline", 2000, 2000, "class 'wire' has IoU 0.0%, under 97%"),  # though 99.8% of pixels agree
        ("powerline", 2000, 80, "class 'wire' has IoU 96.0%, under 97%"),
        ("powerline", 2000, 40, None),
        ("panorama", 10, 10, None),
        ("panorama", 300, 100, "class 'sidewalk' has IoU 66.7%, under 75%"),
        ("panorama", 900, 145, None),  # as fp16 does to a car in a drawn scene
        ("panorama", 500_000, 6000, "99.40% of pixels agree, under 99.5%"),
    ],
)
def test_masks_are_compared_class_by_class(tmp_path, task, area, changed, fault):
    assert disagreement(masks(area, changed), tiny_bundle(tmp_path, task).manifest) == fault
