"""Cached filter banks, tested against librosa's."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from stimuli.audio.features.settings import FRAME_LENGTH, MEL_BAND_COUNT, SAMPLE_RATE

Float32Array = NDArray[np.float32]

FFT_FREQUENCIES = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE)
A0_HZ = 27.5
OCTAVE_COUNT, BINS_PER_OCTAVE = 7, 36
WAVELET_LENGTH = 1024
_C1_HZ = 440 * 2 ** (-45 / 12)


def build_hann_window(length: int) -> NDArray[np.float64]:
    return 0.5 + 0.5 * np.cos(np.linspace(-np.pi, np.pi, length + 1)[:-1])


@cache
def build_mel_bank() -> Float32Array:
    """Return (bands, bins): equal-area triangles on Slaney's mel scale, linear up to 1 kHz."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, MEL_BAND_COUNT + 2)
    edge_frequencies = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    triangles = [
        np.interp(FFT_FREQUENCIES, edges, [0, 2 / (edges[2] - edges[0]), 0])
        for edges in np.lib.stride_tricks.sliding_window_view(edge_frequencies, 3)
    ]
    return np.array(triangles, np.float32)


@cache
def build_dct_matrix(coefficient_count: int) -> Float32Array:
    """Return the first `coefficient_count` rows of the orthonormal DCT-II over the mel bands."""
    basis = fft.dct(np.eye(MEL_BAND_COUNT), axis=0, norm="ortho")
    return basis[:coefficient_count].astype(np.float32)


@cache
def build_chroma_bank(chroma_bins: int, tuning: float) -> Float32Array:
    """Return (chroma_bins, FFT bins): a Gaussian per pitch class, weighted towards octave 5."""
    frequencies = np.arange(1, len(FFT_FREQUENCIES) + 1) * SAMPLE_RATE / FRAME_LENGTH
    pitch = chroma_bins * np.log2(frequencies / A0_HZ) - tuning
    pitch = np.insert(pitch, 0, pitch[0] - 1.5 * chroma_bins)
    pitch, width = pitch[:-1], np.maximum(np.diff(pitch), 1)
    offsets = pitch - np.arange(chroma_bins)[:, None]
    distance = (offsets + chroma_bins / 2) % chroma_bins - chroma_bins / 2
    gaussians = np.exp(-2 * (distance / width) ** 2)
    octave_weights = np.exp(-((pitch / chroma_bins - 5) ** 2) / 8)
    bank = gaussians / np.linalg.norm(gaussians, axis=0) * octave_weights
    # As in librosa, 12 chroma bins start at C and 6 start at A.
    return np.roll(bank, -3 * (chroma_bins // 12), axis=0).astype(np.float32)


@cache
def build_chroma_mapping(chroma_bins: int) -> Float32Array:
    """Return (chroma_bins, constant-Q bins): 1 where a bin belongs to a pitch class, from C."""
    width = BINS_PER_OCTAVE // chroma_bins
    pitch_classes = (np.arange(OCTAVE_COUNT * BINS_PER_OCTAVE) + width // 2) // width % chroma_bins
    return (pitch_classes == np.arange(chroma_bins)[:, None]).astype(np.float32)


@cache
def build_tonnetz_basis() -> NDArray[np.float64]:
    """Return (6, 12): each pitch class on the circles of fifths, minor thirds and major thirds."""
    angles = np.outer([7 / 6, 3 / 2, 2 / 3], np.pi * np.arange(12))
    radii = np.array([[1], [1], [0.5]])
    return np.hstack([radii * np.sin(angles), radii * np.cos(angles)]).reshape(6, 12)


@cache
def build_wavelet_bank(tuning: float) -> tuple[NDArray[np.complex64], NDArray[np.float64]]:
    """Return the top octave's filter spectra (filters, bins), and the filter lengths in samples.

    Each lower octave uses the same filters at half the sample rate. Rounding matches librosa's,
    because it determines which coefficients are dropped as negligible.
    """
    min_frequency = _C1_HZ * 2 ** (tuning / BINS_PER_OCTAVE) * 2 ** (OCTAVE_COUNT - 1)
    frequencies = min_frequency * 2 ** (np.arange(BINS_PER_OCTAVE) / BINS_PER_OCTAVE)
    two_bin_ratio = 2 ** (2 / BINS_PER_OCTAVE)
    lengths = (two_bin_ratio + 1) / (two_bin_ratio - 1) * SAMPLE_RATE / frequencies
    kernels = np.zeros((BINS_PER_OCTAVE, WAVELET_LENGTH), np.complex64)
    for kernel, length, frequency in zip(kernels, lengths, frequencies, strict=True):
        time = np.arange(-length // 2, length // 2)
        window, start = build_hann_window(len(time)), (WAVELET_LENGTH - len(time)) // 2
        tone = np.exp(2j * np.pi * frequency / SAMPLE_RATE * time)
        kernel[start : start + len(time)] = tone * window / window.sum()
    kernels *= lengths[:, None] / WAVELET_LENGTH
    spectra = fft.fft(kernels)[:, : WAVELET_LENGTH // 2 + 1]
    magnitudes = np.abs(spectra)
    sorted_magnitudes = np.sort(magnitudes)
    cumulative_shares = np.cumsum(sorted_magnitudes / magnitudes.sum(axis=1, keepdims=True), axis=1)
    thresholds = sorted_magnitudes[range(BINS_PER_OCTAVE), (cumulative_shares < 0.01).sum(axis=1)]
    return np.where(magnitudes >= thresholds[:, None], spectra, 0), lengths
