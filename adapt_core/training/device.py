"""What this machine trains on."""

import torch
from accelerate import PartialState


def process_group() -> PartialState:
    """This process among those that `accelerate launch` or `torchrun` started. CPU processes join only if told to."""
    return PartialState(cpu=not torch.cuda.is_available())


def training_device() -> torch.device:
    return process_group().device


def has_fast_bfloat16() -> bool:
    if training_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
