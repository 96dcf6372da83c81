"""Building, loading and saving every architecture."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors.torch import save_file

from adapt_core.models import hub, published
from adapt_core.models.base import IMAGENET_DEVIATION, IMAGENET_MEAN, SegmentationModel
from adapt_core.models.checkpoint import Weights, read_checkpoint, read_config
from adapt_core.models.efficientvit import EfficientViTSeg
from adapt_core.models.mit import HEADS
from adapt_core.models.mobilenet import MobileNetSeg
from adapt_core.models.segformer import VARIANTS, SegFormer
from adapt_core.models.wireformer import ResNetWireFormer, WireFormer
from adapt_core.models.wirenet import WireNet
from adapt_core.models.wirenet_lite import WireNetLite
from panoseg.bundle import Bundle
from panoseg.bundle.manifest import Strips
from panoseg.errors import PanosegError
from panoseg.images.class_ids import CITYSCAPES_CLASSES

ARCHITECTURES: dict[str, Callable[[str, Sequence[str]], SegmentationModel]] = {
    "efficientvit-b0": EfficientViTSeg,
    "efficientvit-b1": EfficientViTSeg,
    **dict.fromkeys(VARIANTS, SegFormer),
    "mobilenetv4-s": MobileNetSeg,
    "wirenet": WireNet,
    "wirenet-lite": WireNetLite,
    "wireformer": WireFormer,
    "wireformer-resnet": ResNetWireFormer,
}
EFFICIENTVIT_STEM = "backbone.input_stem.op_list.0.conv.weight"
EFFICIENTVIT_BY_STEM_WIDTH = {8: "efficientvit-b0", 16: "efficientvit-b1"}
EFFICIENTVIT_LICENCE = "Apache-2.0 (MIT HAN Lab); trained on Cityscapes, which is for non-commercial use"
MOBILENET_STEM = "conv_stem.weight"
METADATA_KEY = "panoseg"


class Metadata(BaseModel):
    """Stored under one key, since safetensors writes several in a random order and equal models need equal files."""

    format_version: Literal[1, 2] = 2
    architecture: str
    classes: tuple[str, ...]
    licence: str
    squeeze: Strips = ()


def build_model(architecture: str, classes: Sequence[str]) -> SegmentationModel:
    """A network with random weights."""
    if architecture not in ARCHITECTURES:
        raise PanosegError(f"unknown architecture {architecture!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[architecture](architecture, classes)


def save_model(model: SegmentationModel, path: Path, half: bool = False) -> None:
    """`half` stores kernels and matrices in fp16; statistics and biases, whose range is wider, stay in fp32."""
    weights = {
        name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    metadata = Metadata(
        architecture=model.architecture, classes=model.classes, licence=model.licence, squeeze=model.squeeze
    )
    save_file(weights, path, {METADATA_KEY: metadata.model_dump_json()})


def load_model(spec: str | Path) -> SegmentationModel:
    """Load a bundle, a checkpoint file or folder, a built-in name or a Hugging Face name, in eval mode."""
    return read_model(find_weights(spec), None)


def starting_model(spec: str | Path, classes: Sequence[str]) -> SegmentationModel:
    """A network to train on `classes`.

    `spec` is an architecture (random weights), an ImageNet MiT, PVTv2 or MobileNetV4-Conv-S encoder, or
    whatever `load_model` takes.
    """
    if spec in ARCHITECTURES:
        return build_model(str(spec), classes)
    trained = read_model(find_weights(spec), classes)
    model = build_model(trained.architecture, classes)
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    model.load_state_dict(
        {name: tensor for name, tensor in trained.state_dict().items() if tensor.shape == shapes[name]}, strict=False
    )
    model.licence = trained.licence
    return model


def find_weights(spec: str | Path) -> Path:
    path = Path(spec).expanduser()
    if spec == "powerline-starter" or (path / "manifest.json").is_file():
        return Bundle.open(spec if spec == "powerline-starter" else path).weights_path
    if path.is_dir():
        for name in hub.WEIGHT_FILES:
            if (path / name).is_file():
                return path / name
        raise PanosegError(f"{path} holds no manifest.json, {' or '.join(hub.WEIGHT_FILES)}; name the weights file")
    if path.exists():
        return path
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(spec)) and not path.parent.exists()
    if spec in hub.BUILT_IN or (is_hub_name and path.suffix not in (".pt", ".pth", ".bin", ".safetensors")):
        return hub.download(str(spec))
    raise PanosegError(
        f"{spec} does not exist; give a bundle, a checkpoint, a Hugging Face name (owner/name), "
        f"{', '.join(hub.BUILT_IN)} or powerline-starter"
    )


def read_model(path: Path, classes_for_encoder: Sequence[str] | None) -> SegmentationModel:
    weights, metadata = read_checkpoint(path)
    try:
        if METADATA_KEY in metadata:
            model = own_model(weights, Metadata.model_validate_json(metadata[METADATA_KEY]))
        elif EFFICIENTVIT_STEM in weights:
            model = published_efficientvit(weights)
        elif MOBILENET_STEM in weights and classes_for_encoder:
            model = published_mobilenet(weights, path, classes_for_encoder)
        else:
            model = published_segformer(weights, path, classes_for_encoder)
    except ValidationError as error:
        raise PanosegError(f"{path} has a weights format that this version cannot read; update panoseg") from error
    except (RuntimeError, LookupError, ValueError) as error:
        raise PanosegError(
            f"the weights in {path} fit no supported network; use SegFormer B0-B5 as transformers saves it, "
            "PVTv2 B0-B2 as timm does, or EfficientViT-Seg B0 or B1 for Cityscapes"
        ) from error
    return model.eval()


def own_model(weights: Weights, metadata: Metadata) -> SegmentationModel:
    model = build_model(metadata.architecture, metadata.classes)
    model.load_state_dict(weights)
    model.licence, model.squeeze = metadata.licence, metadata.squeeze
    return model


def published_efficientvit(weights: Weights) -> SegmentationModel:
    model = EfficientViTSeg(EFFICIENTVIT_BY_STEM_WIDTH[len(weights[EFFICIENTVIT_STEM])], CITYSCAPES_CLASSES)
    model.load_published(weights)
    model.licence = EFFICIENTVIT_LICENCE
    return model


def published_mobilenet(weights: Weights, path: Path, classes: Sequence[str]) -> SegmentationModel:
    model = MobileNetSeg("mobilenetv4-s", classes)
    model.load_encoder(weights)
    model.licence = licence_on_card(path.with_name("README.md"))
    return model


def published_segformer(weights: Weights, path: Path, classes_for_encoder: Sequence[str] | None) -> SegmentationModel:
    weights = published.translate(weights)
    architecture = published.variant_of(weights)
    config = read_config(path.with_name("config.json"))
    check_settings(config, read_config(path.with_name("preprocessor_config.json")), path.parent)
    if "decoder.classifier.bias" in weights:
        n_classes, names = len(weights["decoder.classifier.bias"]), config.get("id2label", {})
        if set(names) != {str(index) for index in range(n_classes)}:
            raise PanosegError(f"{path} needs a config.json beside it whose id2label names its {n_classes} classes")
        model = SegFormer(architecture, [names[str(index)].strip() for index in range(n_classes)])
    elif classes_for_encoder:
        model = SegFormer(architecture, classes_for_encoder)
        weights |= model.decoder.state_dict(prefix="decoder.")
    else:
        raise PanosegError(f"{path} is only an encoder; train it first with `python -m adapt_core.supervised`")
    model.load_state_dict(weights)
    model.licence = licence_on_card(path.with_name("README.md"))
    return model


def check_settings(config: dict, preprocessing: dict, folder: Path) -> None:
    """Refuse the settings that change a network's output without changing the shapes of its weights."""
    if tuple(config.get("num_attention_heads", HEADS)) != HEADS or config.get("hidden_act", "gelu") != "gelu":
        raise PanosegError(f"{folder}/config.json changes SegFormer's heads or activation; use a standard B0-B5")
    for key, expected in (("image_mean", IMAGENET_MEAN), ("image_std", IMAGENET_DEVIATION)):
        same = key not in preprocessing or np.allclose(255 * np.array(preprocessing[key]), expected, atol=0.5)
        if not (same and preprocessing.get("do_normalize", True)):
            raise PanosegError(f"the model in {folder} is not normalised as ImageNet is; use one that is")


def licence_on_card(card: Path) -> str:
    found = card.is_file() and re.search(rb"^license: *([\w.-]+)", card.read_bytes(), re.MULTILINE)
    return f"{found[1].decode()} (see its model card)" if found else "unknown"
