import io

import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from stimuli.audio.clips.listening_checks import synthesize_huggins_trial, synthesize_sound_check


def read_noise_intervals(position, seed):
    """Return the noises of one trial, with shape (intervals, samples, channels)."""
    samples, rate = soundfile.read(io.BytesIO(synthesize_huggins_trial(position, seed).data))
    seconds = samples.reshape(5, rate, 2)
    assert not seconds[1::2].any()
    return seconds[::2]


@pytest.mark.parametrize("beep_count", range(2, 8))
def test_sound_check_beeps_survive_a_phone_speaker_passband(beep_count):
    clip = synthesize_sound_check(beep_count)
    samples, rate = soundfile.read(io.BytesIO(clip.data))
    filtered = signal.sosfilt(signal.butter(4, [500, 4000], "band", fs=rate, output="sos"), samples)
    is_audible = np.convolve(np.abs(filtered), np.ones(160) / 160, "same") > 0.03
    edges = np.flatnonzero(np.diff(is_audible)) / rate
    assert len(edges) == 2 * beep_count
    assert np.diff(edges).min() > 0.15 and edges[0] > 0.4
    assert filtered.std() > 0.95 * samples.std()
    assert -24 < clip.loudness_lufs < -18


def test_clips_of_one_check_have_equal_headers_and_sizes():
    for clips in (
        map(synthesize_sound_check, range(2, 8)),
        (synthesize_huggins_trial(n, n) for n in range(3)),
    ):
        assert (
            len({(len(clip.data), clip.data[:44], clip.duration_s, clip.suffix) for clip in clips})
            == 1
        )


def test_huggins_noise_is_determined_by_the_seed():
    assert (
        synthesize_huggins_trial(1, 5)
        == synthesize_huggins_trial(1, 5)
        != synthesize_huggins_trial(1, 6)
    )


@pytest.mark.parametrize("position", range(3))
def test_huggins_channels_differ_only_by_the_inverted_band(position):
    for interval, noise in enumerate(read_noise_intervals(position, seed=position)):
        if interval != position:
            assert np.array_equal(noise[:, 0], noise[:, 1])
            continue
        left, right = np.fft.rfft(noise.T * np.hanning(len(noise)))
        is_inverted = np.abs(np.angle(left * right.conj())) > np.pi / 2
        assert is_inverted[564:637].mean() > 0.97
        assert is_inverted[550:564].sum() + is_inverted[637:650].sum() <= 1
        difference = np.abs(left - right) ** 2
        assert difference[564:637].sum() > 0.99 * difference.sum()
        assert np.abs(left + right)[564:637].mean() < 0.1 * np.abs(left)[564:637].mean()


def test_huggins_position_is_undetectable_in_one_channel():
    trials = np.array([read_noise_intervals(position, seed=3) for position in range(3)])
    assert np.array_equal(trials[0, ..., 0], trials[2, ..., 0])
    # The inversion does not change the right channel's magnitude spectrum.
    band = np.abs(np.fft.rfft(trials[..., 1]))[..., 540:660]
    assert np.abs(band - band[0]).mean() < 0.05 * band.mean()
    assert np.ptp(trials.std(axis=2)) < 0.01 * trials.std()
    for channel in trials[1, 1, 200:-200].T:
        assert stats.normaltest(channel).pvalue > 0.01


def test_listening_checks_reject_out_of_range_arguments():
    with pytest.raises(ValueError, match="2 to 7"):
        synthesize_sound_check(8)
    with pytest.raises(ValueError, match="0, 1 or 2"):
        synthesize_huggins_trial(3, 0)
