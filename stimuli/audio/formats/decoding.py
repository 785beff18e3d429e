"""Opening and decoding audio files with FFmpeg."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from stimuli.audio.formats.truncation import is_truncated
from stimuli.audio.sound import MAX_CLIP_MINUTES, InvalidAudioError, Samples, validate_samples

MAX_CHANNELS = 8
BLOCK_FRAMES = 2**16
UNRECOGNIZED_FORMAT = (
    "This is not MP3, WAV, AIFF, FLAC, OGG or M4A audio, or it is damaged.",
    "Export it in one of these formats.",
)

_MIN_SAMPLE_RATE, _MAX_SAMPLE_RATE = 4_000, 384_000
# The whitelist stops FFmpeg from following a playlist to other files or URLs.
_CONTAINER_OPTIONS = {"format_whitelist": "mp3,wav,aiff,flac,ogg,m4a"}
# A lossy file's declared duration includes the encoder delay, which is not decoded.
_LOSSY_TOLERANCE_S = 0.15
_MINUS_3_DB = 0.5**0.5


@contextmanager
def open_audio_stream(
    file: BinaryIO, format_name: str | None = None
) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    """Yield the container and first audio stream. Convert FFmpeg's errors to InvalidAudioError."""
    try:
        container = av.open(file, "r", format_name, container_options=_CONTAINER_OPTIONS)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InvalidAudioError(*UNRECOGNIZED_FORMAT) from error
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise InvalidAudioError("The file has no readable audio stream.", "Export it as WAV.")
        stream = container.streams.audio[0]
        # FFmpeg opens any content whose file name has a matching suffix.
        if not stream.codec_context.sample_rate:
            raise InvalidAudioError(*UNRECOGNIZED_FORMAT)
        try:
            yield container, stream
        except (av.FFmpegError, OSError, ValueError) as error:
            raise InvalidAudioError("The audio is damaged and can't be decoded.") from error


def detect_format(data: bytes) -> str:
    """Return FFmpeg's name for the container format of `data`."""
    if data.startswith(b"RIFX"):
        # FFmpeg accepts big-endian WAV, but decodes it as little-endian noise.
        raise InvalidAudioError(*UNRECOGNIZED_FORMAT)
    with suppress(InvalidAudioError), open_audio_stream(io.BytesIO(data)) as (container, _):
        return container.format.name.partition(",")[0]
    # MP3 has no signature, and probing can miss a short file that starts in mid-frame.
    return "mp3"


def decode_clip(data: bytes, format_name: str) -> tuple[Samples, int, bool]:
    """Return `(samples, rate, is_lossless)` in mono or stereo. Reject incomplete `data`."""
    if is_truncated(data, format_name):
        raise InvalidAudioError("The audio is truncated or damaged.")
    with open_audio_stream(io.BytesIO(data), format_name) as (container, stream):
        if is_lossless := stream.codec_context.name.startswith(("pcm", "flac", "alac")):
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        blocks = list(convert_to_blocks(_enforce_clip_limits(container.decode(stream))))
        rate = stream.codec_context.sample_rate
        declared_s = float((stream.duration or 0) * (stream.time_base or 0))
    if not blocks:
        raise InvalidAudioError("The file contains no sound.", "Export it again.")
    samples = np.concatenate(blocks)
    decoded_s = len(samples) / rate
    tolerance_s = 0.5 / rate if format_name == "flac" else _LOSSY_TOLERANCE_S
    # FFmpeg may estimate the other formats' durations from the bitrate.
    if format_name in ("flac", "ogg", "mov") and decoded_s < declared_s - tolerance_s:
        lengths = f"its header states {declared_s:.2f} s, and it contains {decoded_s:.2f} s"
        hint = "If you trimmed it without re-encoding (ffmpeg -c copy), re-encode it."
        message = f"The audio is truncated or damaged: {lengths}."
        raise InvalidAudioError(message, f"Copy the file again. {hint}")
    validate_samples(samples)
    return samples, rate, is_lossless


def validate_sample_rate(rate: int) -> None:
    if not _MIN_SAMPLE_RATE <= rate <= _MAX_SAMPLE_RATE:
        limits = f"{_MIN_SAMPLE_RATE} to {_MAX_SAMPLE_RATE} Hz"
        message = f"The sample rate is {rate} Hz; the limits are {limits}."
        raise InvalidAudioError(message, "Export it at 44100 Hz.")


def convert_to_blocks(frames: Iterator[av.AudioFrame], to_stereo: bool = True) -> Iterator[Samples]:
    """Yield float32 blocks of `frames`. With `to_stereo`, downmix more than two channels."""
    resampler = av.AudioResampler(format="flt")
    for merged_frame in _merge_frames(frames):
        for frame in resampler.resample(merged_frame):
            channel_count = frame.layout.nb_channels
            block = np.asarray(frame.to_ndarray(), dtype=np.float32).reshape(-1, channel_count)
            needs_downmix = to_stereo and channel_count > 2
            yield block @ _build_downmix_matrix(frame.layout) if needs_downmix else block


def _merge_frames(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Merge codec frames, because converting each short frame takes longer than decoding it."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        fifo.write(frame)
        while block := fifo.read(BLOCK_FRAMES):
            yield block
    if remainder := fifo.read():
        yield remainder


def _enforce_clip_limits(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    duration_s = 0.0
    for frame in frames:
        validate_sample_rate(frame.rate)
        if (channel_count := frame.layout.nb_channels) > MAX_CHANNELS:
            message = f"The audio has {channel_count} channels; the limit is {MAX_CHANNELS}."
            raise InvalidAudioError(message, "Export it in stereo.")
        duration_s += frame.samples / frame.rate
        if duration_s > MAX_CLIP_MINUTES * 60 + _LOSSY_TOLERANCE_S:
            message = f"The audio is longer than the limit of {MAX_CLIP_MINUTES} minutes."
            raise InvalidAudioError(message, "Export only the part that participants should hear.")
        yield frame


def _build_downmix_matrix(layout: av.AudioLayout) -> Samples:
    """Return the (channels, 2) gains of the ITU-R BS.775 stereo downmix."""
    names = [channel.name for channel in layout.channels]
    has_lfe = len(names) >= 6
    if "FL" not in names:
        # The file declares no channel layout, so WAV's default order is assumed.
        centre_names = ["FC", "LFE"] if has_lfe else ["FC"] * (len(names) % 2)
        names = ["FL", "FR", *centre_names, "BL", "BR", "SL", "SR"][: len(names)]
    fixed_gains = {"FL": (1.0, 0.0), "FR": (0.0, 1.0), "LFE": (0.0, 0.0) if has_lfe else None}
    side_gains = {"L": (_MINUS_3_DB, 0.0), "R": (0.0, _MINUS_3_DB)}
    centre_gain = (_MINUS_3_DB, _MINUS_3_DB)
    gains = [fixed_gains.get(name) or side_gains.get(name[-1], centre_gain) for name in names]
    return np.array(gains, np.float32)
