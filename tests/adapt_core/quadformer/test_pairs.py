import numpy as np
import pytest
import torch

from adapt_core.quadformer import source_set
from adapt_core.quadformer.pairs import PairedCrops, PairSettings, Target, near_level, soft_label
from adapt_core.quadformer.source_set import SourceSet
from panoseg.errors import PanosegError
from tests.support.methods import Lines, blotches
from tests.support.quadformer import labelled


def red_is_wire(rgb):
    wire = torch.tensor(rgb[..., 0]) / 255
    return torch.stack([1 - wire, wire])[None]


def samples(log, count=12, **settings):
    crops = PairedCrops(SourceSet(Lines(), 5), log, 256, PairSettings(**settings))
    return [crops(np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("near", [0, 1])
def test_soft_labels_line_up_with_their_crops_across_sizes(tmp_path, near):
    log = labelled(red_is_wire, [blotches(0, (203, 131)), blotches(1, (90, 70))], tmp_path)
    for sample in samples(log, near=near):
        assert sample["source"].shape == sample["target"].shape == (64, 64, 3)
        assert sample["wire"] == pytest.approx(sample["plain_target"][..., 0].astype(int), abs=1)
        assert sample["source"][sample["label"] == 1].max() < sample["source"].mean()


@pytest.mark.parametrize("near", [0, 1])
def test_the_robots_body_gets_no_label(tmp_path, near):
    frame, body = np.zeros((128, 160, 3), np.uint8), np.arange(128)[:, None].repeat(160, 1) >= 96
    frame[body] = 200
    for sample in samples(labelled(red_is_wire, [frame], tmp_path, body), near=near, with_rendered_wires=0):
        assert sample["given"].any()
        assert np.array_equal(sample["given"], 255 * (sample["plain_target"][..., 0] > 0))


def test_rendered_wires_are_in_the_picture_and_its_labels_but_not_in_the_plain_copy(tmp_path):
    log = labelled(red_is_wire, [np.full((128, 160, 3), 90, np.uint8)], tmp_path)
    drawn = [one for one in samples(log, with_rendered_wires=1, photographed=0) if (one["given"] == 1).any()]
    assert drawn and all(np.ptp(one["plain_target"]) == 0 < np.ptp(one["target"][..., 1]) for one in drawn)


def test_the_near_level_teaches_wide_wires_and_does_not_deny_thin_ones():
    frame = np.zeros((256, 512, 3), np.uint8)
    frame[40:64], frame[160] = 255, 255
    shapes = near_level(Target(**soft_label(red_is_wire, None, frame)), 64).shapes
    assert shapes[[13, 28, 40], 64].tolist() == [1, 0, 255]


def test_a_large_frame_is_learned_at_the_base_of_its_pyramid():
    assert {part.shape[:2] for part in soft_label(red_is_wire, None, blotches(0, (1920, 128))).values()} == {(64, 960)}


def test_tiny_frames_are_refused():
    with pytest.raises(PanosegError, match="is 40x20"):
        soft_label(red_is_wire, None, blotches(0, (40, 20)))


def test_a_source_picture_is_the_same_whether_it_is_kept_or_drawn_again(monkeypatch):
    monkeypatch.setattr(source_set, "MOST_KEPT_BYTES", 2 * 4 * 32 * 32)
    pictures = SourceSet(Lines(), 4)
    first, again = ([pictures.picture(index, (32, 32))[0] for index in range(4)] for _ in range(2))
    assert np.array_equal(first, again)
    assert [one is other for one, other in zip(first, again, strict=True)] == [True, True, False, False]
