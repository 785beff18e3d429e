"""Synthesized listening checks. The files of one check differ only in their samples."""

import io
from functools import cache

import numpy as np
import soundfile
from numpy.typing import NDArray

from stimuli.audio.clips.preparing import Clip, build_clip

BEEP_COUNTS = range(2, 8)
HUGGINS_POSITIONS = range(3)

_BEEP_RATE = 16_000
_SOUND_CHECK_S = 4.5
# Audio outputs that resume from standby drop the start of a clip.
_FIRST_BEEP_S = 0.5
_BEEP_INTERVAL_S = 0.57
_BEEP_S = 0.22
# Within a phone speaker's range, and below the frequencies of age-related hearing loss.
_BEEP_HZ = 880
_BEEP_PEAK = 0.16

_NOISE_RATE = 22_050
_NOISE_RMS = 0.05
_INVERTED_HZ = (564, 636)
_CALIBRATION_S = 4


@cache
def synthesize_sound_check(beep_count: int) -> Clip:
    """Return `beep_count` evenly spaced beeps in a WAV file of fixed length."""
    if beep_count not in BEEP_COUNTS:
        raise ValueError(f"beep_count must be from 2 to 7, not {beep_count}")
    phase = 2 * np.pi * _BEEP_HZ * np.arange(round(_BEEP_S * _BEEP_RATE)) / _BEEP_RATE
    beep = _apply_fades(np.sin(phase) + 0.2 * np.sin(2 * phase), round(0.02 * _BEEP_RATE))
    samples = np.zeros(round(_SOUND_CHECK_S * _BEEP_RATE))
    for beep_index in range(beep_count):
        start = round((_FIRST_BEEP_S + beep_index * _BEEP_INTERVAL_S) * _BEEP_RATE)
        samples[start : start + len(beep)] = _BEEP_PEAK * beep
    return _encode_wav_clip(samples[np.newaxis], _BEEP_RATE)


def synthesize_huggins_trial(position: int, seed: int) -> Clip:
    """Return one trial of the headphone test of Milne et al. (2021): three 1 s noises, 1 s apart.

    In the noise at `position`, the right channel is phase-inverted from 564 to 636 Hz, which is
    heard as a faint tone over headphones. Each trial needs a different `seed`.
    """
    if position not in HUGGINS_POSITIONS:
        raise ValueError(f"position must be 0, 1 or 2, not {position}")
    generator = np.random.default_rng(seed)
    channels = np.zeros((2, 5, _NOISE_RATE))
    for interval in HUGGINS_POSITIONS:
        noise = generator.standard_normal(_NOISE_RATE)
        spectra = np.fft.rfft([noise, noise]) * _NOISE_RMS / noise.std()
        if interval == position:
            # The noise lasts 1 s, so a bin's index is its frequency in Hz.
            spectra[1, _INVERTED_HZ[0] : _INVERTED_HZ[1] + 1] *= -1
        channels[:, 2 * interval] = _apply_fades(np.fft.irfft(spectra), round(0.005 * _NOISE_RATE))
    return _encode_wav_clip(channels.reshape(2, -1), _NOISE_RATE)


def synthesize_calibration_noise() -> Clip:
    """Return diotic noise at the level of the headphone test's trials, for setting the volume."""
    noise = np.random.default_rng(0).normal(0, _NOISE_RMS, _CALIBRATION_S * _NOISE_RATE)
    channels = _apply_fades(np.array([noise, noise]), round(0.25 * _NOISE_RATE))
    return _encode_wav_clip(channels, _NOISE_RATE)


def _apply_fades(signal: NDArray[np.float64], fade_length: int) -> NDArray[np.float64]:
    edge_distance = np.arange(signal.shape[-1])
    edge_distance = np.minimum(edge_distance, edge_distance[::-1])
    return signal * np.sin(np.pi / 2 * np.minimum(edge_distance / fade_length, 1)) ** 2


def _encode_wav_clip(channels: NDArray[np.float64], rate: int) -> Clip:
    pcm = np.rint(channels.T * 2**15).astype(np.int16, order="C")
    file = io.BytesIO()
    soundfile.write(file, pcm, rate, "PCM_16", format="WAV")
    return build_clip(file.getvalue(), ".wav", (pcm / 2**15).astype(np.float32), rate)
