"""Feature values, with librosa as the reference."""

import librosa
import numpy as np
import pytest

from stimuli.audio.features import filters, spectrum
from stimuli.audio.features.computation import compute_features
from stimuli.audio.features.constant_q import USED_BINS, ConstantQTransform
from stimuli.audio.features.measuring import measure_file
from stimuli.audio.features.settings import KEYS, SAMPLE_RATE, FeatureSettings

pytestmark = pytest.mark.filterwarnings("ignore:n_fft=", "ignore:Trying to estimate tuning")
DEFAULT_SETTINGS = FeatureSettings()


def compute_librosa_features(y, settings=DEFAULT_SETTINGS):
    feature, bins = librosa.feature, settings.chroma_bins
    pitches = np.abs(librosa.cqt(y, n_bins=252, bins_per_octave=36, tuning=None))
    magnitudes, chroma = np.abs(librosa.stft(y)), feature.chroma_cqt(C=pitches, n_chroma=bins)
    mel_db = librosa.power_to_db(feature.melspectrogram(S=magnitudes**2))
    rows = {
        "zcr": feature.zero_crossing_rate(y),
        "chroma_cqt": chroma,
        "chroma_cens": feature.chroma_cens(C=pitches, n_chroma=bins),
        "chroma_stft": feature.chroma_stft(S=magnitudes**2, n_chroma=bins),
        "tonnetz": feature.tonnetz(chroma=chroma if bins == 12 else feature.chroma_cqt(C=pitches)),
        "mfcc": feature.mfcc(S=mel_db, n_mfcc=settings.mfccs),
        "rmse": feature.rms(y=y),
    }
    for family in ("centroid", "bandwidth", "contrast", "rolloff"):
        rows[f"spectral_{family}"] = getattr(feature, f"spectral_{family}")(S=magnitudes)
    parts = (name.rsplit("_", 2) for name in settings.names)
    return np.array(
        [getattr(np, statistic)(rows[family][int(n) - 1]) for family, statistic, n in parts]
    )


def assert_features_close(actual, expected):
    """The tolerance is a tenth of the required 0.1%."""
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5)


def synthesize_melody(pitches, seconds=0.4, detuning=0.0):
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    notes = [
        sum(
            np.sin(2 * np.pi * n * librosa.midi_to_hz(pitch + detuning) * time) / n
            for n in (1, 2, 3)
        )
        for pitch in pitches
    ]
    return (0.2 * np.concatenate(notes * np.exp(-8 * time))).astype("f4")


SIGNALS = {
    "melody": synthesize_melody([60, 64, 67, 72, 43]),
    "flat": synthesize_melody([57, 60, 64, 81], detuning=-0.37),
    "noise": np.random.default_rng(1).normal(0, 0.1, 512 * 40).astype("f4"),
    "silent gaps": np.pad(synthesize_melody([50, 62]), (SAMPLE_RATE, 3 * SAMPLE_RATE)),
    "offset": synthesize_melody([70, 74]) + np.float32(0.3),
    "pause with an offset": np.pad(synthesize_melody([64]), (0, 5 * SAMPLE_RATE))
    + np.float32(0.01),
    "whistle": np.sin(2.28 * np.arange(4 * SAMPLE_RATE)).astype("f4") / 2,
    "shorter than a frame": synthesize_melody([69])[:700],
    "shorter than a hop": synthesize_melody([69])[:301],
}


@pytest.mark.parametrize("name", SIGNALS)
def test_features_match_librosa(name):
    assert_features_close(
        compute_features(SIGNALS[name], DEFAULT_SETTINGS), compute_librosa_features(SIGNALS[name])
    )


def test_92_column_features_match_librosa():
    settings = FeatureSettings(chroma_bins=6, mfccs=10)
    assert (len(settings.names), len(DEFAULT_SETTINGS.names)) == (92, 148)
    assert_features_close(
        compute_features(SIGNALS["flat"], settings),
        compute_librosa_features(SIGNALS["flat"], settings),
    )


