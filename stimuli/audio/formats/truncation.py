"""Truncation checks for WAV, AIFF and Ogg, whose duration FFmpeg derives from the file size."""

from typing import Literal

# A writer that streams to a pipe cannot seek back, and leaves a chunk size of about 2 or 4 GB.
_UNKNOWN_CHUNK_SIZE = 0x7F000000
_END_OF_STREAM_FLAG = 0x04


def is_truncated(data: bytes, format_name: str) -> bool:
    """Return whether `data` ends before its declared length. False for other formats."""
    if format_name == "ogg":
        return _is_ogg_truncated(data)
    if data.startswith((b"RF64", b"BW64")):
        return int.from_bytes(data[28:36], "little") > len(data) - data.find(b"data", 36) - 8
    if format_name in ("wav", "aiff"):
        return _is_audio_chunk_truncated(data, "little" if format_name == "wav" else "big")
    return False


def _is_audio_chunk_truncated(data: bytes, byte_order: Literal["little", "big"]) -> bool:
    offset = 12
    while offset + 8 <= len(data):
        size = int.from_bytes(data[offset + 4 : offset + 8], byte_order)
        if data[offset : offset + 4] in (b"data", b"SSND"):
            return offset + 8 + size > len(data) and size < _UNKNOWN_CHUNK_SIZE
        offset += 8 + size + size % 2
    return False


def _is_ogg_truncated(data: bytes) -> bool:
    offset, flags = 0, 0
    while data.startswith(b"OggS", offset) and offset + 27 <= len(data):
        flags, segment_count = data[offset + 5], data[offset + 26]
        offset += 27 + segment_count + sum(data[offset + 27 : offset + 27 + segment_count])
    return offset > len(data) or not flags & _END_OF_STREAM_FLAG
