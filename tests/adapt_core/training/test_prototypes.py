"""Two processes with one sample each must see what one process with both samples sees."""

import torch
from torch import multiprocessing

from tests.support.methods import relative_error
from tests.support.shared_prototypes import in_process, methods, step


def test_two_processes_share_prototypes_statistics_and_gradients(tmp_path):
    multiprocessing.spawn(in_process, (tmp_path,), nprocs=2)
    for name, method in methods(tmp_path).items():
        expected = step(method, method, [0, 1])
        for rank in range(2):
            found = torch.load(tmp_path / f"{name}-{rank}.pt")
            assert relative_error(found["prototypes"], expected["prototypes"]) < 1e-3
            assert relative_error(found["gradients"], expected["gradients"]) < 5e-3
