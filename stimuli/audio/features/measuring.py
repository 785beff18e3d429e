"""Segmentation and feature computation for one file: the task that a worker process runs."""

import math
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stimuli.audio.features.settings import SAMPLE_RATE, FeatureSettings
from stimuli.audio.formats.streaming import open_sample_stream, slice_stream
from stimuli.audio.loudness import ABSOLUTE_GATE_LUFS
from stimuli.audio.sound import InvalidAudioError, resample_signal

_SILENT_RMS = 10 ** (ABSOLUTE_GATE_LUFS / 20)


@dataclass(frozen=True)
class FileFeatures:
    """One row of `values` per (start, end) in `spans`, or no rows and an `error` message."""

    spans: list[tuple[float, float]] = field(default_factory=list)
    values: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    silent_segment_count: int = 0
    error: str = ""


def measure_file(path: Path, settings: FeatureSettings) -> FileFeatures:
    # Imported lazily, so that only worker processes load Numba.
    from stimuli.audio.features.computation import compute_features

    spans, rows, silent_count, segment_s = [], [], 0, settings.segment_s
    try:
        with open_sample_stream(path, mono=True) as stream:
            all_spans = ((index * segment_s, (index + 1) * segment_s) for index in count())
            for index, samples in enumerate(slice_stream(stream, all_spans)):
                # An incomplete segment is measured only if it is the whole file.
                if index and len(samples) < math.floor(segment_s * stream.rate):
                    continue
                signal = resample_signal(samples[:, 0], stream.rate, SAMPLE_RATE)
                if signal.std() < _SILENT_RMS:
                    silent_count += 1
                else:
                    start = index * segment_s
                    spans.append((round(start, 6), round(start + len(samples) / stream.rate, 6)))
                    rows.append(compute_features(signal, settings))
    except InvalidAudioError as error:
        return FileFeatures(error=str(error))
    if not rows:
        message = "The audio is silent." if silent_count else "The file contains no sound."
        return FileFeatures(error=message)
    return FileFeatures(spans, np.array(rows, np.float32), silent_count)
