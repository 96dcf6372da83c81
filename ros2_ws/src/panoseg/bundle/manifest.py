"""manifest.json: what a bundle is, where it comes from, and the checksum of each of its files."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from panoseg.bundle.provenance import Provenance, Record
from panoseg.errors import PanosegError
from panoseg.heads import Task, head_of, known_task
from panoseg.heads.base import Head
from panoseg.images.arrays import GRID
from panoseg.images.class_ids import UNLABELLED
from panoseg.images.squeeze import squeezed

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
GRAPH = "model.onnx"
WEIGHTS = "weights.safetensors"
FULL_SIZE_MASK = "reference-full-size-mask.png"  # see `Bundle.full_size_reference`
UNKNOWN_LICENCE = "unknown"

MAX_MANIFEST_BYTES = 1 << 20
MAX_BUNDLE_BYTES = 2 << 30
MAX_FILES = 64
MAX_REFERENCES = 16
MAX_INPUT_SIDE = 8192
MAX_NAME_LENGTH = 80

# One path component, since ids name folders in the store and file names are joined to the bundle's path.
_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
Name = Annotated[str, Field(pattern=_NAME)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Side = Annotated[int, Field(ge=GRID, le=MAX_INPUT_SIDE)]
StripFactor = Annotated[float, Field(ge=1, le=GRID)]
Strips = Annotated[
    tuple[tuple[Annotated[float, Field(gt=0, le=MAX_INPUT_SIDE)], StripFactor], ...], Field(max_length=16)
]


class BundleError(PanosegError):
    """A bundle is missing, incomplete, altered or not understood."""


def checked_name(text: str) -> str:
    """A bundle's readable name, as it is stored. A ValueError says what is wrong with it."""
    name = " ".join(text.split())
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise ValueError(f"a name has 1 to {MAX_NAME_LENGTH} printable characters")
    return name


class Veto(Record):
    measure: str  # such as "kept/people"
    against_id: str | None  # the earlier model that set the standard, if one did
    reason: str


class Verdict(Record):
    decision: Literal["promote", "reject", "not_enough_evidence"]
    reasons: list[str] = Field(default_factory=list)
    measures: dict[str, float] = Field(default_factory=dict)
    # Of a verdict that a comparison may overrule: the model that would be replaced, and all that speaks against that.
    running_id: Name | None = None
    vetoes: tuple[Veto, ...] = ()

    @model_serializer(mode="wrap")
    def _without_unused(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Format 1 lacks these two, and a copy of such a bundle must keep its checksum."""
        return {key: value for key, value in serialize(self).items() if value or key not in ("running_id", "vetoes")}


class Reference(Record):
    image: Name
    mask: Name


class Manifest(Record):
    """`model_dump` says which model this is, and so keys the engine cache and the store's folders.

    The name and the provenance only describe that model. They are left out of it, and `write` adds them.
    """

    format_version: int = FORMAT_VERSION  # an older manifest keeps its own, so that a copy has the same checksum
    id: Name
    name: Annotated[str, AfterValidator(checked_name)] | None = Field(default=None, exclude=True)
    provenance: Provenance | None = Field(default=None, exclude=True)
    parent_id: Name | None = None
    root_id: Name
    task: Annotated[Task, AfterValidator(known_task)]
    architecture: str
    classes: tuple[str, ...] = Field(min_length=2, max_length=UNLABELLED)
    input_size: tuple[Side, Side]
    tile_scale: Literal[1, 2] = 1  # wire frames up to this many input sizes a side run in one piece
    stride: Literal[1, 2, 4, 8]  # input pixels per logit
    seamless: bool = False  # the graph joins the left and right edges
    squeeze: Strips = ()  # the network has learnt to see its frames with fewer rows near the poles
    preprocessing: Literal["rgb-uint8"] = "rgb-uint8"  # the graph normalises by itself
    fp32_nodes: tuple[str, ...] = ()
    licence: str = UNKNOWN_LICENCE
    references: tuple[Reference, ...] = Field(min_length=1, max_length=MAX_REFERENCES)
    files: dict[Name, Sha256] = Field(max_length=MAX_FILES)
    adapted: bool = False
    verdict: Verdict | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Manifest":
        pictures = {name for reference in self.references for name in (reference.image, reference.mask)}
        if unlisted := {GRAPH, WEIGHTS, *pictures} - set(self.files):
            raise ValueError(f"no checksum for {', '.join(sorted(unlisted))}")
        if self.head.class_count not in (None, len(self.classes)):
            raise ValueError(f"a {self.task} model has {self.head.class_count} classes, not {len(self.classes)}")
        if self.input_size[0] % GRID or self.input_size[1] % self.head.row_multiple:
            raise ValueError(f"the input's width must divide by {GRID} and its height by {self.head.row_multiple}")
        if self.squeeze and not self.head.wraps:
            raise ValueError("only a panorama has poles to squeeze")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Format 1 has no squeeze, and a copy of such a bundle must keep its checksum."""
        return {key: value for key, value in serialize(self).items() if value or key != "squeeze"}

    @property
    def title(self) -> str:
        """For messages."""
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def head(self) -> Head:
        return head_of(self.task)

    @property
    def tile_size(self) -> tuple[int, int]:
        return self.tile_scale * self.input_size[0], self.tile_scale * self.input_size[1]

    @property
    def squeezed_size(self) -> tuple[int, int]:
        """What the network is given of a frame of the input's size."""
        return squeezed(self.input_size, self.squeeze).size

    def write(self, folder: Path) -> None:
        fields = self.model_dump(mode="json")
        if self.format_version > 1:
            provenance = self.provenance and self.provenance.model_dump(mode="json")
            fields = {"name": self.name, **fields, "provenance": provenance}
        (folder / MANIFEST).write_text(json.dumps({**fields, "checksum": digest(fields)}, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise BundleError(f"{path} is over the limit of {MAX_MANIFEST_BYTES >> 20} MiB; export the model again")
        try:
            fields = json.loads(path.read_bytes())
            version = fields["format_version"]
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise BundleError(f"{path} is cut short or is not a manifest; copy the bundle again") from error
        if version not in range(1, FORMAT_VERSION + 1):
            raise BundleError(
                f"{path} has format version {version!r} and this panoseg reads 1 to {FORMAT_VERSION}; "
                "install the same version on the robot and the workstation"
            )
        checksum = fields.pop("checksum", None)
        manifest = cls.of(fields, str(path))
        if checksum != digest(fields):
            raise BundleError(f"{path} was changed after export (checksum mismatch); copy or export the bundle again")
        return manifest

    @classmethod
    def of(cls, fields: dict[str, Any], source: str) -> "Manifest":
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "manifest"
            reason = fault["msg"]
            if fault["type"] == "string_pattern_mismatch" and fault["ctx"]["pattern"] == _NAME:
                reason = "must be a plain name inside the bundle, not a path"
            raise BundleError(f"{source} is not valid: {where[:120]!r}: {reason}; export the model again") from error


def short_names(models: Sequence[Manifest]) -> list[str]:
    """For reports: each model's name, with as little more as tells it from the others."""
    names = [model.name or f"{model.architecture}{'-adapted' * model.adapted}" for model in models]
    sized = [f"{name} at {model.input_size[0]} px" for name, model in zip(names, models, strict=True)]
    with_ids = [f"{name} ({model.id})" for name, model in zip(names, models, strict=True)]
    count = len({model.id for model in models})
    return next((found for found in (names, sized) if len(set(found)) >= count), with_ids)


def digest(fields: object) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
