import pytest

from panoseg.engines import cache
from panoseg.engines.base import EngineError
from panoseg.engines.openvino import OpenVINO
from panoseg.segmenter import ReferenceMismatch, Segmenter
from tests.support.bundles import resealed, tiny_bundle

CPU_BACKENDS = ["openvino", "onnxruntime"]


@pytest.fixture
def builds(monkeypatch):
    precisions, build = [], OpenVINO.build
    monkeypatch.setattr(OpenVINO, "build", lambda *args: precisions.append(args[2]) or build(*args))
    return precisions


def test_a_second_start_builds_nothing(tmp_path, builds):
    bundle = tiny_bundle(tmp_path)
    precision = Segmenter(bundle, "openvino").precision
    builds.clear()
    again = Segmenter(bundle, "openvino")
    ((rgb, mask),) = bundle.references()
    assert not builds and again.precision == precision and (again(rgb).mask == mask).mean() > 0.995


@pytest.mark.parametrize("name", ["engine-*", "passed"])
def test_a_damaged_cache_is_built_again(tmp_path, home, builds, name):
    bundle = tiny_bundle(tmp_path)
    Segmenter(bundle, "openvino")
    (path,) = home.glob(f"engines/*/{name}")
    path.write_bytes(path.read_bytes()[1:])
    builds.clear()
    Segmenter(bundle, "openvino")
    assert builds


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    segmenter = Segmenter(tiny_bundle(tmp_path / "bundle"), "openvino", cache=tmp_path / "file" / "cache")
    assert segmenter.backend == "openvino" and "could not be cached" in caplog.text


def test_the_cache_drops_only_its_own_least_used_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_ENTRIES", 2)
    (tmp_path / "engine-notes").mkdir()
    entries = [cache.CacheEntry(tmp_path, key) for key in range(3)]
    for age, entry in enumerate(entries):
        entry.write("plan", b"plan")
        cache.os.utime(entry.folder, (age, age))
        cache.CacheEntry(tmp_path, 0)  # the first stays in use
    assert [entry.read("plan") for entry in entries] == [b"plan", None, b"plan"]
    assert (tmp_path / "engine-notes").exists()


def test_bf16_is_dropped_where_it_changes_the_masks(tmp_path):
    backend = OpenVINO()
    assert backend.precisions[-1] == "fp32"
    needs_many_digits = ([[1, 0, 0], [1.001, 0, 0]], [0, -0.1285])
    assert Segmenter(tiny_bundle(tmp_path, "powerline", linear=needs_many_digits), backend).precision == "fp32"


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_wrong_references_are_refused_every_time(tmp_path, backend):
    Segmenter(tiny_bundle(tmp_path / "sound"), backend)  # the same graph passes with other references
    bundle = tiny_bundle(tmp_path / "wrong", wrong_references=True)
    for _ in range(2):
        with pytest.raises(ReferenceMismatch, match=f"{backend} in fp32: class 'road'"):
            Segmenter(bundle, backend)


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_unsound_graphs_give_one_line(tmp_path, backend):
    bundles = {
        "NaN": tiny_bundle(tmp_path / "nan", "powerline", linear=([[0, 0, 0], [0, 0, 0]], [0, float("nan")])),
        "logits of shape": tiny_bundle(tmp_path / "stride", stride=4),
        "failed": resealed(tiny_bundle(tmp_path / "junk"), b"not a graph"),
    }
    for message, bundle in bundles.items():
        with pytest.raises(EngineError, match=message) as raised:
            Segmenter(bundle, backend)
        assert isinstance(raised.value, ReferenceMismatch) == (message != "failed")
        assert "\n" not in str(raised.value)
