import pytest

from adapt_core.demo.__main__ import claim
from panoseg.errors import PanosegError


def test_only_an_earlier_demo_is_deleted(tmp_path):
    claim(tmp_path / "demo")
    (tmp_path / "demo/results.json").touch()
    claim(tmp_path / "demo")
    assert not (tmp_path / "demo/results.json").exists()
    with pytest.raises(PanosegError, match="not the demo's"):
        claim(tmp_path)
    assert (tmp_path / "demo").exists()
