import numpy as np
import pytest
import torch
import transformers

from adapt_core.foundation.segmenter import PretrainedSegmenter
from adapt_core.panoramas import probe_teacher
from adapt_core.panoramas.colours import ColourSettings, white_point_gains
from adapt_core.panoramas.outside_teacher import HuggingFaceTeacher, combined
from adapt_core.panoramas.probe_teacher import ProbeTeacher
from adapt_core.panoramas.teacher import MultiViewTeacher
from adapt_core.recipes.reading import recipe_of
from adapt_core.training.loop import Schedule
from panoseg.errors import PanosegError
from tests.support import toy_problems
from tests.support.distillation import inputs_of
from tests.support.methods import blotches, responsive_model

CLASSES = ROAD, WALL, SKY, PERSON, TRAM = range(5)
NAMES = ("road", "wall", "sky", "person", "tram")
COLOURS = {ROAD: (40, 160, 40), WALL: (200, 40, 40), SKY: (90, 140, 240)}
DUSK = (85, 130, 210)


def street(seed, sky):
    rgb = np.zeros((168, 336, 3), np.uint8)
    rgb[:56], rgb[56:112], rgb[112:] = sky, COLOURS[WALL], COLOURS[ROAD]
    blocks = np.random.default_rng(seed).integers(0, 15, (6, 12, 1), np.uint8)
    return rgb + blocks.repeat(28, 0).repeat(28, 1)


def mistaken_source(rgb):
    """It takes a dusk sky for a wall, and is sure of that."""
    labels = torch.tensor([SKY if rgb[0, 0, 2] > 232 else WALL, WALL, ROAD]).repeat_interleave(28)
    labels = labels[:, None].repeat(1, 168)
    labels[70:74, 20:22] = PERSON
    return 0.0125 + 0.9375 * torch.nn.functional.one_hot(labels, len(NAMES)).permute(2, 0, 1)[None].float()


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(MultiViewTeacher, "build", lambda *_: mistaken_source)
    frames = [street(seed, DUSK if seed % 3 == 0 else COLOURS[SKY]) for seed in range(9)]
    return inputs_of(toy_problems.saved(tmp_path / "log", frames), (336, 168), tmp_path)


@pytest.fixture(scope="module")
def model():
    return responsive_model("efficientvit-b0", NAMES)


def test_the_probe_overrules_a_mistake_that_the_rest_of_the_log_contradicts(inputs, model, monkeypatch):
    def colours(rgb):
        return torch.tensor(rgb[7::14, 7::14]).float().permute(2, 0, 1)[None]

    monkeypatch.setattr(probe_teacher, "PatchFeatures", lambda *_, **__: colours)
    dusk = street(100, DUSK)
    probability = ProbeTeacher(fewest_frames=9, l2=0.001).build(model, inputs)(dusk)
    assert probability[0].argmax(0)[[8, 42, 78], 80].tolist() == [SKY, WALL, ROAD]
    torch.testing.assert_close(probability.sum(1), torch.ones(1, 84, 168))


def test_people_and_classes_that_the_probe_never_saw_keep_the_sources_answer(tiny_foundation, inputs, model):
    rgb = street(100, COLOURS[SKY])
    probability = ProbeTeacher().build(model, inputs)(rgb)
    assert torch.equal(probability[:, [PERSON, TRAM]], mistaken_source(rgb)[:, [PERSON, TRAM]])
    assert probability[0, :, 72, 21].argmax() == PERSON


def test_a_short_schedule_fits_on_few_frames_and_the_gate_fits_on_none(tiny_foundation, inputs, model, monkeypatch):
    seen = []
    monkeypatch.setattr(MultiViewTeacher, "build", lambda *_: lambda rgb: seen.append(1) or mistaken_source(rgb))
    object.__setattr__(inputs, "schedule", Schedule(steps=2))
    ProbeTeacher().build(model, inputs)
    ProbeTeacher().build(model, inputs)
    assert len(seen) == 4


