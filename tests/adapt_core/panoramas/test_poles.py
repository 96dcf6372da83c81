import copy

import numpy as np
import pytest
import torch

from adapt_core.models.base import Output, SegmentationModel
from adapt_core.models.loading import load_model
from adapt_core.panoramas.poles import PoleSettings
from adapt_core.panoramas.settings import SoftLabelSettings
from adapt_core.panoramas.soft_labels import label_frame
from adapt_core.panoramas.teacher import Views
from adapt_core.training.loop import Schedule
from export.bundle import export_bundle
from export.command import ExportOptions, export_model
from panoseg.images.arrays import size_of
from panoseg.images.squeeze import squeezed
from tests.support.networks import scene, seeded_model

POLES = PoleSettings(least_width=256)
SPHERE = POLES.squeeze((90, -90), (256, 128))


def test_the_squeeze_follows_the_cameras_latitudes():
    assert SPHERE == ((33.75, 4), (22.5, 4 / 3), (67.5, 1), (22.5, 2), (33.75, 4))
    assert POLES.squeeze((90, 0), (256, 64)) == ((33.75, 4), (22.5, 4 / 3), (33.75, 1))
    assert POLES.squeeze((35, -35), (2048, 400)) == PoleSettings(zones=()).squeeze((90, -90), (2048, 1024)) == ()


def test_by_default_a_small_input_keeps_every_row():
    assert [PoleSettings().squeeze((90, -90), size) for size in ((2048, 1024), (1024, 512))] == [SPHERE, ()]


def test_a_short_run_cannot_afford_it():
    schedules = Schedule(350, 25), Schedule(minutes=10), Schedule(40), Schedule(4000, 1)
    assert list(map(POLES.affords, schedules)) == [True, True, False, False]


@pytest.mark.parametrize("width", [256, 960])
def test_training_sees_frames_and_labels_as_the_robot_will(width):
    rgb = np.zeros((width // 2, width, 3), np.uint8)
    rgb[: width * 5 // 32] = 255  # down to 33.75°

    def teacher(rgb):
        bright = torch.tensor(rgb[None, None, :, :, 0]) / 255
        return torch.cat([1 - bright, bright, *[0 * bright] * 4], 1)

    body = np.arange(128)[:, None].repeat(256, 1) >= 104
    stored = label_frame(teacher, SoftLabelSettings(), (256, 128), body, rgb, SPHERE)
    image, labels = stored["image"], stored["soft_labels"]
    zoom = image.shape[1] // 256
    assert size_of(image) == tuple(zoom * side for side in squeezed((256, 128), SPHERE).size)
    assert (image[:, 0, 0] > 127).tolist() == [True] * 18 * zoom + [False] * 62 * zoom
    assert (labels[:4, :, 1] == 255).all() and (labels[5:18, :, 0] == 255).all() and not labels[19:].any()
    assert stored["row_weights"][[0, 3, 10, 19]] / stored["row_weights"][10] == pytest.approx([4, 4 / 3, 1, 4])
    assert stored["area"][:2] == pytest.approx([64 / 128, 40 / 128], abs=0.01)


class Brightness(SegmentationModel):
    def forward(self, images):
        self.rows_seen = images.shape[2]
        bright = torch.nn.functional.avg_pool2d(images.float(), 4)[:, :1]
        return Output(torch.cat([255 - bright, bright], 1), images, images)


def test_a_squeezed_model_that_teaches_sees_squeezed_views_and_answers_in_the_frames_rows():
    model, rgb = Brightness("brightness", ("dark", "bright")), np.zeros((256, 512, 3), np.uint8)
    model.squeeze, rgb[:48] = SPHERE, 255
    probabilities = Views(model)(rgb, (768, 256), np.ones(3))
    assert model.rows_seen == 160 and probabilities[0, :, :, 0].argmax(0).tolist() == [1] * 12 + [0] * 52


def test_the_weights_keep_their_squeeze_through_every_export(tmp_path):
    model = copy.deepcopy(seeded_model("efficientvit-b0"))
    model.squeeze = SPHERE
    first = export_bundle(model, tmp_path / "first", task="panorama", input_size=(256, 128), frames=[scene((512, 256))])
    again = export_model(ExportOptions(str(first.path), input_size=(512, 256), out=tmp_path / "again"))
    assert load_model(again.weights_path).squeeze == again.manifest.squeeze == SPHERE
    assert {size_of(rgb) for rgb, _ in first.references()} == {(256, 80)}
    assert {size_of(rgb) for rgb, _ in again.references()} == {(512, 160)}
