"""Conversion of a study's audio file to an untagged clip that every browser plays."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.core.errors import InputError, Problem
from analysis.core.text import read_bytes
from stimuli.audio import loudness
from stimuli.audio.formats import flac, mp3
from stimuli.audio.formats.decoding import decode_clip, detect_format
from stimuli.audio.sound import InvalidAudioError, Samples, attribute_errors_to_file

MAX_AUDIO_MB = 400
MIN_TARGET_LUFS = -60.0

_TARGET_TOLERANCE_LU = 0.01
_MAX_GAIN_ITERATIONS = 5


@dataclass(frozen=True)
class Clip:
    """`loudness_lufs` is None for a clip too short to measure."""

    data: bytes
    suffix: str
    duration_s: float
    loudness_lufs: float | None


class ClippingError(InputError):
    """The target loudness exceeds `highest_lufs`, the maximum that avoids clipping."""

    def __init__(self, path: Path, target_lufs: float, reachable_lufs: float) -> None:
        self.highest_lufs = math.floor(reachable_lufs * 10) / 10
        message = f"At {target_lufs:g} LUFS the peaks of this clip would distort."
        super().__init__(Problem(message, f"Choose {self.highest_lufs:g} or lower.", path))


def prepare_clip(path: str | Path, *, target_lufs: float | None = None) -> Clip:
    """Keep an MP3's frames. Encode other formats, and any clip with `target_lufs`, as FLAC."""
    path = Path(path)
    data = read_bytes(path, limit_mb=MAX_AUDIO_MB)
    with attribute_errors_to_file(path):
        if not data:
            raise InvalidAudioError("The file is empty.")
        data = mp3.strip_leading_tags(data)
        if (format_name := detect_format(data)) == "mp3":
            data = mp3.extract_mp3_frames(data)
        samples, rate, is_lossless = decode_clip(data, format_name)
        if format_name == "mp3" and target_lufs is None:
            return build_clip(data, ".mp3", samples, rate)
        keep_24_bits = is_lossless and not flac.is_16_bit(samples)
        samples, rate = flac.resample_to_standard_rate(samples, rate)
        samples = flac.attenuate_to_full_scale(samples)
        if target_lufs is not None:
            samples = _normalize_loudness(path, samples, rate, target_lufs)
        samples = flac.quantize_samples(samples, keep_24_bits=keep_24_bits)
        return build_clip(flac.encode_flac(samples, rate), ".flac", samples, rate)


def build_clip(data: bytes, suffix: str, samples: Samples, rate: int) -> Clip:
    """Return a Clip of `data`, with the duration and loudness of its decoded `samples`."""
    return Clip(data, suffix, len(samples) / rate, _measure_audible_loudness(samples, rate))


def _measure_audible_loudness(samples: Samples, rate: int) -> float | None:
    if np.array_equal(samples[1:], samples[:-1]):
        raise InvalidAudioError("The audio is silent.", "Check that the right part was exported.")
    lufs = loudness.measure_integrated_loudness(samples, rate)
    if lufs == -math.inf:
        message = f"The audio is effectively silent (below {loudness.ABSOLUTE_GATE_LUFS:.0f} LUFS)."
        remedy = "Check that the right part was exported, or make it louder."
        raise InvalidAudioError(message, remedy)
    return lufs


def _normalize_loudness(path: Path, samples: Samples, rate: int, target_lufs: float) -> Samples:
    if not target_lufs >= MIN_TARGET_LUFS:
        message = f"The target loudness of {target_lufs:g} LUFS is too low."
        raise InvalidAudioError(message, f"Choose {MIN_TARGET_LUFS:g} or more; -23 is usual.")
    lufs = _measure_audible_loudness(samples, rate)
    if lufs is None:
        message = f"The clip is shorter than {loudness.BLOCK_S} s, so it can't be normalised."
        raise InvalidAudioError(message, "Add silence at its end, or remove normalize_lufs.")
    headroom_db = -loudness.measure_true_peak_db(samples, rate)
    gain_db = 0.0
    # Gain moves quiet blocks across the loudness gate, so one iteration may miss the target.
    for _ in range(_MAX_GAIN_ITERATIONS):
        if abs(target_lufs - lufs) < _TARGET_TOLERANCE_LU:
            break
        required_gain_db = gain_db + target_lufs - lufs
        gain_db = min(required_gain_db, headroom_db)
        lufs = _measure_audible_loudness(_apply_gain(samples, gain_db), rate) or lufs
        if required_gain_db > headroom_db and lufs < target_lufs - _TARGET_TOLERANCE_LU:
            raise ClippingError(path, target_lufs, lufs)
    if gain_db > headroom_db + _TARGET_TOLERANCE_LU:
        raise ClippingError(path, target_lufs, lufs + headroom_db)
    return _apply_gain(samples, gain_db)


def _apply_gain(samples: Samples, gain_db: float) -> Samples:
    return samples * np.float32(10 ** (gain_db / 20))
