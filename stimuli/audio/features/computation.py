"""A segment's feature vector: the mean and SD over frames of each row of each feature family."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from stimuli.audio.features import filters, spectrum
from stimuli.audio.features.constant_q import ConstantQTransform
from stimuli.audio.features.filters import Float32Array
from stimuli.audio.features.settings import FRAME_LENGTH, HOP_LENGTH, SAMPLE_RATE, FeatureSettings

FeatureRows = NDArray[Any]

# Krumhansl and Kessler's (1982) probe-tone ratings, for the tonic C.
_MAJOR_PROFILE = (6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88)
_MINOR_PROFILE = (6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17)
_CENS_THRESHOLDS = np.array([0.05, 0.1, 0.2, 0.4], np.float32)[:, None, None]
_CENS_SMOOTHING = filters.build_hann_window(42)[1:] / 21
# Well above the relative difference between the fast transform's chroma and librosa's.
_THRESHOLD_TOLERANCE = 1e-5
# Music's chroma sums to hundreds of times its RMS. At a much lower ratio, as in silence with a DC
# offset, the energy lies outside the seven octaves and rounding error dominates the chroma.
_MIN_CHROMA_TO_RMS_RATIO = 20


def compute_features(signal: Float32Array, settings: FeatureSettings) -> NDArray[np.float64]:
    """Return `settings.names` for a mono `signal` at SAMPLE_RATE, then any bpm and key index."""
    chroma_bins = settings.chroma_bins
    spectra = spectrum.compute_stft_magnitudes(signal)
    frame_maxima = spectra.max(axis=1)
    tuning = spectrum.estimate_tuning(spectra, frame_maxima, filters.BINS_PER_OCTAVE)
    transform = ConstantQTransform(signal, tuning)
    centroid, bandwidth = spectrum.compute_centroid_and_bandwidth(spectra)
    rows = {"spectral_centroid": centroid, "spectral_bandwidth": bandwidth}
    rows["spectral_rolloff"] = spectrum.compute_rolloff(spectra)
    rows["spectral_contrast"] = spectrum.compute_contrast(spectra)

    power = np.square(spectra, out=spectra)
    tuning = spectrum.estimate_tuning(power, np.square(frame_maxima), chroma_bins)
    chroma_bank = filters.build_chroma_bank(chroma_bins, tuning)
    rows["chroma_stft"] = _normalize_frames(chroma_bank @ power.T, np.inf)
    mel_db = spectrum.compute_mel_db(power)
    rows["mfcc"] = filters.build_dct_matrix(settings.mfccs) @ mel_db

    rows["zcr"], rows["rmse"] = _compute_zcr_and_rms(signal)
    chroma, semitone_chroma = _compute_chromas(transform, chroma_bins, rows["rmse"])
    rows["chroma_cqt"] = _normalize_frames(chroma, np.inf)
    rows["chroma_cens"] = _compute_cens(chroma)
    rows["tonnetz"] = filters.build_tonnetz_basis() @ _normalize_frames(semitone_chroma, 1)

    values = [
        statistic(np.atleast_2d(rows[family]), axis=1, dtype=float)
        for family in settings.family_sizes
        for statistic in (np.mean, np.std)
    ]
    if settings.bpm_and_key:
        mean_chroma = _normalize_frames(semitone_chroma, np.inf).mean(1)
        values.append(np.array([_estimate_tempo(mel_db), _estimate_key_index(mean_chroma)]))
    return np.concatenate(values)


def _estimate_key_index(chroma: FeatureRows) -> int:
    """Return the index in KEYS of the profile that correlates best with a mean 12-bin `chroma`."""
    modes = _MAJOR_PROFILE, _MINOR_PROFILE
    profiles = np.array([np.roll(mode, tonic) for mode in modes for tonic in range(12)])
    profiles -= profiles.mean(axis=1, keepdims=True)
    return int((profiles @ chroma / np.linalg.norm(profiles, axis=1)).argmax())


def _estimate_tempo(mel_db: FeatureRows) -> float:
    """Return the tempo in beats per minute."""
    # Imported lazily: the import takes longer than measuring several files.
    import librosa

    onsets = librosa.onset.onset_strength(S=mel_db, sr=SAMPLE_RATE, hop_length=HOP_LENGTH)
    return librosa.feature.tempo(onset_envelope=onsets, sr=SAMPLE_RATE, hop_length=HOP_LENGTH)[0]


def _normalize_frames(rows: FeatureRows, order: float) -> FeatureRows:
    """Divide each frame by its norm of `order`. Frames with a zero norm are unchanged."""
    norms = np.linalg.norm(rows.astype(float), order, axis=0)
    return (rows / np.where(norms < spectrum.FLOAT32_TINY, 1, norms)).astype(rows.dtype)


def _compute_chromas(
    transform: ConstantQTransform, chroma_bins: int, rms: FeatureRows
) -> tuple[Float32Array, Float32Array]:
    """Return chroma with `chroma_bins` and with 12 bins. Recomputes rounding-sensitive frames."""
    magnitudes, mapping = transform.compute_magnitudes(), filters.build_chroma_mapping(chroma_bins)
    chroma = mapping @ magnitudes
    # One value on the wrong side of a threshold can change a CENS statistic by over 0.1%.
    margins = np.abs(_normalize_frames(chroma, 1) - _CENS_THRESHOLDS)
    needs_exact = (margins < _THRESHOLD_TOLERANCE * _CENS_THRESHOLDS).any(axis=(0, 1))
    needs_exact |= chroma.sum(axis=0) < _MIN_CHROMA_TO_RMS_RATIO * rms
    if needs_exact.any():
        magnitudes[:, needs_exact] = transform.compute_exact_magnitudes(np.flatnonzero(needs_exact))
        # This memory layout reproduces librosa's order of summation.
        chroma = (np.ascontiguousarray(magnitudes.T) @ mapping.T).T
    return chroma, chroma if chroma_bins == 12 else filters.build_chroma_mapping(12) @ magnitudes


def _compute_cens(chroma: Float32Array) -> FeatureRows:
    normalized = _normalize_frames(chroma, 1)
    levels = (normalized > _CENS_THRESHOLDS).sum(axis=0) / 4
    half_window = len(_CENS_SMOOTHING) // 2
    smoothed = [np.convolve(row, _CENS_SMOOTHING)[half_window:-half_window] for row in levels]
    return _normalize_frames(np.array(smoothed), 2)


@njit(cache=True, nogil=True, fastmath=True)
def _compute_zcr_and_rms(signal: Float32Array) -> NDArray[np.float64]:
    """Return (2, frames): zero-crossing rate and RMS. Sums each hop once for four frames."""
    frame_count, hops_per_frame = 1 + len(signal) // HOP_LENGTH, FRAME_LENGTH // HOP_LENGTH
    totals = np.zeros((2, frame_count))
    sign_threshold = np.float32(-1e-10)
    for hop_index in range((len(signal) + HOP_LENGTH - 1) // HOP_LENGTH):
        start = hop_index * HOP_LENGTH
        hop_samples = signal[start : start + HOP_LENGTH]
        crossings, energy = 0, 0.0
        for n in range(len(hop_samples) - 1):
            crossings += (hop_samples[n] < sign_threshold) != (hop_samples[n + 1] < sign_threshold)
        for n in range(len(hop_samples)):
            energy += np.float64(hop_samples[n]) ** 2
        was_negative = signal[max(0, start - 1)] < sign_threshold
        has_boundary_crossing = was_negative != (hop_samples[0] < sign_threshold)
        end_frame = hop_index + hops_per_frame // 2 + 1
        for frame in range(max(0, end_frame - hops_per_frame), min(frame_count, end_frame)):
            totals[0, frame] += crossings + (has_boundary_crossing and frame != end_frame - 1)
            totals[1, frame] += energy
    totals /= FRAME_LENGTH
    totals[1] = np.sqrt(totals[1])
    return totals
