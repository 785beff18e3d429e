"""Sound generators for the demo: a keyboard tone, a drum kit and reverberation."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stimuli.audio.sound import Samples

SAMPLE_RATE = 32_000

_TABLE_SIZE = 8192
_HIGHEST_PARTIAL_HZ = 9_000
_RELEASE_S = 0.06
_REVERB_S = 1.2


@dataclass(frozen=True)
class Timbre:
    """Upper-partial strength, amplitude modulation depth and distortion, each from 0 to 1."""

    brightness: float
    roughness: float
    drive: float


@lru_cache(maxsize=64)
def synthesize_tone(midi_note: int, held_s: float, timbre: Timbre) -> Samples:
    """Return a struck note of `held_s` seconds plus release, whose brightness decays."""
    frequency_hz = 440 * 2 ** ((midi_note - 69) / 12)
    time = np.arange(round((held_s + _RELEASE_S) * SAMPLE_RATE)) / SAMPLE_RATE
    phase = (frequency_hz * time * _TABLE_SIZE).astype(np.int64) % _TABLE_SIZE
    bright_wave = _build_wavetable(frequency_hz, timbre.brightness, timbre.drive)[phase]
    dark_wave = _build_wavetable(frequency_hz, 0.6 * timbre.brightness, 0.7 * timbre.drive)[phase]
    wave = dark_wave + (bright_wave - dark_wave) * np.exp(-time / 0.15)
    # Beating is heard as roughest near 70 Hz, and at slower rates for low notes.
    beating = 1 + 0.8 * timbre.roughness * np.sin(2 * np.pi * min(70, frequency_hz / 4) * time)
    attack = np.minimum(time / 0.008, 1)
    release = np.clip((held_s + _RELEASE_S - time) / _RELEASE_S, 0, 1) ** 2
    decay = 0.3 + 0.7 * np.exp(-time / 0.45)
    return (wave * beating * attack * decay * release).astype(np.float32)


def _build_wavetable(frequency_hz: float, brightness: float, drive: float) -> Samples:
    """Return one period as a wavetable, band-limited after distortion to avoid aliasing."""
    partials = np.arange(1, 25)
    spectrum = np.concatenate([[0], -1j * partials ** (1.8 * brightness - 2.8)])
    wave = np.fft.irfft(spectrum, _TABLE_SIZE)
    spectrum = np.fft.rfft(np.tanh(wave / wave.std() * (0.1 + 4 * drive)))
    spectrum[0] = 0
    wave = np.fft.irfft(spectrum[: int(_HIGHEST_PARTIAL_HZ / frequency_hz) + 1], _TABLE_SIZE)
    return (wave / wave.std()).astype(np.float32)


def synthesize_drums(eighth: int, generator: np.random.Generator) -> Samples:
    """Return the drums for eighth note number `eighth`: a shaker, plus a kick or snare on beats."""
    time = np.arange(round(0.15 * SAMPLE_RATE)) / SAMPLE_RATE
    noise = generator.standard_normal(len(time) + 1)
    samples = 0.3 * np.diff(noise) * np.exp(-time / 0.015)
    if eighth % 4 == 0:
        phase_cycles = 55 * time + 2.5 * (1 - np.exp(-time / 0.025))
        samples += 2.2 * np.sin(2 * np.pi * phase_cycles) * np.exp(-time / 0.04)
    elif eighth % 4 == 2:
        samples += (0.6 * noise[1:] + np.sin(2 * np.pi * 190 * time)) * np.exp(-time / 0.03)
    return (samples * (1 - time / time[-1])).astype(np.float32)


def add_reverb(dry: Samples, wet_gain: float, generator: np.random.Generator) -> Samples:
    """Add reverberation by convolving `dry` with decaying, low-pass-filtered noise."""
    time = np.arange(round(_REVERB_S * SAMPLE_RATE)) / SAMPLE_RATE
    impulse_response = generator.standard_normal(len(time)) * np.exp(-6 * time / _REVERB_S)
    impulse_response *= wet_gain / np.linalg.norm(impulse_response)
    fft_size = math.ceil((len(dry) + len(time)) / 2**16) * 2**16
    low_pass = 1 / (1 + (np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE) / 3000) ** 2)
    gains = np.fft.rfft(impulse_response.astype(np.float32), fft_size) * low_pass.astype(np.float32)
    wet = np.fft.irfft(np.fft.rfft(dry, fft_size) * gains)
    return dry + wet[: len(dry)].astype(np.float32)
