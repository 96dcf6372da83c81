"""Published weights on the Hugging Face Hub."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError

from panoseg.errors import PanosegError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
DESCRIPTIONS = ("config.json", "preprocessor_config.json", "README.md")
BUILT_IN = {
    "efficientvit-b0-cityscapes": ("han-cai/efficientvit-seg", "efficientvit_seg_b0_cityscapes.pt"),
    "efficientvit-b1-cityscapes": ("han-cai/efficientvit-seg", "efficientvit_seg_b1_cityscapes.pt"),
}


def download(name: str) -> Path:
    """The cached weights file of a built-in name or a repository, with the repository's descriptions beside it."""
    repository, *files = BUILT_IN.get(name, (name, *WEIGHT_FILES))
    try:
        for file in files:
            if weights := fetch(repository, file):
                for description in () if name in BUILT_IN else DESCRIPTIONS:
                    fetch(repository, description)
                return weights
        cause = "no such file there or in the cache"
    except (OSError, HFValidationError) as error:
        cause = type(error).__name__
    raise PanosegError(
        f"{name} is no file or folder, and {files[0]} could not be fetched from {constants.ENDPOINT}/{repository} "
        f"({cause}); check the name and the network, or give the path of a downloaded copy"
    )


def fetch(repository: str, file: str) -> Path | None:
    with suppress(EntryNotFoundError):
        return Path(hf_hub_download(repository, file))
    return None
