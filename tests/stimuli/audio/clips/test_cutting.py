import numpy as np
import pytest
import soundfile

from analysis.core.errors import InputError
from stimuli.audio.clips.cutting import FADE_S, cut_clips


@pytest.mark.parametrize("audio_format", ["WAV/PCM_16", "OGG/VORBIS", "MP3/MPEG_LAYER_III"])
def test_cut_clips_writes_the_segment_with_fades_and_no_tags(
    synthesize_music, write_audio, tmp_path, audio_format
):
    source, clip = write_audio(synthesize_music(seconds=4), audio_format), tmp_path / "clip.flac"
    cut_clips(source, {clip: (2, 3.5)}, may_end_early=False)
    actual, expected = soundfile.read(clip)[0], soundfile.read(source)[0][88200:154350]
    fade_length = round(FADE_S * 44100)
    np.testing.assert_allclose(
        actual[fade_length:-fade_length], expected[fade_length:-fade_length], atol=2**-15
    )
    assert np.abs(actual[[*range(20), *range(-20, 0)]]).max() < 1e-3
    assert b"Secret" not in clip.read_bytes()


def test_cut_clips_converts_surround_to_stereo_at_a_standard_rate(
    synthesize_music, write_audio, tmp_path
):
    clip = tmp_path / "clip.flac"
    cut_clips(
        write_audio(synthesize_music(96000, 6), "FLAC/PCM_24", 96000),
        {clip: (1, 2)},
        may_end_early=False,
    )
    info = soundfile.info(clip)
    assert (info.channels, info.samplerate, info.duration) == (2, 48000, 1)


def test_cut_clips_rejects_a_span_beyond_the_end_of_the_file(
    synthesize_music, write_audio, tmp_path
):
    with pytest.raises(InputError, match="ends before the segment from 1 s"):
        cut_clips(
            write_audio(synthesize_music()), {tmp_path / "clip.flac": (1, 5)}, may_end_early=False
        )


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22050, 2), (44100, 2), (96000, 1)])
def test_cut_clips_writes_one_span_as_flac_and_mp3(
    synthesize_music, write_audio, tmp_path, rate, channels
):
    clips = [tmp_path / name for name in ("a.flac", "b.mp3", "c.mp3")]
    source = write_audio(synthesize_music(rate, channels), rate=rate)
    cut_clips(source, dict.fromkeys(clips, (0.5, 1.5)), may_end_early=False)
    clip, *previews = (soundfile.read(path)[0] for path in clips)
    for preview in previews:
        assert np.corrcoef(clip.ravel(), preview.ravel())[0, 1] > 0.99
