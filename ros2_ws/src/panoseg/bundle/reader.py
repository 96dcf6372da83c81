"""Opening a bundle, which may be damaged or come from anywhere."""

import hashlib
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from panoseg.bundle.manifest import (
    FULL_SIZE_MASK,
    GRAPH,
    MANIFEST,
    MAX_BUNDLE_BYTES,
    MAX_INPUT_SIDE,
    WEIGHTS,
    BundleError,
    Manifest,
)
from panoseg.images.arrays import Size, size_of
from panoseg.images.squeeze import picture_rows, squeezed

BUILT_IN = {"powerline-starter": Path(__file__).resolve().parents[1] / "starter"}

# ONNX names a tensor's outside file under this key, and every runtime would open that file.
_EXTERNAL_DATA_KEY = b"location"
_PNG_START = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


def repeated(rgb: np.ndarray, size: Size) -> np.ndarray:
    """The image, mirrored until it fills `size`: a large input that takes no room in a bundle."""
    rgb = rgb[: size[1], : size[0]]
    return np.pad(rgb, ((0, size[1] - rgb.shape[0]), (0, size[0] - rgb.shape[1]), (0, 0)), "symmetric")


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, source: "str | Path | Bundle", verify: bool = True) -> "Bundle":
        """Open a folder or a built-in name. `verify=False` skips reading the files to check their checksums."""
        if isinstance(source, Bundle):
            source = source.path
        path = BUILT_IN.get(str(source)) or Path(source).expanduser().resolve()
        if not (path / MANIFEST).is_file():
            cause = f"has no {MANIFEST}" if path.is_dir() else "is not a folder" if path.exists() else "does not exist"
            raise BundleError(f"{source} is not a bundle: it {cause}; make one with `python -m export MODEL`")
        bundle = cls(path, Manifest.read(path))
        if sum(bundle._file(name).stat().st_size for name in bundle.manifest.files) > MAX_BUNDLE_BYTES:
            raise BundleError(f"{path} is over the limit of {MAX_BUNDLE_BYTES >> 30} GiB; use a smaller model")
        if verify:
            bundle.graph()
            for name in bundle.manifest.files.keys() - {GRAPH}:
                bundle.read(name)
        return bundle

    @property
    def onnx_path(self) -> Path:
        return self.path / GRAPH

    @property
    def weights_path(self) -> Path:
        return self.path / WEIGHTS

    @property
    def paths(self) -> list[Path]:
        """The files that it consists of."""
        return [self.path / name for name in (MANIFEST, *self.manifest.files)]

    def copy_to(self, folder: Path) -> None:
        """Each file is checked as it is copied. The manifest comes last, so half a copy is no bundle."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.manifest.files:
            (folder / name).write_bytes(self.read(name))
        self.manifest.write(folder)

    def read(self, name: str) -> bytes:
        """A file's content, checked as it is read, so that what is used is what was checked."""
        content = self._file(name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.files[name]:
            raise BundleError(f"{self.path / name} is cut short or altered (checksum mismatch); copy the bundle again")
        return content

    def graph(self) -> bytes:
        """The ONNX graph. Engines take it from here, never from its path."""
        content = self.read(GRAPH)
        if _EXTERNAL_DATA_KEY in content:
            raise BundleError(f"{self.onnx_path} refers to external data; a bundle holds one self-contained graph")
        return content

    def references(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Network inputs, each with the mask that the float model gives for it."""
        pairs = []
        for reference in self.manifest.references:
            bgr, mask = self._picture(reference.image), self._picture(reference.mask)
            if mask.ndim != 2 or bgr.shape != (*mask.shape, 3) or mask.max() >= len(self.manifest.classes):
                raise BundleError(f"{self.path / reference.mask} is no mask of its frame; export the model again")
            pairs.append((np.ascontiguousarray(bgr[..., ::-1]), mask))
        return pairs

    def reference_frames(self) -> list[np.ndarray]:
        """The references as a camera would send them, with squeezed rows stretched again."""
        size, cuts = squeezed(self.manifest.input_size, self.manifest.squeeze)
        rows = picture_rows(cuts, self.manifest.input_size[1], size[1])
        return [rgb[rows] if size_of(rgb) == size else rgb for rgb, _ in self.references()]

    def full_size_reference(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The first reference frame, repeated to the head's usual input, and its mask if the bundle has that."""
        mask = self._picture(FULL_SIZE_MASK) if FULL_SIZE_MASK in self.manifest.files else None
        if mask is not None and mask.ndim != 2:
            raise BundleError(f"{self.path / FULL_SIZE_MASK} is no mask; export the model again")
        size = self.manifest.head.usual_input(self.manifest) if mask is None else size_of(mask)
        return repeated(self.references()[0][0], size), mask

    def _file(self, name: str) -> Path:
        path = self.path / name
        if not path.is_file():
            raise BundleError(f"{path} is missing, so the bundle is incomplete; copy it again")
        # `colcon build --symlink-install` may link the package's own files.
        if path.is_symlink() and self.path not in BUILT_IN.values():
            raise BundleError(f"{path} is a link, which could leave the bundle; copy the bundle with `cp -rL`")
        return path

    def _picture(self, name: str) -> np.ndarray:
        import cv2

        content = self.read(name)
        sides = struct.unpack(">II", content[16:24].ljust(8))
        if content.startswith(_PNG_START) and max(sides) <= MAX_INPUT_SIDE:
            picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
            if picture is not None and picture.dtype == np.uint8:
                return picture
        raise BundleError(f"{self.path / name} is not an 8-bit PNG of at most {MAX_INPUT_SIDE} px; export again")
