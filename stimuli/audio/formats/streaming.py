"""Single-pass decoding of an audio file of any length, in constant memory.

libsndfile decodes what it can, as it does for librosa. FFmpeg's samples of an MP3 differ by
rounding, which changes some features by 2%.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from stimuli.audio.formats import decoding
from stimuli.audio.sound import InvalidAudioError, Samples, validate_samples

# Tables store rounded times, and decoders differ slightly on a lossy file's length.
_END_TOLERANCE_S = 0.5
# A downmix 20 dB below the mean channel power indicates channels of opposite polarity.
_CANCELLATION_POWER_RATIO = 0.01


@dataclass(frozen=True)
class SampleStream:
    """Consecutive `blocks` of shape (frames, channels)."""

    rate: int
    blocks: Iterator[Samples]


class _UnseekableSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile otherwise seeks after every read, which disturbs the MP3 decoder.
        return False


@contextmanager
def open_sample_stream(path: Path, *, mono: bool) -> Iterator[SampleStream]:
    """Stream one channel if `mono`, else at most two. Convert read errors to InvalidAudioError."""
    try:
        if not path.stat().st_size:
            raise InvalidAudioError("The file is empty.")
        with ExitStack() as stack:
            stream = _open_stream(path, stack, mono)
            decoding.validate_sample_rate(stream.rate)
            blocks = map(_downmix_to_mono, stream.blocks) if mono else stream.blocks
            yield SampleStream(stream.rate, blocks)
    except soundfile.SoundFileError as error:
        raise InvalidAudioError("The audio is damaged and can't be decoded.") from error
    except OSError as error:
        message = f"The file can't be read ({error.strerror})."
        raise InvalidAudioError(message, "Check that it exists, and its permissions.") from error


def _open_stream(path: Path, stack: ExitStack, mono: bool) -> SampleStream:
    with suppress(soundfile.SoundFileError):
        # soundfile fails to encode a path with characters outside the locale's encoding.
        name = path if os.name == "nt" else os.fsencode(path)
        sound_file = stack.enter_context(_UnseekableSoundFile(name))
        # Only FFmpeg reports the channel layout that a stereo downmix needs.
        if (mono or sound_file.channels <= 2) and not _is_length_understated(sound_file, path):
            return SampleStream(sound_file.samplerate, _read_blocks(sound_file))
    file = stack.enter_context(path.open("rb"))
    container, stream = stack.enter_context(decoding.open_audio_stream(file))
    blocks = decoding.convert_to_blocks(container.decode(stream), to_stereo=not mono)
    return SampleStream(stream.codec_context.sample_rate, blocks)


def _is_length_understated(sound_file: soundfile.SoundFile, path: Path) -> bool:
    """Return whether libsndfile would stop before the end of the audio.

    It takes an MP3's length from the first frame, an Ogg's from the first logical stream, and a
    WAV's from the data chunk size, which a streaming writer leaves at 0.
    """
    if (format_name := sound_file.format.lower()) not in ("mp3", "ogg"):
        return sound_file.frames == 0
    with path.open("rb") as file, decoding.open_audio_stream(file, format_name) as (source, stream):
        tick_count = sum(packet.duration or 0 for packet in source.demux(stream))
        demuxed_s = tick_count * (stream.time_base or 0)
    return demuxed_s > sound_file.frames / sound_file.samplerate + _END_TOLERANCE_S


def _read_blocks(sound_file: soundfile.SoundFile) -> Iterator[Samples]:
    # Scaling int16 here gives the same values as libsndfile's own conversion, faster.
    dtype = "int16" if sound_file.subtype == "PCM_16" else "float32"
    # Reading past a FLAC stream's last frame fails if an ID3v1 or APE tag follows it.
    remaining_count, block_length = sound_file.frames, decoding.BLOCK_FRAMES
    while len(block := sound_file.read(min(block_length, remaining_count), dtype, always_2d=True)):
        remaining_count -= len(block)
        yield block * np.float32(2**-15) if dtype == "int16" else block


def _downmix_to_mono(block: Samples) -> Samples:
    """Return the mean of the channels, as librosa does, or one channel if they cancel."""
    channel_count = block.shape[1]
    if channel_count == 1:
        return block
    first_channel, *remaining_channels = block.T
    mean = sum(remaining_channels, first_channel)[:, np.newaxis] / np.float32(channel_count)
    if np.vdot(mean, mean) < _CANCELLATION_POWER_RATIO * np.vdot(block, block) / channel_count:
        powers = np.square(block).sum(axis=0)
        # The first strong channel: the strongest could alternate between blocks, causing clicks.
        return block[:, [np.argmax(powers >= powers.max() / 2)]]
    return mean


def slice_stream(stream: SampleStream, spans: Iterable[tuple[float, float]]) -> Iterator[Samples]:
    """Yield the samples of each span (seconds, sorted by start) that starts within `stream`."""
    blocks: dict[int, Samples] = {}
    frames_read = 0
    for start_s, end_s in spans:
        start, end = round(start_s * stream.rate), round(end_s * stream.rate)
        blocks = {offset: block for offset, block in blocks.items() if offset + len(block) > start}
        while frames_read < end and (block := next(stream.blocks, None)) is not None:
            if frames_read + len(block) > start:
                blocks[frames_read] = block
            frames_read += len(block)
        offsets = [offset for offset in blocks if offset < end]
        if not offsets or end <= start:
            return
        parts = [blocks[offset][max(0, start - offset) : end - offset] for offset in offsets]
        samples = np.concatenate(parts)
        validate_samples(samples)
        yield samples


def read_excerpts(
    path: Path, spans: list[tuple[float, float]], *, mono: bool, may_end_early: bool = False
) -> Iterator[tuple[Samples, int]]:
    """Yield `(samples, rate)` per span. Raise InvalidAudioError if the file ends too early."""
    with open_sample_stream(path, mono=mono) as stream:
        slices = slice_stream(stream, spans)
        for start, end in spans:
            samples = next(slices, None)
            min_duration_s = 0 if may_end_early else end - start - _END_TOLERANCE_S
            if samples is None or len(samples) < min_duration_s * stream.rate:
                message = f"The audio ends before the segment from {start:g} s does."
                raise InvalidAudioError(message, "Supply the file that the features came from.")
            yield samples, stream.rate


@contextmanager
def suppress_decoder_warnings() -> Iterator[None]:
    """Discard libmpg123's warnings on file descriptor 2, while Python's stderr stays visible."""
    original_stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
    with original_stderr, Path(os.devnull).open("wb") as null_file, ExitStack() as stack:
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(original_stderr))
        stack.callback(os.dup2, original_stderr.fileno(), 2)
        os.dup2(null_file.fileno(), 2)
        yield
