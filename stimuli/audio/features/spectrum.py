"""The STFT and the features derived from it. Spectra have shape (frames, bins)."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from stimuli.audio.features import filters
from stimuli.audio.features.filters import A0_HZ, FFT_FREQUENCIES, Float32Array
from stimuli.audio.features.settings import FRAME_LENGTH, HOP_LENGTH, SAMPLE_RATE

Float64Array = NDArray[np.float64]
Int32Array = NDArray[np.int32]

_WINDOW = filters.build_hann_window(FRAME_LENGTH)
_BIN_HZ = SAMPLE_RATE / FRAME_LENGTH
# Frames per FFT call, so that the buffers stay in the CPU cache.
_BATCH_SIZE = 16
_LANE_COUNT = 128
_MIN_PITCH_BIN, _END_PITCH_BIN = np.searchsorted(FFT_FREQUENCIES, [150, 4000]).tolist()
_TUNING_BIN_EDGES = np.linspace(-0.5, 0.5, 101)
_OCTAVE_STARTS = np.searchsorted(FFT_FREQUENCIES, 200 * 2 ** np.arange(6)) - 1
_OCTAVE_BAND_EDGES = [0, *_OCTAVE_STARTS.tolist(), len(FFT_FREQUENCIES)]
FLOAT32_TINY = float(np.finfo(np.float32).tiny)


def compute_stft_magnitudes(signal: Float32Array) -> Float32Array:
    """Return STFT magnitudes. Uses float64, because float32 noise distorts spectral contrast."""
    padded = np.pad(signal, FRAME_LENGTH // 2)
    stft = np.empty((1 + len(signal) // HOP_LENGTH, len(FFT_FREQUENCIES)), np.float32)
    frames = np.empty((_BATCH_SIZE, FRAME_LENGTH))
    spectra = np.empty((_BATCH_SIZE, len(FFT_FREQUENCIES)), np.complex128)
    for start in range(0, len(stft), _BATCH_SIZE):
        batch_length = min(_BATCH_SIZE, len(stft) - start)
        _fill_frames(padded[start * HOP_LENGTH :], _WINDOW, frames[:batch_length])
        np.fft.rfft(frames[:batch_length], out=spectra[:batch_length])
        np.abs(spectra[:batch_length].astype(np.complex64), out=stft[start : start + batch_length])
    return stft


@njit(cache=True, nogil=True)
def _fill_frames(signal: Float32Array, window: Float64Array, frames: Float64Array) -> None:
    for frame in range(len(frames)):
        source, target = signal[frame * HOP_LENGTH :], frames[frame]
        for n in range(FRAME_LENGTH):
            target[n] = source[n] * window[n]


@njit(cache=True, nogil=True, fastmath=True)
def compute_centroid_and_bandwidth(spectra: Float32Array) -> Float64Array:
    """Return shape (2, frames): spectral centroid and bandwidth, in Hz."""
    moments = np.zeros((2, len(spectra)))
    bins = np.arange(spectra.shape[1]).astype(np.float32)
    for frame in range(len(spectra)):
        magnitudes = spectra[frame]
        total = moment = spread = np.float32(0)
        for k in range(len(magnitudes)):
            total += magnitudes[k]
            moment += magnitudes[k] * bins[k]
        if total < FLOAT32_TINY:
            continue
        centroid = moment / total
        for k in range(len(magnitudes)):
            spread += magnitudes[k] * (bins[k] - centroid) * (bins[k] - centroid)
        moments[0, frame], moments[1, frame] = centroid, np.sqrt(spread / total)
    return moments * _BIN_HZ


@njit(cache=True, nogil=True)
def compute_rolloff(spectra: Float32Array) -> Float64Array:
    """Return each frame's 85% roll-off frequency, with the rounding of np.cumsum."""
    frame_count, bin_count = spectra.shape
    rolloff_bins, cumulative_sums = np.empty(frame_count), np.empty((4, bin_count), np.float32)
    # Interleaving four frames' cumulative sums hides the latency of each addition.
    for batch_start in range(0, frame_count, 4):
        a, b = spectra[batch_start], spectra[min(batch_start + 1, frame_count - 1)]
        c = spectra[min(batch_start + 2, frame_count - 1)]
        d = spectra[min(batch_start + 3, frame_count - 1)]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for k in range(bin_count):
            sum_a, sum_b, sum_c, sum_d = sum_a + a[k], sum_b + b[k], sum_c + c[k], sum_d + d[k]
            cumulative_sums[0, k] = sum_a
            cumulative_sums[1, k] = sum_b
            cumulative_sums[2, k] = sum_c
            cumulative_sums[3, k] = sum_d
        for lane in range(min(4, frame_count - batch_start)):
            sums = cumulative_sums[lane]
            rolloff_bins[batch_start + lane] = np.searchsorted(sums, np.float32(0.85) * sums[-1])
    return rolloff_bins * _BIN_HZ


def compute_contrast(spectra: Float32Array) -> Float64Array:
    """Return shape (bands, frames): dB between the lowest and highest 2% of each octave's bins."""
    peaks, valleys = np.empty((2, len(_OCTAVE_BAND_EDGES) - 1, len(spectra)))
    for band, (start, end) in enumerate(pairwise(_OCTAVE_BAND_EDGES)):
        quantile_count = max(1, round(0.02 * (end - start + 1)))
        # Non-negative floats sort like their bit patterns, which compare faster.
        extremes = _select_extremes(spectra.view(np.int32), start, end, quantile_count)
        valleys[band], peaks[band] = extremes.view(np.float32).mean(axis=1)
    return _convert_to_db(peaks) - _convert_to_db(valleys)


