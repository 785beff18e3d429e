import numpy as np
import pytest
import soundfile

from analysis.core.errors import InputError
from stimuli.audio.clips.preparing import prepare_clip
from stimuli.audio.features.measuring import measure_file
from stimuli.audio.features.settings import FeatureSettings


def assert_same_features(path, expected):
    features = measure_file(path, FeatureSettings())
    assert (features.error, features.spans) == ("", expected.spans)
    np.testing.assert_array_equal(features.values, expected.values)


@pytest.mark.parametrize("right_gain", [-1, -0.9])
def test_antiphase_channels_are_measured_as_one_channel(synthesize_music, write_audio, right_gain):
    left = synthesize_music(channels=1, seconds=4)
    expected = measure_file(write_audio(left), FeatureSettings())
    assert_same_features(write_audio(np.hstack([left, right_gain * left])), expected)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_trailing_tag_after_a_flac_stream_is_ignored(synthesize_music, write_audio, subtype):
    path = write_audio(synthesize_music(), f"FLAC/{subtype}")
    expected = measure_file(path, FeatureSettings())
    path.write_bytes(path.read_bytes() + b"TAGtitle".ljust(128, b"\0"))
    assert_same_features(path, expected)


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
@pytest.mark.parametrize("size", [bytes(4), b"\xff" * 4])
def test_wav_with_unset_chunk_sizes_is_read_to_the_end(synthesize_music, tmp_path, container, size):
    path = tmp_path / "streamed.wav"
    soundfile.write(path, synthesize_music(), 44100, format=container)
    expected, content = measure_file(path, FeatureSettings()), bytearray(path.read_bytes())
    for offset in (4, content.index(b"data") + 4):
        content[offset : offset + 4] = size
    path.write_bytes(content)
    assert_same_features(path, expected)


def test_overstated_flac_length_is_rejected_with_advice_to_re_encode(synthesize_music, write_audio):
    path = write_audio(synthesize_music(), "FLAC/PCM_16")
    content = bytearray(path.read_bytes())
    content[22:26] = (6 * 44100).to_bytes(4)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"states 6\.00 s, and it contains 2\.00 s.*re-encode"):
        prepare_clip(path)


def test_prepare_clip_rejects_big_endian_wav(synthesize_music, tmp_path):
    soundfile.write(tmp_path / "a.wav", synthesize_music(), 44100, endian="BIG")
    with pytest.raises(InputError, match="not MP3, WAV"):
        prepare_clip(tmp_path / "a.wav")
