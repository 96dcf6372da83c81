import numpy as np
import pytest
import torch

from adapt_core.foundation import cache
from adapt_core.foundation.features import FeatureSettings, FoundationUnavailable, PatchFeatures, sample
from adapt_core.foundation.probe import fit_probe
from panoseg.errors import PanosegError


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 255, (height, width, 3), np.uint8)


def test_a_large_frame_is_reduced_to_the_patches_allowed(tiny_foundation):
    features = PatchFeatures(FeatureSettings(most_patches=200, strip_patches=6), wraps=False)
    assert features(noise(800, 400)).shape == (1, 32, 10, 20)
    assert features(noise(140, 70)).shape == (1, 32, 5, 10)


def test_a_panorama_has_no_seam(tiny_foundation):
    features, rgb = PatchFeatures(FeatureSettings(strip_patches=4), wraps=True), noise(14 * 12, 14 * 4)
    torch.testing.assert_close(features(np.roll(rgb, 14 * 4, axis=1)), features(rgb).roll(4, 3))


def test_features_are_computed_once(tiny_foundation):
    features, rgb = PatchFeatures(FeatureSettings(), wraps=True), noise(112, 56)
    assert not features.is_cached(rgb)
    first = features(rgb)
    features.network = None
    assert features.is_cached(rgb) and not features.is_cached(noise(112, 56, seed=1))
    assert torch.equal(features(rgb), first)


def test_without_the_model_the_error_says_what_to_do():
    with pytest.raises(FoundationUnavailable, match="PANOSEG_FOUNDATION_MODEL"):
        PatchFeatures(FeatureSettings(), wraps=True)


def test_a_folder_with_no_model_is_an_error_and_not_taken_for_being_offline(tmp_path):
    with pytest.raises(PanosegError, match="holds no model") as raised:
        PatchFeatures(FeatureSettings(model=str(tmp_path)), wraps=True)
    assert not isinstance(raised.value, FoundationUnavailable)


def test_the_cache_keeps_to_its_limit_and_deletes_only_its_own_files(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    cache.cache_folder().mkdir()
    (mine := cache.cache_folder() / "mine.npy").write_bytes(bytes(9000))
    for seed in range(6):
        cache.cached("zeros", noise(4, 4, seed), lambda _: np.zeros(1000, np.uint8))
    assert mine.exists() and len(list(mine.parent.iterdir())) == 4
    assert cache.entry_for("zeros", noise(4, 4, 5)).exists()


def test_a_damaged_entry_is_computed_again():
    cache.cached("ones", noise(4, 4), lambda _: np.ones(100))
    entry = cache.entry_for("ones", noise(4, 4))
    entry.write_bytes(entry.read_bytes()[:200])
    assert cache.cached("ones", noise(4, 4), lambda _: np.ones(100)).sum() == 100


def test_points_are_shares_of_the_frame():
    features = torch.arange(8.0).view(1, 1, 2, 4)
    assert sample(features, torch.tensor([[0.125, 0.25], [0.875, 0.75], [0.5, 0.25]]))[:, 0].tolist() == [0, 7, 1.5]


def test_a_probe_separates_classes_and_never_answers_with_one_it_has_not_seen():
    labels = torch.tensor([0, 3] * 20)
    features = torch.randn(40, 8, generator=torch.Generator().manual_seed(0)) + 50 + 3 * labels[:, None]
    probe = fit_probe(features, labels, 5)
    assert torch.equal(probe.logits(features).argmax(1), labels)
    assert probe.knows.tolist() == [True, False, False, True, False]
    torch.testing.assert_close(probe.logits(features.T[None, :, None])[0, :, 0].T, probe.logits(features))
