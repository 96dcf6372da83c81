import numpy as np
import pytest
import torch
from torch.nn import functional

from adapt_core.clicks.asking import candidate_places, most_useful
from adapt_core.clicks.probe import fit_clicks

CLASSES = 4


def points(count, spread=0.12, seed=0):
    """Features around one direction for each class, and their classes."""
    labels = torch.arange(count) % CLASSES
    noise = torch.randn(count, 32, generator=torch.Generator().manual_seed(seed))
    return functional.one_hot(labels, 32) + spread * noise, labels


def source_saying(labels):
    return 0.96 * functional.one_hot(labels, CLASSES) + 0.01


def accuracy(probabilities, labels):
    return float((probabilities.argmax(1) == labels).float().mean())


def test_a_wrong_click_is_outvoted_even_at_its_own_place():
    features, labels = points(20)

    probe = fit_clicks(features, torch.cat([torch.tensor([2]), labels[1:]]), CLASSES)

    assert accuracy(probe.probabilities(features), labels) == 1


def test_a_good_source_is_not_made_worse_by_features_that_say_little():
    (features, labels), (unseen, truth) = points(24, spread=1), points(400, spread=1, seed=1)

    alone, both = fit_clicks(features, labels, CLASSES), fit_clicks(features, labels, CLASSES, source_saying(labels))

    assert accuracy(alone.probabilities(unseen), truth) < 0.6
    assert accuracy(both.probabilities(unseen, source_saying(truth)), truth) == 1


def test_a_source_that_is_sure_and_wrong_is_overruled():
    (features, labels), (unseen, truth) = points(24), points(400, seed=1)

    probe = fit_clicks(features, labels, CLASSES, source_saying(labels.clamp(min=1)))

    assert accuracy(probe.probabilities(unseen, source_saying(truth.clamp(min=1))), truth) == 1


def test_a_class_that_nobody_clicked_keeps_the_sources_answer():
    (features, labels), (unseen, truth) = points(40), points(400, seed=1)
    clicked, said = labels != 3, source_saying(truth)

    probabilities = fit_clicks(
        features[clicked], labels[clicked], CLASSES, source_saying(labels[clicked])
    ).probabilities(unseen, said)

    torch.testing.assert_close(probabilities[:, 3], said[:, 3])
    torch.testing.assert_close(probabilities.sum(1), torch.ones(400))


def test_clicks_on_a_new_class_alone_take_only_what_looks_like_them():
    (features, labels), (unseen, truth) = points(20, spread=0.1), points(400, spread=0.1, seed=1)

    def lacking(labels):
        return source_saying(labels.clamp(min=1)) * torch.tensor([0, 1, 1, 1])

    probe = fit_clicks(features[labels == 0], labels[labels == 0], CLASSES, lacking(labels[labels == 0]))

    assert accuracy(probe.probabilities(unseen, lacking(truth)), truth) > 0.97


@pytest.mark.parametrize("with_source", [False, True])
def test_a_map_gets_the_answers_of_its_rows(with_source):
    features, labels = points(24)
    source = source_saying(labels) if with_source else None
    probe = fit_clicks(features[:6], labels[:6], CLASSES, source[:6] if with_source else None)

    as_map = probe.probabilities(features.T.view(1, -1, 4, 6), source.T.view(1, -1, 4, 6) if with_source else None)

    torch.testing.assert_close(as_map.flatten(2)[0].T, probe.probabilities(features, source))


def test_questions_are_about_doubtful_points_unlike_those_already_asked():
    features, labels = points(2000, spread=0.01)
    probabilities = source_saying(labels)
    probabilities[:60] = 0.25

    chosen = most_useful(probabilities, features, features[-2:], 2, np.random.default_rng(0))

    assert max(chosen) < 60 and sorted(labels[chosen].tolist()) == [0, 1]
    assert sorted(most_useful(probabilities[:3], features[:3], features[:0], 9, np.random.default_rng(0))) == [0, 1, 2]


def test_no_question_is_about_the_body():
    body = np.arange(10)[:, None].repeat(20, 1) >= 6

    assert 0.55 < candidate_places(np.random.default_rng(0), body)[:, 1].max() < 0.6
