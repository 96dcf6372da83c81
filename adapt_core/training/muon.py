"""Muon (Jordan et al., 2024): momentum, with each kernel's update made orthogonal."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from adapt_core.training.device import has_fast_bfloat16

MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
ADAMW_RMS = 0.2  # updates of this size let both kinds of group share one learning rate


class Muon(torch.optim.AdamW):
    """AdamW, except in the groups marked `orthogonal`. Torch's own Muon takes no convolution kernels."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"] if group.get("orthogonal") else ():
                if kernel.grad is None:
                    continue
                velocity = self.state[kernel].setdefault("exp_avg", torch.zeros_like(kernel))
                self.state[kernel].setdefault("step", torch.zeros(()))  # AdamW looks for it in a checkpoint
                direction = kernel.grad.lerp(velocity.lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                update = orthogonalised(direction).view_as(kernel) * (ADAMW_RMS * max(direction.shape) ** 0.5)
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
                kernel.grad = None  # so that AdamW passes it by
        super().step(closure)


def suits_muon(name: str, parameter: Tensor) -> bool:
    """Whether a network's parameter is a dense hidden kernel."""
    return parameter.ndim > 1 and parameter.shape[1] > 1 and not name.startswith("stem") and "classifier" not in name


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_fast_bfloat16() else torch.float32)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()
