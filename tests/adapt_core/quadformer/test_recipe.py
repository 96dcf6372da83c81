from types import SimpleNamespace

import pytest

from adapt_core.models.loading import build_model, save_model
from adapt_core.quadformer.method import QuadFormerSettings
from adapt_core.training.disk import GB
from adapt_core.training.loop import Schedule
from adapt_core.training.parts import TrainingInputs
from adapt_core.wires.teacher import AS_IN_FLIGHT
from panoseg.errors import PanosegError
from panoseg.images.class_ids import WIRE_CLASSES
from tests.support.methods import blotches
from tests.support.toy_problems import saved

SMALL = {"crop": 64, "batch_size": 2}
QUICK = QuadFormerSettings(**SMALL, source_pictures=2, class_mean_crops=2, adversarial_weight=0, warm_up=SMALL)


def adapted(folder, parent, settings=QUICK, frame_count=1, steps=2, **inputs):
    save_model(build_model(parent, WIRE_CLASSES), weights := folder / "parent.safetensors")
    bundle = SimpleNamespace(path=weights, manifest=SimpleNamespace(classes=WIRE_CLASSES))
    frames = saved(folder / "log", [blotches(seed, (96, 64)) for seed in range(frame_count)])
    inputs = TrainingInputs(bundle, bundle, frames, (96, 64), None, None, folder, **inputs)
    return settings.adapt(inputs, AS_IN_FLIGHT, Schedule(steps))


@pytest.mark.parametrize(("parent", "student"), [("segformer-b0", None), ("wirenet-lite", "segformer-b0")])
def test_a_segformer_stays_the_network_and_only_a_student_is_warmed_up(tmp_path, parent, student):
    assert adapted(tmp_path, parent, student_name=student).architecture == "segformer-b0"
    assert (tmp_path / "warm-up").exists() == bool(student)


def test_the_labels_stop_at_their_limit_in_bytes(tmp_path, capsys):
    limit = 2.5 * 6 * 96 * 64  # a labelled pixel takes 6 bytes
    labelling = {"most_gigabytes": limit / GB, "fewest_frames": 1, "steps_per_frame": 1}
    adapted(tmp_path, "wirenet-lite", QUICK.changed({"labelling": labelling}), frame_count=4, steps=4)
    assert "Using 2 of 4 frames" in " ".join("".join(capsys.readouterr()).split())
    assert sum(file.stat().st_size for file in (tmp_path / "labels").glob("*/*.npy")) <= limit


def test_it_says_what_it_cannot_use(tmp_path, capsys):
    model = adapted(tmp_path, "efficientvit-b0", labelled=["a frame"])
    said = " ".join("".join(capsys.readouterr()).split())
    assert "starts from the weights of powerline-starter" in said and "does not learn from --labels" in said
    assert model.architecture == "wireformer" and "TTPLA" in model.licence


def test_an_unfit_student_is_refused_before_its_warm_up(tmp_path):
    with pytest.raises(PanosegError, match="not efficientvit-b0; change --student"):
        adapted(tmp_path, "wirenet-lite", student_name="efficientvit-b0")
    assert not (tmp_path / "warm-up").exists()
