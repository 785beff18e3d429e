"""The constant-Q transform: seven octaves of 36 bins, each at half the previous sample rate.

librosa computes a 1024-point FFT of every frame of every octave, and its filters then use about
120 of the bins. Here only those bins are computed, once per hop. Frames are not windowed, so a
frame's spectrum is the sum of its hops' spectra, each multiplied by the twiddle factor of its
delay.
"""

from functools import cache

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import csr_array

from stimuli.audio.features import filters
from stimuli.audio.features.filters import BINS_PER_OCTAVE, WAVELET_LENGTH, Float32Array
from stimuli.audio.features.settings import HOP_LENGTH
from stimuli.audio.sound import resample_signal

# All the bins that any filter uses, at any tuning.
USED_BINS = np.arange(90, 207)
_ANGULAR_FREQUENCIES = 2 * np.pi * USED_BINS / WAVELET_LENGTH
_BATCH_SIZE = 256


class ConstantQTransform:
    def __init__(self, signal: Float32Array, tuning: float) -> None:
        filter_spectra, self._filter_lengths = filters.build_wavelet_bank(tuning)
        self._filter_spectra = filter_spectra[:, USED_BINS]
        self._octaves = [signal]
        for _ in range(filters.OCTAVE_COUNT - 1):
            signal = resample_signal(signal, 2, 1)
            self._octaves.append(np.divide(signal, np.sqrt(0.5), out=signal, casting="same_kind"))
        self.frame_count = 1 + len(self._octaves[0]) // HOP_LENGTH

    def compute_magnitudes(self) -> Float32Array:
        """Return shape (bins, frames), lowest bin first. Equal to librosa's up to rounding."""
        magnitudes = np.empty((len(self._octaves), BINS_PER_OCTAVE, self.frame_count), np.float32)
        bank = self._filter_spectra / np.sqrt(self._filter_lengths)[:, None]
        for octave, signal in enumerate(self._octaves):
            hop = HOP_LENGTH >> octave
            hop_count = self.frame_count + WAVELET_LENGTH // hop - 1
            sums, differences = _fold_hops(signal, hop, hop_count)
            cosines, sines, twiddles = _build_hop_transform(hop)
            # A hop's phase is relative to its centre, and a frame's to its start.
            weights = (bank * np.exp(-0.5j * (hop - 1) * _ANGULAR_FREQUENCIES)).astype(np.complex64)
            real, imaginary = cosines @ sums.T, sines @ differences.T
            _apply_filters(real, imaginary, twiddles, weights, magnitudes[-1 - octave])
        return magnitudes.reshape(-1, self.frame_count)

    def compute_exact_magnitudes(self, frame_indices: NDArray[np.intp]) -> Float32Array:
        """Return the magnitudes at `frame_indices` by full FFTs, with librosa's rounding."""
        magnitudes = np.empty((len(self._octaves), BINS_PER_OCTAVE, len(frame_indices)), np.float32)
        for octave, signal in enumerate(self._octaves):
            bank = csr_array((self._filter_spectra * np.sqrt(2.0**octave)).astype(np.complex64))
            frames = sliding_window_view(np.pad(signal, WAVELET_LENGTH // 2), WAVELET_LENGTH)
            for batch_start in range(0, len(frame_indices), _BATCH_SIZE):
                batch = slice(batch_start, batch_start + _BATCH_SIZE)
                starts = frame_indices[batch] * (HOP_LENGTH >> octave)
                spectra = np.fft.rfft(frames[starts].astype(float))[:, USED_BINS]
                response = bank @ spectra.astype(np.complex64).T
                response /= np.sqrt(self._filter_lengths * 2**octave)[:, None]
                magnitudes[-1 - octave, :, batch] = np.abs(response)
        return magnitudes.reshape(-1, len(frame_indices))


@cache
def _build_hop_transform(hop: int) -> tuple[Float32Array, Float32Array, NDArray[np.complex64]]:
    """Return the DFT basis for half a folded hop, and twiddles for delays of 1, 2, 4... hops."""
    angles = np.outer(_ANGULAR_FREQUENCIES, (hop - 1) / 2 - np.arange(hop // 2))
    delays = hop * 2 ** np.arange(round(np.log2(WAVELET_LENGTH / hop)))
    twiddles = np.exp(-1j * np.outer(_ANGULAR_FREQUENCIES, delays)).astype(np.complex64)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32), twiddles


@njit(cache=True, nogil=True)
def _fold_hops(signal: Float32Array, hop: int, hop_count: int) -> tuple[Float32Array, Float32Array]:
    """Return each hop's first half ± its reversed second half, which halves the DFT's cost."""
    sums = np.zeros((hop_count, hop // 2), np.float32)
    differences, partial_hop = np.zeros_like(sums), np.zeros(hop, np.float32)
    padding_hop_count, full_hop_count = WAVELET_LENGTH // 2 // hop, len(signal) // hop
    for n in range(len(signal) - full_hop_count * hop):
        partial_hop[n] = signal[full_hop_count * hop + n]
    for index in range(min(full_hop_count + 1, hop_count - padding_hop_count)):
        hop_samples = signal[index * hop :] if index < full_hop_count else partial_hop
        hop_sums = sums[padding_hop_count + index]
        hop_differences = differences[padding_hop_count + index]
        for n in range(hop // 2):
            sample, mirrored_sample = hop_samples[n], hop_samples[np.uintp(hop - 1 - n)]
            hop_sums[n], hop_differences[n] = sample + mirrored_sample, sample - mirrored_sample
    return sums, differences


@njit(cache=True, nogil=True, fastmath=True)
def _apply_filters(
    real: Float32Array,
    imaginary: Float32Array,
    twiddles: NDArray[np.complex64],
    weights: NDArray[np.complex64],
    magnitudes: Float32Array,
) -> None:
    """Write `magnitudes` from the hop spectra `real` and `imaginary`, which are overwritten."""
    filter_count, frame_count = magnitudes.shape
    sum_x, sum_y = np.zeros_like(magnitudes), np.zeros_like(magnitudes)
    buffers = np.empty((2, real.shape[1]), np.float32)
    for bin_index in range(len(real)):
        x, y, next_x, next_y = real[bin_index], imaginary[bin_index], buffers[0], buffers[1]
        valid_count, delay = len(x), 1
        for twiddle in twiddles[bin_index]:
            valid_count -= delay
            delayed_x, delayed_y = x[delay:], y[delay:]
            # LLVM does not vectorise these two loops if they are merged.
            for t in range(valid_count):
                next_x[t] = x[t] + twiddle.real * delayed_x[t] - twiddle.imag * delayed_y[t]
            for t in range(valid_count):
                next_y[t] = y[t] + twiddle.real * delayed_y[t] + twiddle.imag * delayed_x[t]
            x, y, next_x, next_y, delay = next_x, next_y, x, y, 2 * delay
        for filter_index in range(filter_count):
            weight = weights[filter_index, bin_index]
            output_x, output_y = sum_x[filter_index], sum_y[filter_index]
            for t in range(frame_count if weight != 0 else 0):
                output_x[t] += weight.real * x[t] - weight.imag * y[t]
                output_y[t] += weight.real * y[t] + weight.imag * x[t]
    for row in range(filter_count):
        for t in range(frame_count):
            # The squared amplitudes of a decaying note underflow in single precision.
            power = np.float64(sum_x[row, t]) ** 2 + np.float64(sum_y[row, t]) ** 2
            magnitudes[row, t] = np.sqrt(power)
