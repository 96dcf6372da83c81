"""A Jetson's JPEG and H.264 decoders, used only while their pictures match the software decoders'."""

import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from panoseg.frames import annexb
from panoseg.frames.frame import REDUCTIONS, Frame
from panoseg.frames.gstreamer import DecoderFault, GStreamerDecoder
from panoseg.frames.hardware_trial import Trial
from panoseg.frames.jpeg import frame_header
from panoseg.images.arrays import Size

# Thor's nvv4l2decoder takes no JPEG. H.265 stays in software, since only FFmpeg tells here that a picture was lost.
JETSON_ELEMENTS = {"jpeg": "nvjpegdec ! nvvidconv", "h264": "nvv4l2decoder ! nvvidconv"}
SETTLING_PICTURES = 5  # of one form, before a process is started for it
TRIAL_PICTURES, PICTURES_BETWEEN_TRIALS = 10, 60  # decoding everything twice would soon make the node fall behind
PICTURES_BETWEEN_CHECKS = 300
MOST_FAULTS = 3  # with no passed check of a trusted decoder between them


class _Form(NamedTuple):
    """What a trial holds for."""

    codec: str
    size: Size
    header: bytes


class HardwareDecoder:
    """For one stream. Software gives the frames until a trial is passed, at each later check, and after a fault."""

    def __init__(self, elements: Mapping[str, str] = JETSON_ELEMENTS, only_if_faster: bool = True) -> None:
        self._elements, self._only_if_faster = elements, only_if_faster
        self.refusal = ""  # why frames of the present form stay in software for good
        self._lock = threading.Lock()
        self._form: _Form | None = None
        self._process: GStreamerDecoder | None = None
        self._trial = Trial("jpeg")
        self._until_check = self._faults = 0
        self._last_fault = ""
        self._has_references = False  # the process has had every picture since a key frame
        self._recent: deque[tuple[int, int]] = deque(maxlen=8)  # checksums of JPEGs and of their pictures

    @property
    def status(self) -> str:
        """For diagnostics. Empty while the stream has held nothing that hardware could decode."""
        if (form := self._form) is None:
            return ""
        name = self._elements[form.codec].split()[0]
        if self.refusal:
            return f"software; {name} is not used: {self.refusal}"
        if self._is_trusted and (form.codec == "jpeg" or self._has_references):
            return name
        return f"software; {name} is being checked" + (f" again: {self._last_fault}" if self._last_fault else "")

    def jpeg(self, data: bytes, size: Size, software: Callable[[int], np.ndarray], reduction: int) -> np.ndarray:
        """Stands in for a JPEG frame's `decode`, which is `software`."""
        form = _Form("jpeg", size, frame_header(data))
        if reduction == REDUCTIONS[-1] or (self.refusal and form == self._form):  # no mask waits for a thumbnail
            return software(reduction)
        with self._lock:
            self._follow(form)
            if self._is_trusted and self._until_check > 0:
                with self._falling_back():
                    planes = self._planes(data)
                    if not self._repeats_another(data, planes):
                        return self._trial.colours.frame(planes).decode(reduction)
            started = time.monotonic()
            rgb = software(reduction)
            self._check_if_due(data, Frame(size, software, jpeg=data), time.monotonic() - started, reduction)
            return rgb

    def h264(self, data: bytes, stamp_ns: int, software: Callable[[], list[Frame]]) -> list[Frame]:
        """The frames of a packet that holds at most one picture."""
        with self._lock:
            header, form = annexb.key_frame_header(data), self._form
            is_known = form is not None and form.codec == "h264" and header in (None, form.header)
            can_decode = is_known and any(annexb.slices(data, "h264")) and (self._has_references or bool(header))
            # Software can join in again only at a key frame.
            if can_decode and self._is_trusted and (self._until_check > 1 or not header):
                self._until_check -= 1
                with self._falling_back():
                    return [self._trial.colours.frame(self._planes(data), stamp_ns)]
            self._has_references = False
            started = time.monotonic()
            frames = software()
            if [frame.stamp_ns for frame in frames] == [stamp_ns]:
                if header:
                    self._follow(_Form("h264", frames[0].size, header))
                elif form and is_known:
                    self._follow(form)
                if can_decode:
                    self._check_if_due(data, frames[0], time.monotonic() - started)
            return frames

    def await_key_frame(self) -> None:
        self._has_references = False

    def close(self) -> None:
        with self._lock:
            self._stop()
            self._faults = MOST_FAULTS
            self.refusal = "it is closed"

    @property
    def _is_trusted(self) -> bool:
        return self._process is not None and self._trial.passed

    def _follow(self, form: _Form) -> None:
        """Count a picture, and start the process when its time has come."""
        if form != self._form:
            self._stop()
            self._form, self._until_check = form, SETTLING_PICTURES
            if self._faults < MOST_FAULTS:
                is_padded = form.size[0] % 8 or form.size[1] % 2
                self.refusal = "it needs a width that divides by 8, and an even height" if is_padded else ""
        self._until_check -= 1
        if self._process is None and self._until_check <= 0 and not self.refusal:
            with self._falling_back():
                self._trial = Trial(form.codec)
                self._process = GStreamerDecoder(self._elements[form.codec], form.codec, form.size)

    def _check_if_due(self, data: bytes, software: Frame, software_s: float, reduction: int | None = None) -> None:
        """`reduction` is given where the software's time includes its conversion to RGB."""
        with self._falling_back():
            if self._until_check > 0 or not (self._process and self._process.is_ready()):
                return
            trial, started = self._trial, time.monotonic()
            was_trusted, planes = trial.passed, self._planes(data)
            if reduction:
                trial.colours.frame(planes).decode(reduction)
            trial.add(planes, software, (time.monotonic() - started) / software_s)
            if not trial.passed:
                self._until_check = 0 if trial.pictures % TRIAL_PICTURES else PICTURES_BETWEEN_TRIALS
            elif self._only_if_faster and not was_trusted and trial.is_slower:
                self._stop()
                self.refusal = "it is slower"
            else:
                self._until_check = PICTURES_BETWEEN_CHECKS
                self._faults = 0 if was_trusted else self._faults

    def _planes(self, data: bytes) -> np.ndarray:
        assert self._process
        planes = self._process.decode(data)
        self._has_references = True
        return planes

    def _repeats_another(self, data: bytes, planes: np.ndarray) -> bool:
        """A decoder that fails on a JPEG may hand back its buffer as an earlier one left it."""
        jpeg, picture = zlib.crc32(data), zlib.crc32(planes[:: max(1, len(planes) // 48)].tobytes())
        if any(other != jpeg and seen == picture for other, seen in self._recent):
            return True
        self._recent.append((jpeg, picture))
        return False

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever it is, software can do the job
            self._stop()
            self._faults = self._faults + 1 if isinstance(error, DecoderFault) else MOST_FAULTS
            self._last_fault, self._until_check = str(error), SETTLING_PICTURES
            if self._faults >= MOST_FAULTS:
                self.refusal = self._last_fault

    def _stop(self) -> None:
        process, self._process, self._has_references = self._process, None, False
        if process:
            process.close()
