"""What the headers of H.264 and H.265 byte streams (Annex B) say, without decoding."""

import re

START_CODES = (b"\0\0\1", b"\0\0\0\1")
_START = b"\0\0\1"
# The two bytes of an H.265 VPS, or an H.264 SPS with its profile; an access unit delimiter or SEI may come first.
_PARAMETER_SET = re.compile(
    rb"\0?\0\0\x01(?:[\x06\x09\x46\x4e].{1,255}?\0\0\x01)?(?:(\x40\x01[\x0c\x1c])|[\x27\x47\x67][BMXdnz\xf4])", re.S
)
# A slice's NAL header and its next byte, whose top bit is set in the first slice of a picture.
_SLICE = {
    "h264": re.compile(rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65](.)", re.S),
    "hevc": re.compile(rb"\0\0\x01[\x00-\x13\x20-\x2b][\x01-\x07](.)", re.S),
}
_H264_UNIT = re.compile(rb"\0\0\x01([\x01\x21\x41\x61\x25\x45\x65\x27\x47\x67])")
_SPS, _IDR = 7, 5
_PROFILES_WITHOUT_CHROMA_FORMAT = (66, 77, 88)
_HEADER_BYTES = 512


def codec_of(data: bytes) -> str | None:
    """The codec of a packet that begins with its parameter sets."""
    found = _PARAMETER_SET.match(data)
    return None if found is None else "hevc" if found[1] else "h264"


def slices(data: bytes, codec: str) -> list[bool]:
    """For each slice that begins in `data`, whether it begins a picture. Other codecs have one picture a packet."""
    return [byte[0] >= 0x80 for byte in _SLICE[codec].findall(data)] if is_annex_b(codec) else [True]


def key_frame_header(data: bytes) -> bytes | None:
    """The SPS of an H.264 packet that holds one and an IDR picture, so that decoding can begin there."""
    header = None
    for unit in _H264_UNIT.finditer(data):
        if (kind := unit[1][0] & 0x1F) != _SPS:
            return header if kind == _IDR else None
        header = data[unit.start(1) : unit.end() + _HEADER_BYTES].partition(_START)[0].rstrip(b"\0")
    return None


def is_annex_b(codec: str) -> bool:
    return codec in _SLICE


class FrameNumbers:
    """Follows H.264's frame_num. FFmpeg makes up a missing reference picture, and does not say so."""

    def __init__(self) -> None:
        self._width = 0  # of frame_num in bits; 0 where it cannot be followed
        self._last_reference: int | None = None

    def follows_gap(self, picture: bytes) -> bool:
        """Whether a picture that others build on was lost before this one."""
        for unit in _H264_UNIT.finditer(picture):
            kind, is_reference = unit[1][0] & 0x1F, unit[1][0] > 0x1F
            bits = _Bits(picture[unit.end() : unit.end() + _HEADER_BYTES].partition(_START)[0])
            try:
                if kind == _SPS:
                    self._width = _frame_number_width(bits)
                elif self._width:
                    bits.skip_codes(3)
                    return self._advance(bits.read(self._width), is_reference) and kind != _IDR
            except ValueError:  # the header is cut short
                break
        return False

    def _advance(self, number: int, is_reference: bool) -> bool:
        gap = self._last_reference is not None and (number - self._last_reference) % 2**self._width > 1
        if is_reference or gap:
            self._last_reference = number if is_reference else number - 1
        return gap


class _Bits:
    def __init__(self, escaped: bytes) -> None:
        data = escaped.replace(b"\0\0\3", b"\0\0")
        self._bits, self._position = f"{int.from_bytes(data, 'big'):0{8 * len(data)}b}", 0

    def read(self, count: int) -> int:
        self._position += count
        if self._position > len(self._bits):
            raise ValueError("out of bits")
        return int(self._bits[self._position - count : self._position], 2)

    def code(self) -> int:
        """An unsigned Exp-Golomb code."""
        zeros = self._bits.index("1", self._position) - self._position
        return self.read(2 * zeros + 1) - 1

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()


def _frame_number_width(sps: _Bits) -> int:
    """H.264 section 7.3.2.1.1, as far as gaps_in_frame_num_value_allowed_flag."""
    profile = sps.read(24) >> 16
    sps.skip_codes(1)
    if profile not in _PROFILES_WITHOUT_CHROMA_FORMAT:
        is_444 = sps.code() == 3
        if is_444 and sps.read(1):  # colour planes coded apart, which moves frame_num
            return 0
        sps.skip_codes(2)
        if sps.read(2) & 1:
            for index in range(12 if is_444 else 8):
                if sps.read(1):
                    _skip_scaling_list(sps, 16 if index < 6 else 64)
    width, order_type = sps.code() + 4, sps.code()
    if order_type == 0:
        sps.skip_codes(1)
    elif order_type == 1:
        sps.read(1)
        sps.skip_codes(2)
        sps.skip_codes(sps.code())
    sps.skip_codes(1)
    return 0 if sps.read(1) or width > 16 else width


def _skip_scaling_list(sps: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = sps.code()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            break
