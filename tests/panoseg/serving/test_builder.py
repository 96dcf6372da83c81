import sys

import pytest

from panoseg.errors import PanosegError
from panoseg.serving.builder import build_command, run_build
from panoseg.serving.faults import Interrupted, ProvedWrong
from tests.support.bundles import tiny_bundle

HANG = "import time; time.sleep(600)"


def build(bundle, cache):
    run_build(build_command(bundle.path, "onnxruntime", cache, 1), 120, lambda: False)


def test_the_child_fills_the_cache(tmp_path):
    build(tiny_bundle(tmp_path / "bundle"), tmp_path / "cache")
    assert any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_a_reference_mismatch_proves_the_bundle_wrong(tmp_path):
    with pytest.raises(ProvedWrong, match="fails its reference frames"):
        build(tiny_bundle(tmp_path / "bundle", wrong_references=True), tmp_path / "cache")


@pytest.mark.parametrize(
    ("code", "timeout_s", "cause"),
    [
        ("import os; os.kill(os.getpid(), 11)", 60, "crashed"),
        ("import os; os.kill(os.getpid(), 9)", 60, "lack of memory"),
        ("raise MemoryError", 60, "MemoryError"),
        (HANG, 0.2, "took over 0.2 s"),
    ],
)
def test_other_failures_leave_room_for_another_try(code, timeout_s, cause):
    with pytest.raises(PanosegError, match=cause) as raised:
        run_build([sys.executable, "-S", "-c", code], timeout_s, lambda: False)
    assert not isinstance(raised.value, ProvedWrong)


def test_an_interruption_stops_the_child():
    with pytest.raises(Interrupted):
        run_build([sys.executable, "-S", "-c", HANG], 600, lambda: True)
