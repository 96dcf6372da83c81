import itertools

import numpy as np
import pytest

from adapt_core.quadformer import pairing
from tests.support.methods import blotches


def thumbnails(seeds):
    return np.stack([pairing.thumbnail(blotches(seed, (80, 50))) for seed in seeds])


def ssim(first, second):
    """Wang et al., 2004, Eq. 13, on each 8x8 window."""
    scores = []
    for top, left in itertools.product(range(0, 32, 8), repeat=2):
        x, y = (image[top : top + 8, left : left + 8].astype(float) for image in (first, second))
        covariance = ((x - x.mean()) * (y - y.mean())).mean()
        above = (2 * x.mean() * y.mean() + 6.5025) * (2 * covariance + 58.5225)
        scores.append(above / ((x.mean() ** 2 + y.mean() ** 2 + 6.5025) * (x.var() + y.var() + 58.5225)))
    return np.mean(scores)


def test_pairs_are_the_best_by_literal_ssim_in_both_directions(monkeypatch):
    monkeypatch.setattr(pairing, "ROWS_AT_ONCE", 4)
    sources, targets = thumbnails(range(11)), thumbnails(range(20, 27))
    table = np.array([[ssim(source, target) for target in targets] for source in sources])
    found = pairing.similarities(pairing.windows(sources), pairing.windows(targets))
    assert found.numpy() == pytest.approx(table, abs=1e-5)
    expected = {*enumerate(table.argmax(1)), *((source, target) for target, source in enumerate(table.argmax(0)))}
    assert sorted(map(tuple, pairing.ssim_pairs(sources, targets))) == sorted(expected)


def test_random_pairs_use_every_image():
    sources, targets = pairing.random_pairs(30, 7).T
    assert (set(sources), set(targets)) == (set(range(30)), set(range(7)))
