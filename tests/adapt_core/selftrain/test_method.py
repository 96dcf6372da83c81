import numpy as np
import pytest
import torch

from adapt_core.data.labelled_log import LabelledLog
from adapt_core.selftrain.crops import PanoramaCrops, around
from adapt_core.selftrain.method import Distillation, FineTuning, headroom_of, method_for
from adapt_core.selftrain.teacher import anchors_of, label_frame, view_widths
from adapt_core.training.loop import Schedule, train
from tests.support.methods import batch_of, blotches, responsive_model

CLASSES = ("road", "car", "sky")


@pytest.fixture(scope="module")
def teacher():
    return responsive_model("efficientvit-b0", CLASSES)


def labelled(folder, teacher, sizes=((384, 192),) * 3, ignore=None):
    log = LabelledLog(folder, len(sizes))
    for index, size in enumerate(sizes):
        log.write(index, **label_frame(teacher, (128, 64), ignore, blotches(index, size)))
    return log


def painted(folder):
    """One frame whose colour channels are its labels; the last class is one small square on the seam."""
    shares = np.zeros((256, 512, 3), np.uint8)
    shares[:128, :, 0] = shares[128:, :, 1] = 255
    shares[20:28, :4] = shares[20:28, -4:] = 0, 0, 255
    log = LabelledLog(folder, 1)
    image = shares.repeat(4, 0).repeat(4, 1)
    log.write(0, image=image, shares=shares, anchors=anchors_of(shares), area=shares.mean((0, 1)) / 255)
    return log


def test_the_teacher_sees_more_pixels_than_the_input():
    assert view_widths(1024, 3840) == view_widths(2048, 2048) == view_widths(2048, 3840) == [2048, 2560, 3072]
    assert view_widths(4096, 8192)[0] == 4096
    assert [headroom_of(width, 1024) for width in (512, 1024, 2048, 3840)] == [0, 0, 0.5, 1]


def test_the_body_teaches_nothing(teacher, tmp_path):
    body = np.zeros((192, 384), bool)
    body[144:] = True
    totals = labelled(tmp_path, teacher, ignore=body).read(0, "shares").sum(2)
    assert not totals[12:].any() and totals[:12].min() > 255 / 4


def test_columns_go_round_the_seam():
    assert around(np.arange(4)[None], 3, 7).tolist() == [[3, 0, 1, 2, 3, 0, 1]]


def test_crops_keep_labels_on_their_pixels_and_seek_rare_classes(tmp_path):
    crops = PanoramaCrops(painted(tmp_path), variety=1)
    samples = [crops(np.random.default_rng(seed)) for seed in range(100)]
    crops.anchors = crops.anchors[:0]
    by_chance = [crops(np.random.default_rng(seed)) for seed in range(100)]
    sought, found = (sum(sample["shares"][..., 2].any() for sample in some) for some in (samples, by_chance))
    assert sought > 2 * found
    for sample in samples:
        clear = sample["shares"].max(2) == 255
        assert (sample["image"][2::4, 2::4].argmax(2) == sample["shares"].argmax(2))[clear].mean() > 0.999


def test_frames_of_other_shapes_fill_the_same_crop(teacher, tmp_path):
    crops = PanoramaCrops(labelled(tmp_path, teacher, [(384, 192), (128, 32), (200, 150)]), variety=1)
    assert len({crops(np.random.default_rng(seed))["image"].shape for seed in range(20)}) == 1


def test_only_a_network_that_knows_the_task_is_fine_tuned(tmp_path):
    log, model = painted(tmp_path), responsive_model("efficientvit-b0", CLASSES)
    with torch.no_grad():
        model.classifier[1].conv.bias[2] = 1000
    assert type(method_for(model, log, 1)) is Distillation
    np.save(tmp_path / "0" / "shares.npy", np.full((256, 512, 3), (0, 0, 255), np.uint8))
    assert type(method_for(model, log, 1)) is FineTuning


def test_fine_tuning_moves_towards_the_labels_and_resumes(teacher, tmp_path):
    crops = PanoramaCrops(labelled(tmp_path / "labels", teacher), variety=0)

    def loss_of(model):
        method = Distillation(model, crops, 1).eval()
        return method(batch_of(method, range(100, 116)))["cross_entropy"].item()

    tuned, resumed = (train(FineTuning(teacher, crops, 1), Schedule(30), tmp_path / "run") for _ in range(2))
    assert loss_of(tuned) < loss_of(teacher)
    assert loss_of(resumed) == loss_of(tuned)
