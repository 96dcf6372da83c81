"""Each equation against its literal form, on labels where some classes are missing here and there."""

import pytest
import torch
from torch.testing import assert_close

from adapt_core.sfuda import equations
from adapt_core.training.prototypes import pool_by_label
from tests.support import literal_sfuda as literal

K = 9


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scene(count):
    labels = torch.stack([torch.randperm(K - 1)[torch.randint(3, (12, 20))] for _ in range(count)])
    labels[:, 0] = 255
    return torch.randn(count, 6, 3, 5, requires_grad=True), labels


def as_dict(prototypes):
    return {k: prototypes.means[k] for k in range(K) if prototypes.present[k]}


@pytest.mark.parametrize("grid", [(3, 5), (5, 7), (12, 20)])
def test_pooling_equals_pooling_of_enlarged_features(grid):
    features, labels = torch.randn(2, 6, *grid), scene(2)[1]
    assert_close(as_dict(pool_by_label(features, labels, K).merged()), literal.prototypes(features, labels, K))


def test_a_pixel_is_confident_only_if_all_three_agree_and_neither_if_unusable():
    erp, ffp, tp = torch.tensor([[1, 1, 1, 2, 1, 1], [1, 2, 1, 1, 1, 2], [1, 1, 2, 1, 1, 1]])
    confident, uncertain = equations.assess(erp, ffp, tp, torch.tensor([1, 1, 1, 1, 0, 0]).bool())
    assert confident.tolist() == [1, 255, 255, 255, 255, 255]
    assert uncertain.tolist() == [255, 1, 1, 2, 255, 255]


def test_eq3_moves_only_the_uncertain_side():
    confident, uncertain = scene(2), scene(2)
    loss = equations.uncertain_loss(*(pool_by_label(*side, K).merged() for side in (confident, uncertain)))
    assert_close(loss, literal.eq3(literal.prototypes(*confident, K), literal.prototypes(*uncertain, K)))
    loss.backward()
    assert confident[0].grad is None
    assert uncertain[0].grad.any()


def test_eq4():
    projections = scene(18), scene(2)
    expected = literal.eq4([literal.eq4(literal.each_images_prototypes(*one, K)) for one in projections])
    assert_close(as_dict(equations.integrate(*(pool_by_label(*one, K) for one in projections))), expected)


def test_eq5_and_eq8():
    panoramas, confident, expected, counts = scene(5), scene(2), {}, {}
    for new in literal.each_images_prototypes(*panoramas, K):
        literal.eq5(expected, counts, new)
    panoramic = equations.global_prototypes(pool_by_label(*panoramas, K))
    assert_close(as_dict(panoramic), expected)
    loss = equations.prototype_adaptation_loss(panoramic, pool_by_label(*confident, K).merged())
    assert_close(loss, literal.mean_squared_error(expected, literal.prototypes(*confident, K)))


def test_eq6():
    strips = scene(8)
    expected = literal.eq6(literal.each_images_prototypes(*strips, K))
    assert_close(equations.source_tuning_loss(pool_by_label(*strips, K)), expected)


def test_eq9_leaves_out_what_is_ignored():
    features, statistics = 3 + torch.randn(2, 6, 4, 5), torch.rand(2, 6)
    weights = (torch.arange(4) < 3).float().view(4, 1).expand(2, 1, 4, 5)
    assert_close(
        equations.statistics_loss(features, weights, *statistics), literal.eq9(features[:, :, :3], *statistics)
    )


def test_eq10_to_12():
    erp, rebuilt = 2 * torch.randn(2, 2, 6, 3, 5)
    assert_close(equations.dual_attention_loss(erp, rebuilt), literal.eq12(erp, rebuilt))
    assert equations.dual_attention_loss(erp, erp).abs() < 1e-6
