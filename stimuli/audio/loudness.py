"""Integrated loudness and true peak by ITU-R BS.1770.

Samples are frames by channels. Mono counts twice, since a browser plays it in both ears.
pyloudnorm is the tests' reference only: it imports scipy.signal, which takes longer than measuring
a study, and its results differ by 0.004 LU, which would change exported values and clip checksums.
"""

from functools import cache

import numpy as np
import soxr
from numpy.typing import NDArray

from stimuli.audio.sound import Samples

BLOCK_S = 0.4
ABSOLUTE_GATE_LUFS = -70.0

# The standard's shelving and high-pass filters, as (numerator, denominator) at 48 kHz.
_K_NUMERATORS = ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1, -2, 1))
_K_DENOMINATORS = (1, -1.69065929318241, 0.73248077421585), (1, -1.99004745483398, 0.99007225036621)
_OFFSET_DB = -0.691
_FFT_SIZE = 2**15
# NumPy vectorises the FFT across this many windows.
_BATCH_SIZE = 4
_IMPULSE_RESPONSE_S = 0.05
_OVERSAMPLING_FACTOR = 4


def measure_integrated_loudness(samples: Samples, rate: int) -> float | None:
    """Return LUFS: None if `samples` is shorter than BLOCK_S, -inf if every block is gated out."""
    block_length = round(BLOCK_S * rate)
    if len(samples) < block_length:
        return None
    cumulative_energy = np.zeros(len(samples) + 1)
    cumulative_energy[1:] = _compute_weighted_power(samples, rate)
    np.cumsum(cumulative_energy, out=cumulative_energy)
    starts = np.arange(0, len(samples) - block_length + 1, block_length / 4).astype(int)
    energies = cumulative_energy[starts + block_length] - cumulative_energy[starts]
    powers = 2 / samples.shape[1] * energies / block_length
    powers = powers[powers > 10 ** ((ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not powers.size:
        return -np.inf
    return float(_OFFSET_DB + 10 * np.log10(powers[powers > powers.mean() / 10].mean()))


def measure_true_peak_db(samples: Samples, rate: int) -> float:
    """Return the peak of the oversampled waveform, in dB relative to full scale."""
    oversampled_rate = rate * _OVERSAMPLING_FACTOR
    resampler = soxr.ResampleStream(rate, oversampled_rate, samples.shape[1], quality="MQ")
    peak = float(np.abs(samples).max())
    for start in range(0, len(samples), _FFT_SIZE):
        end = start + _FFT_SIZE
        oversampled = resampler.resample_chunk(samples[start:end], last=end >= len(samples))
        peak = max(peak, float(oversampled.max(initial=0)), -float(oversampled.min(initial=0)))
    return float(20 * np.log10(peak))


def _compute_weighted_power(samples: Samples, rate: int) -> Samples:
    """Return the K-weighted signal, squared and summed over channels. Filters by overlap-save."""
    overlap = round(_IMPULSE_RESPONSE_S * rate)
    step = _FFT_SIZE - overlap
    padded = np.pad(np.ascontiguousarray(samples.T), ((0, 0), (overlap, -len(samples) % step)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SIZE, axis=1)[:, ::step]
    power = np.empty((windows.shape[1], step), dtype=np.float32)
    for batch_start in range(0, len(power), _BATCH_SIZE):
        # With the default norm, NumPy would transform in double precision.
        spectra = np.fft.rfft(windows[:, batch_start : batch_start + _BATCH_SIZE], norm="ortho")
        weighted = np.fft.irfft(spectra * _compute_k_response(rate), norm="ortho")[..., overlap:]
        power[batch_start : batch_start + _BATCH_SIZE] = np.square(weighted).sum(axis=0)
    return power.ravel()[: len(samples)]


@cache
def _compute_k_response(rate: int) -> NDArray[np.complex64]:
    """Return the standard's 48 kHz K-weighting response at the FFT bins for `rate`."""
    frequencies = np.minimum(np.fft.rfftfreq(_FFT_SIZE, 1 / rate), 24_000)
    z = np.exp(2j * np.pi * frequencies / 48_000)
    coefficients = zip(_K_NUMERATORS, _K_DENOMINATORS, strict=True)
    stages = [np.polyval(zeros, z) / np.polyval(poles, z) for zeros, poles in coefficients]
    return np.prod(stages, axis=0).astype(np.complex64)
