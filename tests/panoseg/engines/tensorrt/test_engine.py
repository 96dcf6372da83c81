"""The TensorRT back end's own logic and kernels, on a stand-in GPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from export.bundle import export_bundle
from panoseg.engines.base import EngineError
from panoseg.engines.tensorrt import build_lock
from panoseg.engines.tensorrt.backend import TensorRT
from panoseg.engines.tensorrt.cuda import KERNELS, compile_kernels
from panoseg.segmenter import ReferenceMismatch, Segmenter
from tests.support.bundles import tiny_bundle
from tests.support.logs import eventually
from tests.support.networks import scene, seeded_model
from tests.support.tensorrt_on_cpu import CpuGpu, CpuLibrary, CpuNetwork, compile_for_cpu


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return compile_for_cpu(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def backend(kernels):
    gpu = CpuGpu(kernels)
    return TensorRT(CpuLibrary(gpu), gpu)


@pytest.mark.parametrize("capability", [87, 110], ids=["Orin", "Thor"])
def test_the_kernels_compile_for_jetsons(capability):
    binary = compile_kernels(KERNELS.read_bytes(), capability)
    assert binary.startswith(b"\x7fELF") and b"shrink" in binary and b"label" in binary


@pytest.mark.parametrize(("seamless", "squeeze"), [(False, ()), (True, ()), (True, ((45, 4), (90, 1), (45, 2)))])
def test_the_kernels_agree_with_the_cpu_path(tmp_path, backend, seamless, squeeze):
    model = copy.deepcopy(seeded_model("efficientvit-b0"))
    model.squeeze = squeeze
    bundle = export_bundle(model, tmp_path, task="panorama", input_size=(128, 64), seamless=seamless)
    ours, cpu = Segmenter(bundle, backend), Segmenter(bundle, "onnxruntime")
    for size in [(128, 64), (480, 240), (480, 240), (333, 111), (100, 50)]:
        found, expected = ours(scene(size)), cpu(scene(size))
        assert (found.mask == expected.mask).mean() > 0.995
        assert np.abs(found.confidence.astype(int) - expected.confidence).mean() < 1.5


def stripes(low, high):
    return np.tile(np.uint8([low, high]).repeat(8)[:, None], (32, 2, 3))


def test_a_graph_is_recorded_once_per_size_and_results_stay_the_callers(tmp_path, backend):
    segmenter = Segmenter(tiny_bundle(tmp_path, "powerline"), backend)
    dark, bright = segmenter(stripes(40, 100)), segmenter(stripes(210, 255))
    segmenter(stripes(40, 100))
    assert backend.gpu.recordings == 1
    assert not dark.mask.any() and (bright.mask == 1).all()
    segmenter.close()
    assert not backend.gpu.memory


def test_runs_without_a_graph_when_recording_fails(tmp_path, backend):
    backend.gpu.can_record = False
    segmenter = Segmenter(tiny_bundle(tmp_path, "powerline"), backend)
    assert all((segmenter(stripes(210, 255)).mask == 1).all() for _ in range(3))


@pytest.mark.parametrize(("broken", "precision"), [(["fp16"], "tf32"), (["fp16", "tf32"], "fp32")])
def test_an_engine_with_wrong_masks_gives_way_to_the_next_precision_and_says_why(tmp_path, backend, broken, precision):
    backend.library.broken = broken
    bundle = tiny_bundle(tmp_path)
    for _ in range(2):
        segmenter = Segmenter(bundle, backend)
        assert segmenter.precision == precision
        assert all(f"not in {each}: class 'road' has IoU" in segmenter.precision_warning for each in broken)
    assert backend.library.builds == [("fp16", b""), *((each, b"measured") for each in [*broken[1:], precision])]


def test_an_error_costs_fp16_only_until_a_build_works(tmp_path, home, backend):
    backend.library.errors = [EngineError("the GPU was busy")]
    bundle = tiny_bundle(tmp_path)
    assert "not in fp16 for now: the GPU was busy" in Segmenter(bundle, backend).precision_warning
    assert Segmenter(bundle, backend, retry=False).precision == "tf32"
    again = Segmenter(bundle, backend)
    assert (again.precision, again.precision_warning) == ("fp16", "")
    assert [path.name for path in home.glob("engines/*/engine-*")] == ["engine-fp16"]


def test_an_error_that_stays_is_given_up_and_never_costs_the_cached_engine(tmp_path, backend):
    bundle = tiny_bundle(tmp_path)
    for error in [EngineError("no tactic"), MemoryError("full"), EngineError("no tactic"), EngineError("not met")]:
        backend.library.errors = [error]
        segmenter = Segmenter(bundle, backend)
        assert segmenter.precision == "tf32"
    assert segmenter.precision_warning.endswith("not in fp16: no tactic")
    assert [precision for precision, _ in backend.library.builds] == ["fp16", "tf32", "fp16", "fp16"]


def test_builds_take_turns_within_half_of_the_memory(tmp_path, backend, caplog):
    assert backend.memory_limit == 2 << 30
    caplog.set_level("INFO", build_lock.logger.name)
    with ThreadPoolExecutor(1) as pool:
        with build_lock.build_lock():
            caplog.clear()
            second = pool.submit(Segmenter, tiny_bundle(tmp_path), backend)
            eventually(lambda: build_lock.WAITING in caplog.text)
            assert not backend.library.builds
        assert second.result().precision == "fp16"


def test_a_band_holds_no_memory_for_a_sphere_until_one_arrives(tmp_path, backend):
    segmenter = Segmenter(tiny_bundle(tmp_path, input_size=(256, 40)), backend)
    for height in (40, 128):
        segmenter(scene((256, height)))
        held = {len(block) for block in backend.gpu.memory.values()}
        assert held & {256 * 40, 256 * 128} == {256 * height}  # the stand-in's layers need a byte a pixel


def test_a_wire_engine_is_checked_at_the_size_that_it_is_tuned_for(tmp_path, backend, monkeypatch):
    model = seeded_model("wirenet-lite", "powerline")
    bundle = export_bundle(model, tmp_path, task="powerline", input_size=(128, 64))
    enqueue = CpuNetwork.enqueue

    def fail_when_large(network, *addresses):
        network.scale = float(network.shape[2] <= 128 or len(backend.library.builds) > 1)
        enqueue(network, *addresses)

    monkeypatch.setattr(CpuNetwork, "enqueue", fail_when_large)
    segmenter = Segmenter(bundle, backend)
    assert segmenter.precision == "tf32" and "not in fp16: at 256x128, class" in segmenter.precision_warning


def test_an_engine_that_always_fails_is_refused_and_freed(tmp_path, backend):
    backend.library.broken = backend.precisions
    with pytest.raises(ReferenceMismatch, match="tensorrt in fp32"):
        Segmenter(tiny_bundle(tmp_path), backend)
    assert not backend.gpu.memory


def test_nan_logits_are_an_error(tmp_path, backend):
    bundle = tiny_bundle(tmp_path, "powerline", linear=([[0, 0, 0], [np.nan] * 3], [0, 0]))
    with pytest.raises(EngineError, match="NaN"):
        Segmenter(bundle, backend)


def test_another_gpu_builds_its_own_engine(tmp_path, backend):
    bundle = tiny_bundle(tmp_path)
    Segmenter(bundle, backend)
    backend.gpu.name = "another"
    Segmenter(bundle, TensorRT(backend.library, backend.gpu))
    assert len(backend.library.builds) == 2


def test_the_levels_of_a_pyramid_keep_their_memory_from_frame_to_frame(tmp_path, backend):
    bundle = tiny_bundle(tmp_path, "powerline", input_size=(1024, 576), tile_scale=2)
    segmenter, rgb = Segmenter(bundle, backend), scene((1400, 320))
    rgb[100:103] = 255
    segmenter(rgb)
    held = dict(backend.gpu.memory)
    assert np.array_equal(segmenter(rgb).mask, Segmenter(bundle, "onnxruntime")(rgb).mask)
    assert held.keys() == backend.gpu.memory.keys() and all(held[key] is backend.gpu.memory[key] for key in held)
    segmenter.close()
    assert not backend.gpu.memory
