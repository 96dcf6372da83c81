import numpy as np
import pytest
import torch

from adapt_core.models.loading import load_model
from adapt_core.supervised import main
from tests.support.methods import blotches, save_image


def scene(seed):
    rgb = blotches(seed, (128, 64))
    return rgb, rgb[..., 0] > rgb[..., 2]


@pytest.fixture
def folder(tmp_path):
    for seed in range(12):
        rgb, label = scene(seed)
        save_image(tmp_path / f"images/{seed}.png", rgb)
        save_image(tmp_path / f"labels/{seed}.png", label)
    (tmp_path / "classes.yaml").write_text("- water\n- brick\n")
    return tmp_path


def test_it_learns_the_users_classes(folder):
    out = folder / "new/model.safetensors"
    main([str(folder), "--model", "efficientvit-b0", "--steps", "40", "--crop", "64", "--out", str(out)])
    model, (rgb, label) = load_model(out), scene(99)
    said = model(torch.tensor(rgb).permute(2, 0, 1)[None]).logits[0].argmax(0).numpy()
    assert model.classes == ("water", "brick")
    assert np.mean(said == label[4::8, 4::8]) > 0.8


def test_an_earlier_model_is_not_overwritten(folder):
    (folder / "model.safetensors").write_text("hours of training")
    with pytest.raises(SystemExit, match="must be a new file"):
        main([str(folder), "--out", str(folder / "model.safetensors")])


def test_missing_classes_are_asked_for(folder):
    (folder / "classes.yaml").unlink()
    with pytest.raises(SystemExit, match="list the classes there"):
        main([str(folder), "--out", str(folder / "model.safetensors")])
