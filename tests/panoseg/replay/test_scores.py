import numpy as np
import pytest

from panoseg.replay.scores import ClassScorer, WireScorer
from panoseg.tasks import WIRE_CLASSES


def scored(scorer, *pairs):
    for mask, label in pairs:
        scorer.add(scorer.compare(np.uint8(mask), np.uint8(label)))
    return scorer


def class_scorer():
    groups = {"ground": ("road", "sidewalk"), "sky": ("sky",), "person": ("person",)}
    return ClassScorer(groups, ("road", "sidewalk", "sky", "person", "car"))


def test_classes_are_merged_pooled_and_only_counted_where_labelled():
    scorer = scored(class_scorer(), ([[0, 1, 2, 3, 3]], [[0, 0, 0, 0, 255]]), ([[2, 4, 255]], [[1, 1, 1]]))
    assert scorer.scores() == {"miou": 37.5, "iou": {"ground": 50.0, "sky": 25.0}}
    assert scorer.confusion.tolist() == [[2, 1, 1, 0], [0, 1, 0, 2], [0, 0, 0, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_wires_against_distances_between_all_pixels(seed):
    rng = np.random.default_rng(seed)
    mask, label = (rng.choice([0, 1, 255], (40, 40), p=[0.9, 0.03, 0.07]) for _ in range(2))
    said, truth = np.argwhere((mask == 1) & (label != 255)), np.argwhere(label == 1)
    distances = np.linalg.norm(said[:, None] - truth, axis=2)
    hits, right, found = (distances == 0).sum(), distances.min(axis=1) <= 3, distances.min(axis=0) <= 3
    scorer = scored(WireScorer(WIRE_CLASSES), (mask, label))
    assert scorer.scores() == {
        "iou": round(100 * hits / (len(said) + len(truth) - hits), 2),
        "precision_3px": round(100 * right.mean(), 2),
        "recall_3px": round(100 * found.mean(), 2),
        "false_wire_pixels_percent": round(100 * (~right).sum() / (label != 255).sum(), 4),
    }
    assert scorer.wrong(np.uint8(mask), np.uint8(label)).sum() == (~right).sum() + (~found).sum()


def test_undefined_scores_are_none():
    assert scored(WireScorer(WIRE_CLASSES), ([[0, 0, 0, 1]], [[0, 0, 0, 0]])).scores() == {
        "iou": None,
        "precision_3px": 0,
        "recall_3px": None,
        "false_wire_pixels_percent": 25,
    }
    assert scored(class_scorer(), ([[0]], [[255]])).scores() == {"miou": None, "iou": {}}


def test_interval_is_that_of_a_binomial_over_frames():
    scorer = scored(class_scorer(), *[([[2]], [[1]]), ([[4]], [[1]])] * 50)
    assert scorer.intervals()["iou sky"] == pytest.approx((40.2, 59.8), abs=1.5)
    assert scored(class_scorer(), ([[2]], [[1]])).intervals() == {}
