"""What this machine trains on."""

import torch
from accelerate import PartialState


def training_device() -> torch.device:
    return PartialState().device


def has_fast_bfloat16() -> bool:
    if training_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
