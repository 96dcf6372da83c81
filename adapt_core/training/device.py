"""What this machine trains on."""

import os
from datetime import timedelta
from pathlib import Path

import psutil
import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

# The others wait while the first process reads the frames or runs the gate. NCCL's own limit is ten minutes.
LONGEST_WAIT = timedelta(hours=12)
_PRECISION_FLAGS = ("--mixed_precision", "--mixed-precision", "--config_file", "--config-file")


def process_group() -> PartialState:
    """This process among those that `accelerate launch` or `torchrun` started. CPU processes join only if told to."""
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
    return PartialState(cpu=on_cpu, timeout=LONGEST_WAIT)


def training_device() -> torch.device:
    return process_group().device


def has_fast_bfloat16() -> bool:
    if training_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision() -> str:
    """What the user asked of accelerate, or else bf16 where it is fast."""
    asked = os.environ.get("ACCELERATE_MIXED_PRECISION")
    if asked and not (asked == "no" and _is_launched_with_defaults()):
        return asked
    return "bf16" if has_fast_bfloat16() else "no"


def _is_launched_with_defaults() -> bool:
    """`accelerate launch` passes on "no" when it was told nothing, too. Only its own command shows the difference."""
    try:
        words = psutil.Process(os.getppid()).cmdline()
    except psutil.Error:
        return False
    if not any(Path(word).name.startswith("accelerate") for word in words[:3]):
        return False
    from accelerate.commands.config import default_config_file

    return not Path(default_config_file).is_file() and not any(word.startswith(_PRECISION_FLAGS) for word in words)
