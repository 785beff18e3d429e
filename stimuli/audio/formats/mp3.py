"""Tag removal that preserves an MP3's frames byte for byte, and a fast MP3 encoder.

FFmpeg's demuxer splits the frames. Its muxer is not used, because it rewrites the header frame
and copies appended APE, ID3v2 and Lyrics3 tags, which name the artist.
"""

import io
import re
from itertools import takewhile

import av
import soundfile

from stimuli.audio.formats.decoding import UNRECOGNIZED_FORMAT, open_audio_stream
from stimuli.audio.sound import InvalidAudioError, Samples

_MPEG1_SAMPLE_RATES = (32_000, 44_100, 48_000)
# In constant-bitrate mode, PyAV 19 raises MemoryError for input of 2 s or more.
_FAST_ENCODER_OPTIONS = {"compression_level": "7", "b": "160k", "abr": "1"}
_FRAME_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
# The silent first frame in which most encoders store the frame count. The demuxer omits it.
# Xing and Info have the count only if the lowest bit of their flags is set.
_HEADER_FRAME = re.compile(
    _FRAME_SYNC.pattern + rb".{11,36}(?:Xing|Info|VBRI)"
    rb"(?:(?:(?<=VBRI).{10}|\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f])(?P<count>....))?",
    re.DOTALL,
)
_ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04][^\xff](?P<flags>.)(?P<size>[\0-\x7f]{4})", re.DOTALL)
_ZERO_PADDING = re.compile(rb"\0++(?=\xff|ID3|APETAGEX|TAG)")
_TAG_SIGNATURE = re.compile(rb"APETAGEX|LYRICSBEGIN|ID3[\x02-\x04]\0")
_ID3V1_SIZE = 128
_MAX_FRAME_SIZE = 2048
# Cover art can contain a few byte sequences that parse as frames.
_MAX_SPURIOUS_FRAMES = 8


def extract_mp3_frames(data: bytes) -> bytes:
    """Return the frames of `data` without tags. Raise InvalidAudioError if frames are missing."""
    has_id3v1 = data[-_ID3V1_SIZE:].startswith(b"TAG")
    frames, trailer, later_frame_count = _demux_frames(data[:-_ID3V1_SIZE] if has_id3v1 else data)
    while later_frame_count > _MAX_SPURIOUS_FRAMES:
        # Only concatenated files have a valid gap: the tags between them.
        if not trailer.startswith((b"ID3", b"APETAGEX", b"TAG")):
            raise InvalidAudioError("The audio is damaged in the middle.")
        next_frames, trailer, later_frame_count = _demux_frames(trailer)
        frames += next_frames
    header = _HEADER_FRAME.match(frames[0])
    declared_count = int.from_bytes(header["count"]) if header and header["count"] else 0
    has_junk = later_frame_count or len(trailer.strip(b"\0")) > _MAX_FRAME_SIZE
    has_unexplained_junk = has_junk and not declared_count and not _TAG_SIGNATURE.search(trailer)
    # Encoders differ on whether the count includes the header frame.
    if len(frames) < declared_count or has_unexplained_junk:
        raise InvalidAudioError("The audio is truncated or damaged.")
    if declared_count and len(frames) > declared_count + 2:
        message = "The audio is longer than its header says, so browsers would misjudge it."
        raise InvalidAudioError(message)
    return b"".join(frames)


def _demux_frames(data: bytes) -> tuple[list[bytes], bytes, int]:
    """Return the first run of frames, the data after it, and the frame count of that data."""
    data = strip_leading_tags(data)
    # The padding completes a truncated last frame, which then ends beyond `data`.
    padded_file = io.BytesIO(data + bytes(_MAX_FRAME_SIZE))
    with open_audio_stream(padded_file, "mp3") as (container, stream):
        packets = list(container.demux(stream))
    payloads, start = map(bytes, packets), packets[0].pos or 0
    if not (frames := list(takewhile(_FRAME_SYNC.match, payloads))):
        raise InvalidAudioError(*UNRECOGNIZED_FORMAT)
    end = start + sum(map(len, frames))
    next_tag = _TAG_SIGNATURE.search(data, end - len(frames[-1]))
    if end > (next_tag.start() if next_tag else len(data)):
        raise InvalidAudioError("The audio is truncated.")
    if header := _HEADER_FRAME.search(data, 0, start):
        frames.insert(0, data[header.start() : start])
    return frames, data[end:], sum(bool(_FRAME_SYNC.match(payload)) for payload in payloads)


def strip_leading_tags(data: bytes) -> bytes:
    """Remove the ID3 and APE tags at the start of `data`, and zero padding before MP3 data."""
    offset = 0
    while True:
        if tag := _ID3V2_HEADER.match(data, offset):
            size = sum(digit << 7 * index for index, digit in enumerate(reversed(tag["size"])))
            offset = tag.end() + size + (10 if tag["flags"][0] & 0x10 else 0)
        elif data.startswith(b"APETAGEX", offset):
            offset += 32 + int.from_bytes(data[offset + 12 : offset + 16], "little")
        elif data.startswith(b"TAG", offset):
            offset += _ID3V1_SIZE
        elif padding := _ZERO_PADDING.match(data, offset):
            offset = padding.end()
        else:
            return data[offset:]


def encode_mp3(samples: Samples, rate: int) -> bytes:
    """Encode at preview quality, several times faster than LAME's default, with no added delay."""
    file, layout = io.BytesIO(), "mono" if samples.shape[1] == 1 else "stereo"
    if rate not in _MPEG1_SAMPLE_RATES:
        # At MPEG-2 and 2.5 rates, FFmpeg's header understates the encoder delay by 529 samples.
        soundfile.write(file, samples, rate, format="MP3")
        return file.getvalue()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", rate, _FAST_ENCODER_OPTIONS, layout=layout)
        assert isinstance(stream, av.AudioStream)
        for start in range(0, len(samples), rate):
            block = samples[start : start + rate].reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(block, "flt", layout)
            frame.rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()
