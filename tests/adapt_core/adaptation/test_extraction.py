import pytest

from adapt_core.adaptation.extraction import extract_frames, extracted
from adapt_core.adaptation.job import plan_jobs
from adapt_core.run import parse_options
from panoseg.errors import PanosegError
from tests.support import toy_problems
from tests.support.disks import disk_with
from tests.support.logs import record


def job_of(path):
    (job,) = plan_jobs(parse_options(["--logged-bag", str(path), "--task", "panorama"]))
    return job


def test_a_log_that_does_not_fit_is_refused_before_it_is_read(home, tmp_path, monkeypatch):
    log = record(home, range(3))
    job = job_of(log.path)
    disk_with(monkeypatch, tmp_path / "run", log.size_bytes - 2000)
    with pytest.raises(PanosegError, match=r"too full for a copy of the frames \(at least 2\.0 kB short\)"):
        extract_frames(job, tmp_path / "run/frames")


def test_a_disk_that_fills_while_frames_are_read_gets_its_space_back(home, tmp_path, monkeypatch):
    toy_problems.saved(tmp_path / "drive", [toy_problems.street(seed)[0] for seed in range(6)])
    job = job_of(tmp_path / "drive")
    extract_frames(job, tmp_path / "whole")
    needed = sum(path.stat().st_size for path in extracted(tmp_path / "whole").frames.paths)
    disk_with(monkeypatch, tmp_path / "run", needed - 1)
    with pytest.raises(PanosegError, match="too full for a copy of more than 5 frames"):
        extract_frames(job, tmp_path / "run/frames")
    assert not list((tmp_path / "run").iterdir())
