"""The one training loop: any method, on a CPU or on several GPUs, resumable."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

from adapt_core.models.base import SegmentationModel
from adapt_core.training.checkpoint import Position, restore, save
from adapt_core.training.device import mixed_precision, process_group, training_device
from adapt_core.training.method import Method, Sampler, TrainingSample
from adapt_core.training.muon import Muon
from adapt_core.training.progress import ProgressBar
from adapt_core.training.time_left import run_clock
from panoseg.errors import PanosegError

CHECKPOINT_SECONDS = 30
REPORT_STEPS = 20
MAX_WORKERS = 16


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever limit comes first. Only `steps` alone is reproducible."""

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0

    def share_done(self, position: Position) -> float:
        by_steps = position.step / self.steps if self.steps else 0.0
        by_time = position.seconds / (60 * self.minutes) if self.minutes else 0.0
        return max(by_steps, by_time) if self.steps or self.minutes else 1.0

    def part(self, share: float, seed_offset: int = 0) -> "Schedule":
        steps = self.steps and max(1, round(self.steps * share))
        return Schedule(steps, self.minutes and self.minutes * share, self.seed + 1000 * seed_offset)


class SeededSamples(Dataset):
    """Sample n depends on the seed and n alone: not on workers, processes or a resume."""

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self.sampler, self.seed = sampler, seed

    def __getitem__(self, index: int) -> TrainingSample:
        return self.sampler(np.random.default_rng([self.seed, index]))


def train(method: Method, schedule: Schedule, workdir: Path, title: str = "training") -> SegmentationModel:
    """Train, continuing from the checkpoint in `workdir` if there is one. Curves go there too."""
    accelerator = Accelerator(
        cpu=training_device().type == "cpu",
        mixed_precision=mixed_precision(),
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )
    on_gpu = accelerator.device.type == "cuda"
    # OpenCV's thread pool deadlocks in forked workers, and competes with torch's on a CPU.
    cv2.setNumThreads(0)
    torch.backends.cudnn.benchmark = True
    if on_gpu and accelerator.num_processes > 1:
        nn.SyncBatchNorm.convert_sync_batchnorm(method)
    method.to(accelerator.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    groups = [group | {"peak_lr": group["lr"]} for group in method.parameter_groups()]
    optimiser = Muon(groups, fused=on_gpu)
    checkpoint = workdir / "checkpoint.pt"
    position = restore(checkpoint, method, optimiser)
    objective, optimiser = accelerator.prepare(method, optimiser)
    curves = SummaryWriter(workdir) if accelerator.is_main_process else None
    recent: defaultdict[str, list[Tensor]] = defaultdict(list)
    started, saved_at = time.monotonic() - position.seconds, position.seconds
    clock = run_clock(schedule.steps, schedule.minutes)

    with ProgressBar(title) as bar:
        for batch in batches(method, schedule.seed, position.step):
            done = schedule.share_done(position)
            if done >= 1:
                break
            torch.manual_seed(schedule.seed * 1_000_003 + position.step)
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(method, done, position.step)
            method.share_done = done
            losses = objective({name: data.to(accelerator.device, non_blocking=True) for name, data in batch.items()})
            accelerator.backward(sum(losses.values()))
            accelerator.unscale_gradients()
            for group in optimiser.param_groups:
                nn.utils.clip_grad_norm_(group["params"], method.gradient_norm_limit)
            optimiser.step()
            optimiser.zero_grad()
            method.after_step()

            position = Position(position.step + 1, agreed(time.monotonic() - started, accelerator))
            if position.step == 1:
                clock.warmed_up(position.seconds)
            for name, loss in losses.items():
                recent[name].append(loss.detach())
            checkpoint_due = position.seconds - saved_at > CHECKPOINT_SECONDS
            if position.step % REPORT_STEPS == 2 or checkpoint_due or schedule.share_done(position) >= 1:
                total = report(recent, position.step, curves)
                note = f"step {position.step}, loss {total:.3f}; {clock.while_training(*position)}"
                bar.update(schedule.share_done(position), note)
            if checkpoint_due and accelerator.is_main_process:
                save(checkpoint, method, optimiser, position)
            saved_at = position.seconds if checkpoint_due else saved_at

    clock.stage_ended(*position)
    if curves:
        curves.close()
        save(checkpoint, method, optimiser, position)
    accelerator.unwrap_model(objective, keep_fp32_wrapper=False)
    return method.result().cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def rate_factor(method: Method, done: float, step: int) -> float:
    warmup = min(1.0, 0.05 + done / method.warmup_share, (step + 1) / method.least_warmup_steps)
    # Adam's steps get straighter, and so carry further, with the root of the batch.
    length = (step / done if done else 0) * (method.batch_size * process_group().num_processes) ** 0.5
    return warmup * (1 - done) ** method.decay_power / max(1, length / method.full_rate_steps)


def batches(method: Method, seed: int, first_step: int = 0) -> DataLoader:
    processes = process_group()

    def indices() -> Iterator[list[int]]:
        for step in itertools.count(first_step):
            start = (step * processes.num_processes + processes.process_index) * method.batch_size
            yield list(range(start, start + method.batch_size))

    # On a CPU the cores are better spent on the network itself.
    on_gpu = processes.device.type == "cuda"
    spare_cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    return DataLoader(
        SeededSamples(method.sampler, seed),
        batch_sampler=indices(),
        num_workers=max(0, min(MAX_WORKERS, spare_cores)) if on_gpu else 0,
        pin_memory=on_gpu,
    )


def agreed(seconds: float, accelerator: Accelerator) -> float:
    """One clock for all processes, so that they stop at the same step."""
    if accelerator.num_processes == 1:
        return seconds
    return float(accelerator.reduce(torch.tensor(seconds, device=accelerator.device), "mean"))


def report(recent: dict[str, list[Tensor]], step: int, curves: SummaryWriter | None) -> float:
    means = {name: float(torch.stack(values).float().mean()) for name, values in recent.items()}
    recent.clear()
    for name, mean in means.items():
        if not np.isfinite(mean):
            raise PanosegError(f"training diverged: the loss '{name}' is {mean} at step {step}; check the source model")
        if curves:
            curves.add_scalar(f"loss/{name}", mean, step)
    return sum(means.values())
