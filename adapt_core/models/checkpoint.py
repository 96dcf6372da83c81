"""Reading a weights file, and the configuration beside it, without running code from either."""

import json
import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from panoseg.errors import PanosegError

Weights = dict[str, Tensor]


def read_checkpoint(path: Path) -> tuple[Weights, dict[str, str]]:
    """The tensors of a safetensors or PyTorch file, and its metadata."""
    try:
        if path.suffix.lower() == ".safetensors":
            with safe_open(path, "pt") as file:
                return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise PanosegError(
            f"{path} holds pickled code or is no checkpoint, and is not loaded; save only its tensors, as safetensors"
        ) from error
    # torch.load reports a damaged file with whatever its parser happened to hit.
    except (SafetensorError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        raise PanosegError(f"{path} is cut short, unreadable or no checkpoint; copy or download it again") from error
    weights = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise PanosegError(f"{path} holds no state dict; save `model.state_dict()`")
    return weights, {}


def read_config(path: Path) -> dict[str, Any]:
    """A Hugging Face JSON file; empty if there is none."""
    if not path.is_file():
        return {}
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise PanosegError(f"{path} is not valid JSON ({error}); correct it or download it again") from error
    if not isinstance(config, dict):
        raise PanosegError(f"{path} is not a JSON object; correct it or download it again")
    return config
