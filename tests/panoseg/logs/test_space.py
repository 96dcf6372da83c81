import shutil
from types import SimpleNamespace

import pytest

from panoseg.logs.catalog import all_logs, newest_flights
from panoseg.logs.log import COPY, PULLED
from panoseg.logs.space import Limits, NoRoom, Space
from tests.support.logs import record, seeds_in


@pytest.fixture
def logs(home):
    return [record(home, range(3)) for _ in range(3)]


def claim(home, size, budget, floor=0):
    said = []
    space = Space(home, "panorama", Limits(budget, floor), said.append)
    space.measure()
    space.claim(size)
    return said


def remaining(logs):
    return [log.path.exists() for log in logs]


def total(logs):
    return sum(log.size_bytes for log in logs)


def test_pulled_logs_go_first_then_the_oldest_and_each_is_announced(home, logs):
    logs[1].mark(PULLED)
    (said,) = claim(home, 1, budget=total(logs))
    assert remaining(logs) == [True, False, True]
    assert f"{logs[1].path.name} (already pulled)" in said
    (said,) = claim(home, 1, budget=total(logs[::2]))
    assert remaining(logs) == [False, False, True]
    assert "never pulled" in said


def test_a_log_that_is_being_read_stays(home, logs):
    with logs[0].reading():
        claim(home, 1, budget=total(logs))
    assert remaining(logs) == [True, False, True]


def test_only_the_recorders_own_logs_are_deleted(home, logs):
    logs[0].mark(COPY)
    kept = [logs[0].path, logs[1].path.rename(home / "logs/first flight"), record(home, range(3), "powerline").path]
    kept.append(shutil.copytree(logs[2].path, home / "logs/plain bag", ignore=shutil.ignore_patterns("log.json")))
    claim(home, 1000, budget=1000)
    assert sorted((home / "logs").iterdir()) == sorted(kept)


def test_the_floor_deletes_logs_only_if_that_helps(home, logs, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**12, free=10**9 - 10**6))
    with pytest.raises(NoRoom, match="floor of 1 GB"):
        claim(home, 1, budget=10**9, floor=None)
    assert remaining(logs) == [True, True, True]
    claim(home, 1, budget=10**9, floor=10**9 - 10**6)
    assert remaining(logs) == [False, True, True]


def test_a_flight_longer_than_the_budget_keeps_its_end(home):
    record(home, range(120), limits=Limits(budget_bytes=600_000))
    assert 400_000 < total(all_logs(home)) <= 600_000
    seeds = seeds_in(*newest_flights(home)["panorama"])
    assert seeds == list(range(120 - len(seeds), 120))