@njit(cache=True, nogil=True)
def _select_extremes(rows: Int32Array, start: int, end: int, count: int) -> Int32Array:
    """Return (2, count, rows): the `count` smallest and largest of `rows[:, start:end]`.

    A partial insertion sort, branch-free and vectorised across rows.
    """
    extremes = np.empty((2, count, len(rows)), np.int32)
    smallest = np.empty((count, _LANE_COUNT), np.int32)
    largest = np.empty((count, _LANE_COUNT), np.int32)
    low, high = np.empty(_LANE_COUNT, np.int32), np.empty(_LANE_COUNT, np.int32)
    for batch_start in range(0, len(rows), _LANE_COUNT):
        lane_count = min(_LANE_COUNT, len(rows) - batch_start)
        smallest[:], largest[:] = 2**31 - 1, 0
        batch = rows[batch_start:]
        for column in range(start, end):
            for n in range(lane_count):
                low[n] = high[n] = batch[n, np.uintp(column)]
            for rank in range(count):
                for n in range(lane_count):
                    stored, candidate = smallest[rank, n], low[n]
                    smallest[rank, n], low[n] = min(stored, candidate), max(stored, candidate)
                for n in range(lane_count):
                    stored, candidate = largest[rank, n], high[n]
                    largest[rank, n], high[n] = max(stored, candidate), min(stored, candidate)
        for rank in range(count):
            for n in range(lane_count):
                extremes[0, rank, batch_start + n] = smallest[rank, n]
                extremes[1, rank, batch_start + n] = largest[rank, n]
    return extremes


def _convert_to_db(power: NDArray[np.floating]) -> NDArray[np.floating]:
    """Convert `power` to dB, floored at 80 dB below the maximum."""
    levels = np.log(np.maximum(power, 1e-10)) * (10 / math.log(10))
    return np.maximum(levels, levels.max() - 80, out=levels)


def compute_mel_db(power: Float32Array) -> NDArray[np.floating]:
    """Return the mel spectrogram of `power` in dB, with shape (bands, frames)."""
    bands = [weights @ power[:, bins].T for weights, bins in _split_mel_bank()]
    return _convert_to_db(np.concatenate(bands))


@cache
def _split_mel_bank() -> list[tuple[Float32Array, slice]]:
    """Split the sparse mel bank into dense blocks of bands, each with its slice of nonzero bins."""
    blocks = []
    for bands in np.split(filters.build_mel_bank(), 8):
        nonzero_bins = np.flatnonzero(bands.any(axis=0))
        bins = slice(nonzero_bins[0], nonzero_bins[-1] + 1)
        blocks.append((bands[:, bins].copy(), bins))
    return blocks


def estimate_tuning(spectra: Float32Array, maxima: Float32Array, bins_per_octave: int) -> float:
    """Return the modal offset of the stronger peaks from A440 tuning, in fractions of a bin.

    `maxima` is each frame's maximum. One peak can change the mode, and with it every chroma
    feature, so rounding matches librosa's.
    """
    frequencies, heights = _find_peaks(spectra, maxima * np.float32(0.1))
    if not len(frequencies):
        return 0.0
    steps = bins_per_octave * np.log2(frequencies[heights >= np.median(heights)] / A0_HZ)
    offsets = steps - np.floor(steps + np.float64(0.5))
    return float(_TUNING_BIN_EDGES[np.histogram(offsets, _TUNING_BIN_EDGES)[0].argmax()])


@njit(cache=True, nogil=True, error_model="numpy")
def _find_peaks(spectra: Float32Array, floors: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the frequency and height of each local maximum, by parabolic interpolation."""
    max_peak_count = len(spectra) * (_END_PITCH_BIN - _MIN_PITCH_BIN + 1) // 2
    frequencies = np.empty(max_peak_count, np.float32)
    heights = np.empty(max_peak_count, np.float32)
    is_peak = np.zeros((_END_PITCH_BIN - _MIN_PITCH_BIN + 7) // 8 * 8, np.uint8)
    peak_words, peak_count = is_peak.view(np.uint64), 0
    for frame in range(len(spectra)):
        row, floor = spectra[frame, _MIN_PITCH_BIN - 1 :], floors[frame]
        for k in range(_END_PITCH_BIN - _MIN_PITCH_BIN):
            is_peak[k] = (row[k + 1] > floor) & (row[k + 1] > row[k]) & (row[k + 1] >= row[k + 2])
        for word in range(len(peak_words)):
            for k in range(8 * word, 8 * word + (8 if peak_words[word] else 0)):
                if is_peak[k]:
                    slope = np.float64(row[k + 2] - row[k]) / 2
                    curvature = np.float64(row[k + 2] + row[k]) - 2 * np.float64(row[k + 1])
                    shift = np.float32(-slope / curvature if abs(slope) < abs(curvature) else 0)
                    frequencies[peak_count] = (k + _MIN_PITCH_BIN + np.float64(shift)) * _BIN_HZ
                    heights[peak_count] = row[k + 1] + np.float32(slope / 2) * shift
                    peak_count += 1
    return frequencies[:peak_count], heights[:peak_count]
