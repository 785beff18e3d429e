"""Audio samples, float32 of shape (frames, channels) with full scale at 1, and their errors."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from analysis.core.errors import InputError, Problem

Samples = NDArray[np.float32]

MAX_CLIP_MINUTES = 10
# Some programs write 16-bit values as unscaled floats. Larger magnitudes indicate corruption.
_MAX_SAMPLE_MAGNITUDE = 2**16


def validate_samples(samples: Samples) -> None:
    if not -_MAX_SAMPLE_MAGNITUDE <= samples.min() <= samples.max() <= _MAX_SAMPLE_MAGNITUDE:
        message = "The audio has samples that are not numbers (NaN), or are far out of range."
        raise InvalidAudioError(message)


def resample_signal(signal: Samples, rate: int, new_rate: int) -> Samples:
    """Resample a mono `signal` to `new_rate`, rounding its length up as librosa does."""
    if rate == new_rate:
        return signal
    length = math.ceil(len(signal) * (new_rate / rate))
    resampled = soxr.resample(signal, rate, new_rate, quality="HQ")[:length]
    missing_count = length - len(resampled)
    return np.pad(resampled, (0, missing_count)) if missing_count else resampled


class InvalidAudioError(Exception):
    def __init__(self, message: str, remedy: str = "Copy or export the file again.") -> None:
        super().__init__(f"{message} {remedy}")
        self.message, self.remedy = message, remedy


@contextmanager
def attribute_errors_to_file(path: Path) -> Iterator[None]:
    """Convert InvalidAudioError to an InputError that names `path`."""
    try:
        yield
    except InvalidAudioError as error:
        raise InputError(Problem(error.message, error.remedy, path)) from error
