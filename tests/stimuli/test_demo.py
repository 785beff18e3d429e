import tomllib
from itertools import combinations

import numpy as np
import pandas as pd
import pyloudnorm
import pytest
import soundfile
from scipy import signal, stats

from analysis.core.names import TASTES
from stimuli.audio.clips.preparing import prepare_clip
from stimuli.demo import write_demo_study
from stimuli.demo.instruments import SAMPLE_RATE
from stimuli.demo.synthesis import synthesize_clip
from study_app.pages.registry import get_spec_model


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    study_directory = tmp_path_factory.mktemp("démo")
    write_demo_study(study_directory)
    return study_directory


@pytest.fixture(scope="module")
def tracks(study_directory):
    return pd.read_csv(study_directory / "tracks.csv")


@pytest.fixture(scope="module")
def waveforms(study_directory, tracks):
    return [soundfile.read(study_directory / file)[0] for file in tracks["file"]]


def measure_pitch(samples):
    frequencies, power = signal.welch(samples, SAMPLE_RATE, nperseg=4096)
    return np.average(np.log2(frequencies[5:256]), weights=power[5:256])


def measure_roughness(samples):
    """Return the relative envelope modulation power at 20 to 150 Hz, over auditory-width bands."""
    spectrum = np.fft.rfft(samples[: 8 * SAMPLE_RATE])
    beating = total = 0
    for low in 100 * 2 ** np.arange(0, 5, 1 / 3):
        envelope = np.abs(np.fft.ifft(spectrum[int(8 * low) : int(8 * (1.2 * low + 80))], 8000))
        modulation = np.abs(np.fft.rfft(envelope)) ** 2
        beating, total = beating + modulation[160:1200].sum(), total + modulation[:1200].sum()
    return beating / total


def measure_staccato(samples):
    levels = samples[: 6 * SAMPLE_RATE].reshape(-1, 800).std(axis=1)
    return -np.percentile(levels, 20) / np.percentile(levels, 90)


def measure_tempo(samples):
    """Return onsets per second, from the periodogram of the spectral flux."""
    spectra = np.abs(signal.stft(samples[: int(6.4 * SAMPLE_RATE)], nperseg=1280, noverlap=960)[2])
    flux = np.maximum(np.diff(np.log(spectra + 1e-4)), 0).sum(axis=0)[3:-3]
    rates, power = signal.periodogram(flux, 100, nfft=4096)
    is_in_range = (rates > 2) & (rates < 7)
    return rates[is_in_range][np.argmax(power[is_in_range] >= 0.4 * power[is_in_range].max())]


@pytest.mark.parametrize(
    ("measure", "taste", "sign"),
    [
        (measure_pitch, "sour", 1),
        (measure_pitch, "bitter", -1),
        (measure_roughness, "sweet", -1),
        (measure_staccato, "salty", 1),
        (measure_tempo, "spicy", 1),
    ],
)
def test_acoustic_measure_correlates_with_taste(measure, taste, sign, tracks, waveforms):
    correlation = stats.pearsonr(
        [measure(samples) for samples in waveforms], tracks[taste]
    ).statistic
    assert sign * correlation > 0.6


def test_demo_has_twenty_distinct_clips_of_equal_loudness(study_directory, tracks, waveforms):
    assert len(tracks) == tracks["track"].nunique() == 20
    for samples in waveforms:
        assert 8 <= len(samples) / SAMPLE_RATE <= 10
        assert np.abs(samples).max() < 0.8 and np.abs(samples[-100:]).max() < 0.001
        loudness = pyloudnorm.Meter(SAMPLE_RATE).integrated_loudness(
            np.column_stack([samples, samples])
        )
        assert loudness == pytest.approx(-21, abs=0.2)
    spectrograms = [
        np.abs(signal.stft(samples, nperseg=4096)[2][:300]).ravel() for samples in waveforms
    ]
    assert max(np.corrcoef(a, b)[0, 1] for a, b in combinations(spectrograms, 2)) < 0.8
    first_clip = study_directory / tracks["file"][0]
    assert prepare_clip(first_clip).data == first_clip.read_bytes()


def test_synthesis_is_determined_by_seed(tracks, waveforms):
    profile = tracks.loc[7, list(TASTES)].to_dict()
    same_seed, next_seed = (synthesize_clip(profile, seed=seed)[:, 0] for seed in (7, 8))
    assert np.array_equal(same_seed, synthesize_clip(profile, seed=7)[:, 0])
    assert (
        np.corrcoef(same_seed, waveforms[7])[0, 1]
        > 0.99
        > np.corrcoef(next_seed, waveforms[7])[0, 1]
    )


def test_study_declares_synthetic_audio_in_both_languages(study_directory, tracks):
    keys = tomllib.loads((study_directory / "study.toml").read_text(encoding="utf-8"))
    spec = get_spec_model().model_validate(keys)
    assert (spec.slug, spec.synthetic_audio, spec.languages) == ("demo", True, ["en", "it"])
    for text in (spec.title, spec.consent):
        assert "synthetic" in text["en"] and "sintetic" in text["it"]
    assert tracks["credit"].str.contains("synthetic audio / audio sintetico").all()
    for question in spec.questions:
        options = getattr(question, "options", [])
        assert all(set(text) == {"en", "it"} for text in (question.text, *options))
