import copy
from functools import partial
from unittest import mock

import cv2
import numpy as np
import pytest
import torch

from adapt_core.data.frames import FrameSet
from adapt_core.panoramas.crops import PanoramaCrops, around
from adapt_core.panoramas.method import SelfTraining, WhitenedFineTuning, probes, tall_crops
from adapt_core.panoramas.recipe import Distillation
from adapt_core.panoramas.soft_labels import confidence_floors, described, label_frame
from adapt_core.panoramas.teacher import MultiViewTeacher, Views
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.loop import Schedule, train
from tests.support.distillation import distilled, inputs_of
from tests.support.methods import batch_of, blotches, responsive_model

CLASSES = ("road", "car", "sky")
RECIPE, VIEWS = Distillation(), MultiViewTeacher()
RARE, PATCH = RECIPE.rare_classes, (RECIPE.self_training.crop_height, RECIPE.self_training.crop_width)
fine_tuning = partial(WhitenedFineTuning, settings=RECIPE.fine_tuning, rare=RARE)
self_training = partial(SelfTraining, settings=RECIPE.self_training, rare=RARE)


@pytest.fixture(scope="module")
def teacher():
    return responsive_model("efficientvit-b0", CLASSES)


def labelled(folder, teacher, sizes=((384, 192),) * 3, ignore=None):
    log = LabelledLog(folder, len(sizes))
    probabilities = partial(VIEWS.probabilities, Views(teacher), np.ones(3), (128, 64))
    for index, size in enumerate(sizes):
        log.write(index, **label_frame(probabilities, RECIPE.soft_labels, (128, 64), ignore, blotches(index, size)))
    return log


def painted(folder):
    """One frame whose colour channels are its labels; the last class is one small square on the seam."""
    soft_labels = np.zeros((256, 512, 3), np.uint8)
    soft_labels[:128, :, 0] = soft_labels[128:, :, 1] = 255
    soft_labels[20:28, :4] = soft_labels[20:28, -4:] = 0, 0, 255
    log = LabelledLog(folder, 1)
    image = soft_labels.repeat(4, 0).repeat(4, 1)
    log.write(0, **described(image, soft_labels, RECIPE.soft_labels))
    return log


def test_the_teacher_sees_more_pixels_than_the_input():
    views = [(2048, 1032), (3072, 1152), (4096, 1120)]
    view_sizes = VIEWS.view_sizes
    assert view_sizes((1024, 512), 3840) == view_sizes((2048, 1024), 2048) == view_sizes((2048, 1024), 3840) == views
    assert view_sizes((4096, 2048), 8192)[0][0] >= 4096


def test_the_usual_run_grows_with_the_logs_views_and_with_what_the_input_loses():
    def steps(views, input_size):
        frames = mock.MagicMock(**{"view_count.return_value": views})
        frames.__getitem__.return_value = np.empty((1920, 3840), np.uint8)
        return RECIPE.usual_schedule(inputs_of(frames, input_size, None), VIEWS, 0).steps

    assert [steps(views, (2048, 1024)) for views in (16, 64, 10_000)] == [350, 1280, 4000]
    assert [steps(views, (1024, 512)) for views in (16, 10_000)] == [700, 4000]


def test_fine_tuning_crops_have_the_frames_whole_height(tmp_path):
    crop = tall_crops(painted(tmp_path), RECIPE.fine_tuning, RARE)(np.random.default_rng(0))
    assert crop["image"].shape == (1024, 512, 3)
    assert crop["soft_labels"][0, :, 0].any() and crop["soft_labels"][-1, :, 1].all()


def test_fine_tuning_leaves_the_early_layers_and_starts_gently(teacher, tmp_path):
    log = labelled(tmp_path / "labels", teacher)

    def moved(layer, **changes):
        method = fine_tuning(teacher, log, settings=RECIPE.fine_tuning.changed(changes))
        after = train(method, Schedule(3), tmp_path / str(len(list(tmp_path.iterdir()))))
        return float((after.get_parameter(layer) - teacher.get_parameter(layer)).detach().norm())

    assert moved("stem.0.conv.weight") == 0 < moved("stem.0.conv.weight", train_early_layers=True)
    assert 0 < 5 * moved("classifier.1.conv.weight") < moved("classifier.1.conv.weight", warmup_steps=1)


def test_the_body_teaches_nothing(teacher, tmp_path):
    body = np.zeros((192, 384), bool)
    body[144:] = True
    totals = labelled(tmp_path, teacher, ignore=body).read(0, "soft_labels").sum(2)
    assert not totals[12:].any() and totals[:12].min() > 255 / 4


