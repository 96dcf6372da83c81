"""One step of each paper's method, in a module that spawned processes can import."""

import os

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from adapt_core.quadformer.method import QuadFormerSettings
from adapt_core.sfuda.adaptation import Adaptation
from tests.support.methods import Lines, batch_of, blotches, responsive_model
from tests.support.quadformer import method_on
from tests.support.sfuda import stages


def methods(folder):
    """In eval mode, since only GPUs can share BatchNorm's batch statistics."""
    frames = [blotches(seed, (128, 64)) for seed in range(2)]
    source = responsive_model("efficientvit-b0", ("a", "b", "c"))
    _, sfuda = stages(source, frames, (128, 64), 70, folder / "knowledge", most_zoom=1, patch_share=0.5)
    settings = QuadFormerSettings(source_pictures=2, class_mean_crops=4, pairs={"shape_rules": False})
    quadformer = method_on(responsive_model("segformer-b0"), Lines(), frames, folder, settings)
    quadformer.share_done = 0.2
    return {"sfuda": sfuda.eval(), "quadformer": quadformer.eval()}


def step(method, objective, seeds):
    sum(objective(batch_of(method, seeds)).values()).backward()
    return {
        "prototypes": method.panoramic_sums if isinstance(method, Adaptation) else method.prototypes,
        "gradients": torch.cat([weight.grad.flatten() for weight in method.parameters() if weight.grad is not None]),
    }


def in_process(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    built = methods(folder / f"labels-{rank}")
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    for name, method in built.items():
        objective = DistributedDataParallel(method, find_unused_parameters=True)
        torch.save(step(method, objective, [rank]), folder / f"{name}-{rank}.pt")
    distributed.destroy_process_group()
