import os
import socket
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adapt_core.training import loop
from adapt_core.training.loop import Schedule, train
from panoseg.errors import PanosegError
from tests.support.regression import SLOPE, Regression


def test_it_learns_and_leaves_curves(tmp_path):
    model = train(Regression(), Schedule(steps=150), tmp_path)
    assert model.weight[0].tolist() == pytest.approx(SLOPE, abs=0.02)
    curve = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/error")
    assert curve[-1].step == 150 and curve[-1].value < curve[0].value / 100


def test_the_seed_alone_decides_the_result(tmp_path):
    first, again, other = (
        train(Regression(), Schedule(steps=10, seed=seed), tmp_path / name).weight
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    whole = train(Regression(), Schedule(steps=20), tmp_path / "whole")
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(Regression(fail_at=12), Schedule(steps=20), tmp_path / "cut")
    rest = Regression()
    assert torch.equal(train(rest, Schedule(steps=20), tmp_path / "cut").weight, whole.weight)
    assert rest.steps == 8


def test_a_timed_run_ends(tmp_path):
    method = Regression()
    train(method, Schedule(minutes=0.005), tmp_path)
    assert method.steps > 0 and method.share_done < 1


def test_divergence_is_an_error_and_is_not_saved(tmp_path):
    method = Regression()
    method.model.weight.data.fill_(float("nan"))
    with pytest.raises(PanosegError, match="diverged"):
        train(method, Schedule(steps=5), tmp_path)
    assert not (tmp_path / "checkpoint.pt").exists()


def test_two_processes_equal_one_with_twice_the_batch(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.support.regression", tmp_path / "two"]
    processes = [subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    assert [process.wait(240) for process in processes] == [0, 0]
    assert float((tmp_path / "two" / "patience").read_text()) > 3600  # the first may be reading frames, or judging
    one = train(Regression(batch_size=8), Schedule(steps=30), tmp_path / "one")
    two = torch.load(tmp_path / "two" / "checkpoint.pt")["method"]["model.weight"]
    torch.testing.assert_close(two, one.weight.detach(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("steps", "batch_size"), [(400, 1), (100, 16)])
def test_a_longer_or_larger_run_than_suits_a_method_goes_no_further(tmp_path, steps, batch_size):
    def distance(steps, batch_size, full_rate_steps):
        method = Regression(batch_size)
        method.full_rate_steps = full_rate_steps
        method.model.weight.data.zero_()
        method.parameter_groups = lambda: [{"params": [method.model.weight], "lr": 0.002, "weight_decay": 0.0}]
        return train(method, Schedule(steps), tmp_path / f"{steps} {batch_size} {full_rate_steps}").weight.norm().item()

    suited = distance(100, 1, 100)
    assert suited == distance(100, 1, 1000)
    assert 0.4 * suited < distance(steps, batch_size, 100) < 1.1 * suited < distance(steps, batch_size, 1000) / 1.3