def test_columns_go_round_the_seam():
    assert around(np.arange(4)[None], 3, 7).tolist() == [[3, 0, 1, 2, 3, 0, 1]]


def test_crops_keep_labels_on_their_pixels_and_seek_rare_classes(tmp_path):
    crops = PanoramaCrops(painted(tmp_path), RARE, *PATCH, variety=1)
    samples = [crops(np.random.default_rng(seed)) for seed in range(100)]
    crops.anchors = crops.anchors[:0]
    by_chance = [crops(np.random.default_rng(seed)) for seed in range(100)]
    sought, found = (sum(sample["soft_labels"][..., 2].any() for sample in some) for some in (samples, by_chance))
    assert sought > 2 * found
    for sample in samples:
        clear = sample["soft_labels"].max(2) == 255
        assert (sample["image"][2::4, 2::4].argmax(2) == sample["soft_labels"].argmax(2))[clear].mean() > 0.999


def test_a_ring_holds_every_column_once(tmp_path):
    crops = PanoramaCrops(painted(tmp_path), RARE, 416)
    squares = {int(crops(np.random.default_rng(seed))["soft_labels"][..., 2].any(0).sum()) for seed in range(40)}
    assert squares == {0, 8}


def test_frames_of_other_shapes_fill_the_same_crop(teacher, tmp_path):
    crops = PanoramaCrops(labelled(tmp_path, teacher, [(384, 192), (128, 32), (200, 150)]), RARE, *PATCH, variety=1)
    assert len({crops(np.random.default_rng(seed))["image"].shape for seed in range(20)}) == 1


def test_the_most_doubtful_cells_of_each_class_are_dropped_but_no_sure_ones(tmp_path):
    soft_labels = np.zeros((30, 10, 3), np.uint8)  # the last ten rows are the body
    soft_labels[:10, :, 0], soft_labels[10:20, :, 1] = 100 + np.arange(100).reshape(10, 10), 250
    log = LabelledLog(tmp_path, 1)
    log.write(0, **described(soft_labels, soft_labels, RECIPE.soft_labels))
    assert confidence_floors(log, RECIPE.self_training).tolist() == [129, 230, 0]


def test_a_network_that_disagrees_with_the_teacher_is_a_novice(teacher, tmp_path):
    log, other = labelled(tmp_path, teacher), responsive_model("efficientvit-b0", CLASSES)
    soft_labels = probes(log, RECIPE.fine_tuning, RARE)[1].sum((0, 1, 2))
    with torch.no_grad():
        other.classifier[1].conv.bias[soft_labels.argmin()] = 1000
    assert not RECIPE.knows_the_task(other, log)
    assert RECIPE.knows_the_task(other, labelled(tmp_path / "own", other))


@pytest.mark.parametrize("make", [fine_tuning, self_training], ids=["fine-tuning", "self-training"])
def test_training_moves_towards_the_labels(teacher, tmp_path, make):
    log = labelled(tmp_path / "labels", teacher)

    def loss_of(model):
        method = make(model, log).eval()
        return method(batch_of(method, range(100, 116)))["cross_entropy"].item()

    assert loss_of(train(make(teacher, log), Schedule(40), tmp_path / "run")) < loss_of(teacher)


def test_a_model_that_several_gpus_trained_keeps_its_batch_norms(teacher, tmp_path):
    log, synced = labelled(tmp_path, teacher), torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(teacher))
    assert fine_tuning(synced, log).whitened.norm_after == fine_tuning(teacher, log).whitened.norm_after
    assert synced.last_batch_norm is synced.classifier[0].norm


@pytest.mark.parametrize("is_novice", [False, True])
def test_only_a_novice_gets_self_training(tmp_path, is_novice):
    model = responsive_model("efficientvit-b0", CLASSES)
    with torch.no_grad():
        model.classifier[1].conv.bias[0] = 20  # so that it agrees with itself at any size
    student = copy.deepcopy(model)
    with torch.no_grad():
        student.classifier[1].conv.bias[1] = 100 * is_novice
    cv2.imwrite(str(tmp_path / "frame.png"), blotches(0, (384, 192)))
    distilled(model, FrameSet([tmp_path / "frame.png"]), (128, 64), 2, tmp_path, student)
    assert (tmp_path / "fine-tuning/checkpoint.pt").exists()
    assert (tmp_path / "self-training/checkpoint.pt").exists() == is_novice
