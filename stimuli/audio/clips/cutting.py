"""Segment extraction at the original loudness, with a short fade at each end."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stimuli.audio.formats import flac, mp3
from stimuli.audio.formats.streaming import read_excerpts
from stimuli.audio.loudness import measure_integrated_loudness, measure_true_peak_db
from stimuli.audio.sound import Samples, attribute_errors_to_file

FADE_S = 0.05
# Lossy audio exceeds full scale slightly, which players clip. A higher peak means unscaled samples.
_MAX_OVERSHOOT = 2.0
_ENCODERS = {".flac": flac.encode_flac, ".mp3": mp3.encode_mp3}


@dataclass(frozen=True)
class ClipMeasurement:
    """`max_lufs` is the loudness at a true peak of 0 dB; infinite for an MP3 or if unmeasurable."""

    duration_s: float
    max_lufs: float


def _apply_fades(samples: Samples, rate: int) -> Samples:
    fade_length = min(round(FADE_S * rate), len(samples) // 2)
    ramp = np.sin(np.linspace(0, np.pi / 2, fade_length, dtype=np.float32))[:, None] ** 2
    faded = samples.copy()
    faded[:fade_length] *= ramp
    faded[len(faded) - fade_length :] *= ramp[::-1]
    return faded


def cut_clips(
    source_path: Path, spans_by_path: dict[Path, tuple[float, float]], *, may_end_early: bool
) -> dict[Path, ClipMeasurement]:
    """Write each (start, end) span of `source_path` as untagged FLAC or MP3, by suffix."""
    spans = sorted(set(spans_by_path.values()))
    excerpts = read_excerpts(source_path, spans, mono=False, may_end_early=may_end_early)
    measurements = {}
    with attribute_errors_to_file(source_path):
        for span, (samples, rate) in zip(spans, excerpts, strict=True):
            samples, rate = flac.resample_to_standard_rate(_apply_fades(samples, rate), rate)
            if np.abs(samples).max(initial=0) > _MAX_OVERSHOOT:
                samples = flac.attenuate_to_full_scale(samples)
            samples = flac.quantize_samples(samples, keep_24_bits=False)
            paths = [path for path in spans_by_path if spans_by_path[path] == span]
            suffixes = {path.suffix for path in paths}
            encoded = {suffix: _ENCODERS[suffix](samples, rate) for suffix in suffixes}
            for path in paths:
                path.write_bytes(encoded[path.suffix])
                max_lufs = _measure_max_lufs(samples, rate) if path.suffix == ".flac" else math.inf
                measurements[path] = ClipMeasurement(len(samples) / rate, max_lufs)
    return measurements


def _measure_max_lufs(samples: Samples, rate: int) -> float:
    loudness = measure_integrated_loudness(samples, rate)
    if loudness is None or loudness == -math.inf:
        return math.inf
    return loudness - measure_true_peak_db(samples, rate)