def test_offline_a_run_says_that_it_uses_the_weaker_teacher(inputs, model, capsys):
    assert ProbeTeacher().build(model, inputs).teacher is mistaken_source
    assert "weaker teacher" in capsys.readouterr().out


def test_a_dull_frame_is_brightened_whatever_its_black_border_and_keeps_a_strong_colour():
    rgb = np.zeros((320, 320, 3), np.uint8)
    assert white_point_gains(rgb, ColourSettings()).tolist() == [1, 1, 1]
    rgb[:16] = 125, 100, 10
    assert white_point_gains(rgb, ColourSettings()).tolist() == [2, 2.5, 2.6]


def tiny_segformer(labels):
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4, "decoder_hidden_size": 8}
    return transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(id2label=labels, **sizes))


def tiny_dpt(labels):
    sizes = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 1, "intermediate_size": 8}
    neck = {"backbone_out_indices": [0, 1, 2, 3], "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
    return transformers.DPTForSemanticSegmentation(
        transformers.DPTConfig(id2label=labels, image_size=64, **sizes, **neck)
    )


@pytest.mark.parametrize("make", [tiny_segformer, tiny_dpt])
def test_hugging_face_models_label_a_panorama_of_any_size(make, tmp_path):
    make({0: "a", 1: "b"}).save_pretrained(tmp_path)
    probability = PretrainedSegmenter(str(tmp_path))(blotches(0, (200, 100)))
    torch.testing.assert_close(probability.sum(1), torch.ones(1, 25, 50))


def test_a_hugging_face_teacher_decides_among_the_classes_that_it_shares(inputs, model, tmp_path):
    network = tiny_segformer({0: "Road, route", 1: "heaven", 2: "sofa"})
    with torch.no_grad():
        network.decode_head.classifier.bias[1] = 50
    network.save_pretrained(tmp_path / "outside")
    teacher = {"name": "hugging-face", "model": str(tmp_path / "outside"), "classes": {"sky": ["heaven"]}, "width": 256}
    probability = recipe_of({"teacher": teacher}, "panorama").teacher.build(model, inputs)(street(0, COLOURS[SKY]))
    assert probability[0].argmax(0)[[8, 42, 78], 80].tolist() == [SKY, WALL, SKY]
    assert probability[0, :, 72, 21].argmax() == PERSON


def test_a_class_that_the_student_lacks_leaves_the_sources_answer():
    rgb, shared = street(0, DUSK), torch.tensor([True, True, True, False, False])
    torch.testing.assert_close(
        combined(mistaken_source, lambda _: torch.zeros(1, 5, 4, 8), shared, rgb), mistaken_source(rgb)
    )


@pytest.mark.parametrize(
    ("classes", "message"),
    [({}, "shares no class"), ({"sea": ["a"]}, "the model's classes are"), ({"sky": ["z"]}, "names 'z'")],
)
def test_classes_that_do_not_match_are_explained(classes, message):
    with pytest.raises(PanosegError, match=message):
        HuggingFaceTeacher(model="m", classes=classes).members(NAMES, ["a", "b"])


def test_a_mask_classification_model_labels_a_panorama(tmp_path):
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=[f"stage{n}" for n in (1, 2, 3, 4)]
    )
    sizes = dict.fromkeys(("feature_size", "mask_feature_size", "hidden_dim", "dim_feedforward"), 32)
    config = transformers.Mask2FormerConfig(
        backbone_config=backbone, id2label={0: "a", 1: "b"}, encoder_layers=1, decoder_layers=2, num_queries=4, **sizes
    )
    transformers.Mask2FormerForUniversalSegmentation(config).save_pretrained(tmp_path)
    probability = PretrainedSegmenter(str(tmp_path))(blotches(0, (200, 100)))
    torch.testing.assert_close(probability.sum(1), torch.ones(1, 25, 50))
