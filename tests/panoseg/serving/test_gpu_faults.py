"""What a swapper and the self-test make of a lost GPU and of a slower precision, on a stand-in GPU."""

from contextlib import ExitStack

import pytest

from panoseg import segmenter
from panoseg.doctor.self_test import self_test
from panoseg.engines import device_loss
from panoseg.engines.base import EngineError
from panoseg.engines.tensorrt.backend import TensorRT
from panoseg.serving import health, loader
from panoseg.serving.service import Service
from panoseg.serving.settings import Settings
from panoseg.serving.swapper import Swapper
from panoseg.serving.trials import reference_view
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.tensorrt_on_cpu import CpuGpu, CpuLibrary, compile_for_cpu


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return compile_for_cpu(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def backend(kernels, monkeypatch):
    gpu = CpuGpu(kernels)
    backend = TensorRT(CpuLibrary(gpu), gpu)
    monkeypatch.setattr(segmenter, "open_backend", lambda *_: backend)
    monkeypatch.setattr(loader, "run_build", lambda command, *_: segmenter.Segmenter(command[3]).close())
    return backend


@pytest.fixture
def start(backend, monkeypatch):
    """Ends the node before, and starts one whose swapper the test steps by hand."""
    monkeypatch.setattr(Swapper, "start", Swapper.step)
    with ExitStack() as running:

        def start(**swap):
            running.close()
            monkeypatch.setattr(device_loss, "_causes", [])
            service = Service(Settings(task="panorama", swap=swap), "/image")
            running.callback(service.close)
            return service

        yield start


def lose_the_gpu(*_):
    raise device_loss.lose_device("an illegal address")


@pytest.mark.parametrize("when", ["before its swap", "on probation"])
def test_a_new_model_is_blamed_for_a_lost_gpu_only_the_third_time(home, tmp_path, backend, start, monkeypatch, when):
    store = Store(home)
    old = store.deploy(tiny_bundle(tmp_path / "old"))
    start(probation_frames=0).swapper.step()
    new = store.deploy(tiny_bundle(tmp_path / "new", seed=1))
    for _ in range(3):
        service = start()
        if when == "on probation":
            service.swapper.step()
            assert service.models.serving.manifest.id == new.manifest.id
        with monkeypatch.context() as fault:
            fault.setattr(backend.gpu, "wait", lose_the_gpu)
            for _ in range(3 if when == "on probation" else 0):
                with pytest.raises(device_loss.DeviceLost):
                    service.models.segment(reference_view(service.models.serving))
            service.swapper.step()
        assert device_loss.device_loss() and not service.swapper.setback
        assert all(entry.usable and not entry.reason for entry in store.state().entries("panorama"))
    service = start()
    service.swapper.step()
    service.swapper.step()
    assert service.models.serving.manifest.id == old.manifest.id
    assert service.swapper.setback == f"refused {new.manifest.id}: the GPU was lost 3 times while it was on trial"


@pytest.fixture
def fp16_loses_the_gpu(backend, monkeypatch):
    def build(bundle, precision, *rest, build=backend.library.build):
        built = build(bundle, precision, *rest)
        return lose_the_gpu() if precision == "fp16" else built

    monkeypatch.setattr(backend.library, "build", build)


def test_after_fp16_loses_the_gpu_the_next_node_serves_in_tf32(home, tmp_path, backend, start, fp16_loses_the_gpu):
    Store(home).deploy(tiny_bundle(tmp_path / "model"))
    assert start(probation_frames=0).models.serving is None and device_loss.device_loss()
    for _ in range(2):
        service = start(probation_frames=0, retry_after_s=1e-9)
        assert health.figures(service)["precision_reason"] == "not in fp16 for now: the GPU was lost during its build"
        service.swapper.step()  # tries fp16 again
    service = start(retry_after_s=1e-9)
    service.swapper.step()
    figures = health.figures(service)
    assert (figures["precision"], device_loss.device_loss()) == ("tf32", None)
    assert figures["precision_reason"] == "not in fp16: the GPU was lost during its build"
    assert [precision for precision, _ in backend.library.builds] == ["fp16", "tf32", "fp16", "fp16"]


def test_a_gpu_that_was_lost_before_a_build_costs_no_precision(tmp_path, backend, monkeypatch):
    bundle = tiny_bundle(tmp_path)
    with monkeypatch.context() as lost:
        lost.setattr(device_loss, "_causes", [])
        backend.library.errors = [device_loss.lose_device("another engine's illegal address")]
        with pytest.raises(device_loss.DeviceLost):
            segmenter.Segmenter(bundle)
    assert segmenter.Segmenter(bundle).precision == "fp16"


def test_a_node_says_why_it_lacks_fp16_and_gets_it_back_while_it_serves(home, tmp_path, backend, start):
    Store(home).deploy(tiny_bundle(tmp_path / "model"))
    backend.library.errors = [EngineError("the GPU was busy")]
    service = start(probation_frames=0, retry_after_s=1e-9)
    assert health.figures(service)["precision_reason"] == "not in fp16 for now: the GPU was busy"
    assert any("runs in tf32" in problem.text for problem in health.problems(service, str))

    service.swapper.held_by_topic = True
    service.swapper.step()
    assert service.models.serving.segmenter.precision == "tf32"
    service.swapper.held_by_topic = False
    service.swapper.step()
    figures = health.figures(service)
    assert [figures[name] for name in ("precision", "precision_reason", "on_probation")] == ["fp16", "", "False"]
    assert [problem.text for problem in health.problems(service, str)] == ["inactive"]


def test_the_self_test_warns_of_a_slower_precision(home, tmp_path, backend):
    Store(home).deploy(tiny_bundle(tmp_path / "model"))
    backend.library.broken = ["fp16"]
    results = self_test("panorama")
    _, warning = next(results), next(results)
    results.close()
    assert warning.grade == "warn" and "not in fp16: class" in warning.text and "export it again" in warning.fix