def test_features_of_the_paper_clips_match_librosa(real_data):
    for path in sorted((real_data / "paper/audio").iterdir()):
        assert_features_close(
            measure_file(path, DEFAULT_SETTINGS).values[0],
            compute_librosa_features(librosa.load(path)[0]),
        )


@pytest.mark.parametrize(
    ("audio_format", "rate", "channels"),
    [
        ("WAV/PCM_16", 44100, 2),
        ("WAV/FLOAT", 8000, 1),
        ("FLAC/PCM_24", 96000, 6),
        ("OGG/VORBIS", 48000, 2),
        ("MP3/MPEG_LAYER_III", 44100, 2),
    ],
)
def test_each_segment_matches_librosa_on_that_segment_alone(
    synthesize_music, write_audio, audio_format, rate, channels
):
    path = write_audio(synthesize_music(rate, channels, 4.7), audio_format, rate)
    features = measure_file(path, FeatureSettings(segment_s=2))
    signal = librosa.load(path, sr=None)[0]
    assert features.spans == [(0, 2), (2, 4)]
    for (start, end), values in zip([(0, 2), (2, 4)], features.values, strict=True):
        segment = librosa.resample(
            signal[start * rate : end * rate], orig_sr=rate, target_sr=SAMPLE_RATE
        )
        assert_features_close(values, compute_librosa_features(segment))


def test_alac_and_wav_give_equal_features(synthesize_music, write_audio):
    samples = np.round(synthesize_music() * 2**15) / 2**15
    m4a, wav = (
        measure_file(write_audio(samples, audio_format), DEFAULT_SETTINGS)
        for audio_format in ("alac", "WAV/FLOAT")
    )
    assert_features_close(m4a.values, wav.values)


def test_wavelet_filters_are_zero_outside_the_computed_bins():
    for tuning in np.linspace(-0.5, 0.5, 101):
        nonzero_bins = np.flatnonzero(filters.build_wavelet_bank(float(tuning))[0].any(axis=0))
        assert set(nonzero_bins) <= set(USED_BINS)


@pytest.mark.parametrize("tuning", [-0.5, -0.13, 0.0, 0.27, 0.49])
def test_fast_and_exact_constant_q_match_librosa(tuning):
    y = SIGNALS["melody"]
    expected = np.abs(librosa.cqt(y, n_bins=252, bins_per_octave=36, tuning=tuning))
    transform = ConstantQTransform(y, tuning)
    np.testing.assert_allclose(transform.compute_magnitudes(), expected, atol=2e-6 * expected.max())
    exact = transform.compute_exact_magnitudes(np.arange(transform.frame_count))
    np.testing.assert_allclose(exact, expected, atol=2e-7 * expected.max())


@pytest.mark.parametrize("name", SIGNALS)
def test_estimate_tuning_matches_librosa(name):
    magnitudes = spectrum.compute_stft_magnitudes(SIGNALS[name])
    for spectra, bins_per_octave in ((magnitudes, 36), (magnitudes**2, 12)):
        expected = librosa.estimate_tuning(S=spectra.T, bins_per_octave=bins_per_octave)
        assert spectrum.estimate_tuning(spectra, spectra.max(axis=1), bins_per_octave) == expected


@pytest.mark.parametrize(
    ("pitches", "key", "bpm"),
    [
        ([62, 66, 69, 74, 69, 67, 64, 62], ("D", "major"), 100),
        ([57, 60, 64, 69, 64, 62, 60, 57], ("A", "minor"), 140),
    ],
)
def test_tempo_and_key_are_recovered_from_a_melody(pitches, key, bpm):
    y = synthesize_melody(pitches * 3, seconds=60 / bpm)
    *_, tempo, key_index = compute_features(y, FeatureSettings(bpm_and_key=True))
    assert KEYS[int(key_index)] == key
    assert tempo == librosa.feature.tempo(y=y)[0] == pytest.approx(bpm, rel=0.04)
