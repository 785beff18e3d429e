import base64
import io

import numpy as np
import pyloudnorm
import pytest
import soundfile
from scipy.signal import resample_poly

from analysis.core.errors import InputError
from stimuli.audio.clips import preparing
from stimuli.audio.clips.listening_checks import synthesize_huggins_trial, synthesize_sound_check
from stimuli.audio.clips.preparing import ClippingError, prepare_clip
from stimuli.audio.loudness import measure_true_peak_db

MP3 = "MP3/MPEG_LAYER_III"
# Format, rate, channels.
SOURCES = [
    (MP3, 44100, 2),
    (MP3, 22050, 1),
    (MP3, 8000, 1),
    ("ffmpeg_mp3", 48000, 2),
    ("WAV/PCM_U8", 8000, 1),
    ("WAV/PCM_16", 44100, 2),
    ("WAV/PCM_16", 37801, 3),
    ("WAV/PCM_24", 96000, 2),
    ("WAV/PCM_32", 11025, 2),
    ("WAV/FLOAT", 384000, 1),
    ("WAV/DOUBLE", 48000, 8),
    ("WAVEX/PCM_24", 48000, 6),
    ("RF64/PCM_16", 48000, 2),
    ("AIFF/PCM_16", 44100, 2),
    ("FLAC/PCM_24", 192000, 2),
    ("ffmpeg_flac", 44100, 2),
    ("OGG/VORBIS", 44100, 2),
    ("OGG/VORBIS", 48000, 8),
    ("OGG/OPUS", 48000, 2),
    ("ffmpeg_opus", 48000, 1),
    ("aac", 44100, 2),
    ("aac", 48000, 6),
    ("alac", 44100, 2),
]
AUDIO_FORMATS = sorted({audio_format for audio_format, _, _ in SOURCES})


def decode_samples(clip):
    return soundfile.read(io.BytesIO(clip.data), always_2d=True)


def measure_reference_lufs(samples, rate):
    stereo = np.broadcast_to(samples, (len(samples), 2))
    return pyloudnorm.Meter(rate, filter_class="DeMan").integrated_loudness(stereo)


def prepare_again(clip, tmp_path, **options):
    (tmp_path / "prepared").write_bytes(clip.data)
    return prepare_clip(tmp_path / "prepared", **options)


@pytest.mark.parametrize(("audio_format", "rate", "channels"), SOURCES)
def test_prepare_clip_converts_every_format_to_an_untagged_clip(
    audio_format, rate, channels, synthesize_music, write_audio, tmp_path, capfd
):
    source = write_audio(synthesize_music(rate, channels, 1), audio_format, rate)
    clip = prepare_clip(source)
    assert capfd.readouterr().err == ""
    assert b"Secret Artist" in source.read_bytes()
    assert b"Secret Artist" not in clip.data
    assert clip.suffix == (".mp3" if "mp3" in audio_format.lower() else ".flac")
    samples, stored_rate = decode_samples(clip)
    assert samples.shape[1] == min(channels, 2)
    assert stored_rate in (8000, 22050, 44100, 48000)
    assert clip.duration_s == pytest.approx(len(samples) / stored_rate, abs=1e-3)
    assert clip.duration_s == pytest.approx(1, abs=0.03)
    if channels <= 2:
        assert clip.loudness_lufs == pytest.approx(
            measure_reference_lufs(synthesize_music(48000, channels, 1), 48000), abs=0.6
        )
    assert prepare_again(clip, tmp_path) == clip == prepare_clip(source)


def test_chromium_plays_every_clip_format_to_the_end(browser, synthesize_music, write_audio):
    clips = [
        prepare_clip(write_audio(synthesize_music(rate, channels, 0.5), audio_format, rate))
        for audio_format, rate, channels in SOURCES
    ]
    clips += [synthesize_sound_check(3), synthesize_huggins_trial(0, 1)]
    mime_types = {".mp3": "audio/mpeg", ".flac": "audio/flac", ".wav": "audio/wav"}
    data_urls = [
        f"data:{mime_types[clip.suffix]};base64,{base64.b64encode(clip.data).decode()}"
        for clip in clips
    ]
    page = browser.new_page()
    page.set_content("<button>Play</button>")
    page.click("button")
    end_times = page.evaluate(
        """urls => Promise.all(urls.map(url => new Promise((resolve, reject) => {
            const audio = new Audio(url);
            audio.playbackRate = 4;
            audio.onended = () => resolve(audio.currentTime);
            audio.onerror = () => reject(audio.error.message);
            audio.play().catch(reject);
        })))""",
        data_urls,
    )
    page.close()
    assert end_times == pytest.approx([clip.duration_s for clip in clips], abs=0.06)


@pytest.mark.parametrize("audio_format", ["WAV/PCM_U8", "WAV/PCM_16", "WAV/PCM_24", "FLAC/PCM_24"])
def test_prepare_clip_preserves_lossless_samples(audio_format, synthesize_music, write_audio):
    samples = synthesize_music()
    samples[:2, 0] = -1, 1
    source = write_audio(samples, audio_format)
    clip = prepare_clip(source)
    assert np.array_equal(decode_samples(clip)[0], soundfile.read(source)[0])
    assert soundfile.info(io.BytesIO(clip.data)).subtype == (
        "PCM_24" if "24" in audio_format else "PCM_16"
    )
    assert b"libFLAC" not in clip.data


def test_prepare_clip_attenuates_samples_above_full_scale(synthesize_music, write_audio):
    loud_samples = 10 * synthesize_music()
    samples, _ = decode_samples(prepare_clip(write_audio(loud_samples, "WAV/FLOAT")))
    assert samples == pytest.approx(loud_samples / np.abs(loud_samples).max(), abs=1e-6)


@pytest.mark.parametrize("audio_format", ["WAV/PCM_24", "WAVEX/PCM_24"])
def test_prepare_clip_downmixes_surround_by_bs775(audio_format, synthesize_music, write_audio):
    surround = synthesize_music(channels=6) / 2
    left, right, centre, _, back_left, back_right = surround.T
    expected = [left + 0.7071 * (centre + back_left), right + 0.7071 * (centre + back_right)]
    assert np.allclose(
        decode_samples(prepare_clip(write_audio(surround, audio_format)))[0].T, expected, atol=1e-4
    )


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_loudness_matches_the_ebu_test_signals(rate, write_audio):
    def synthesize_tone(*parts):
        levels = np.concatenate(
            [np.full(seconds * rate, 10 ** (level_db / 20)) for level_db, seconds in parts]
        )
        return (levels * np.sin(2 * np.pi * 1000 * np.arange(len(levels)) / rate))[:, None]

    steady = synthesize_tone((-23, 3))
    gated = synthesize_tone((-72, 2), (-36, 2), (-23, 20), (-36, 2), (-72, 2))
    for samples in (steady, steady.repeat(2, axis=1), gated.repeat(2, axis=1)):
        clip = prepare_clip(write_audio(samples, "WAV/PCM_24", rate))
        assert clip.loudness_lufs == pytest.approx(-23, abs=0.1)


def test_true_peak_includes_inter_sample_peaks():
    signal = 0.5 * np.sin(np.pi / 2 * np.arange(44100) + np.pi / 4) * np.hanning(44100)
    assert measure_true_peak_db(signal[:, None].astype("f4"), 44100) == pytest.approx(
        -6.02, abs=0.1
    )


def test_prepare_clip_preserves_the_frames_and_loudness_of_the_paper_clips(real_data, capfd):
    files = sorted((real_data / "paper" / "audio").iterdir())
    clips = list(map(prepare_clip, files))
    assert capfd.readouterr().err == ""
    loudness = [clip.loudness_lufs for clip in clips]
    assert (round(min(loudness), 1), round(max(loudness), 1)) == (-33.7, -8.4)
    for file, clip in zip(files, clips, strict=True):
        assert file.read_bytes().endswith(clip.data) and clip.data.startswith(b"\xff\xfb")
        assert clip.duration_s == 15
    for file, clip in zip(files[:3], clips, strict=False):
        assert clip == prepare_clip(file)
        assert clip.loudness_lufs == pytest.approx(
            measure_reference_lufs(*decode_samples(clip)), abs=0.02
        )


@pytest.mark.parametrize("audio_format", [MP3, "WAV/PCM_16", "WAV/FLOAT"])
@pytest.mark.parametrize("target", [-50, -23, -12])
def test_prepare_clip_reaches_the_target_loudness_by_constant_gain(
    audio_format, target, synthesize_music, write_audio, tmp_path
):
    source = write_audio(synthesize_music(), audio_format)
    clip = prepare_clip(source, target_lufs=target)
    samples, rate = decode_samples(clip)
    original = soundfile.read(source)[0]
    assert clip.suffix == ".flac"
    assert measure_reference_lufs(samples, rate) == pytest.approx(target, abs=0.05)
    assert np.allclose(samples, original * samples.std() / original.std(), atol=1e-4)
    assert (
        prepare_again(clip, tmp_path, target_lufs=target) == clip == prepare_again(clip, tmp_path)
    )


def test_clipping_error_reports_the_highest_reachable_loudness(synthesize_music, write_audio):
    samples = synthesize_music() / 4
    samples[1000:1004] = [[0.6], [0.6], [-0.6], [-0.6]]
    source = write_audio(samples)
    with pytest.raises(ClippingError, match="would distort") as error_info:
        prepare_clip(source, target_lufs=-8)
    highest_lufs = error_info.value.highest_lufs
    loudest_samples, _ = decode_samples(prepare_clip(source, target_lufs=highest_lufs))
    assert np.abs(resample_poly(loudest_samples, 8, 1)).max() == pytest.approx(1, abs=0.03)
    with pytest.raises(ClippingError):
        prepare_clip(source, target_lufs=highest_lufs + 0.2)


def test_clip_shorter_than_a_gating_block_has_no_loudness(synthesize_music, write_audio):
    source = write_audio(synthesize_music(seconds=0.2))
    assert prepare_clip(source).loudness_lufs is None
    with pytest.raises(InputError, match=r"shorter than 0\.4 s"):
        prepare_clip(source, target_lufs=-23)


@pytest.mark.parametrize("audio_format", AUDIO_FORMATS)
def test_prepare_clip_rejects_truncated_files(audio_format, synthesize_music, write_audio, capfd):
    source = write_audio(synthesize_music(48000), audio_format, 48000)
    original_bytes = source.read_bytes()
    for length in (30, len(original_bytes) // 2, len(original_bytes) * 9 // 10):
        source.write_bytes(original_bytes[:length])
        with pytest.raises(InputError) as error_info:
            prepare_clip(source)
        assert error_info.value.problems[0].file == source
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("audio_format", [MP3, "FLAC/PCM_16", "OGG/VORBIS", "OGG/OPUS", "aac"])
def test_prepare_clip_rejects_a_zeroed_range_in_compressed_audio(
    audio_format, synthesize_music, write_audio
):
    source = write_audio(synthesize_music(48000, seconds=4), audio_format, 48000)
    data = bytearray(source.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    source.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        prepare_clip(source)


@pytest.mark.parametrize("audio_format", AUDIO_FORMATS)
def test_random_corruption_gives_a_clip_or_an_input_error(
    audio_format, synthesize_music, write_audio, capfd
):
    source = write_audio(synthesize_music(48000, seconds=0.3), audio_format, 48000)
    original_bytes = np.frombuffer(source.read_bytes(), np.uint8)
    generator = np.random.default_rng(1)
    for max_offset in (48, 200, len(original_bytes)) * 5:
        data = original_bytes.copy()
        data[generator.integers(max_offset, size=3)] = generator.integers(256, size=3)
        source.write_bytes(data.tobytes())
        try:
            assert 0 < prepare_clip(source).duration_s < np.inf
        except InputError as error:
            assert error.problems[0].file == source
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("audio_format", [MP3, "WAV/PCM_U8", "WAV/FLOAT", "OGG/VORBIS", "aac"])
def test_prepare_clip_rejects_silence(audio_format, write_audio):
    with pytest.raises(InputError, match="silent"):
        prepare_clip(write_audio(np.zeros((44100, 2)), audio_format))


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros((0, 1)), 8000, "no sound|damaged"),
        (np.full((8000, 1), 0.25), 8000, "silent"),
        (1e-5 * np.sin(np.arange(8000))[:, None], 8000, "effectively silent"),
        (np.array([[0.1], [np.nan]] * 4000), 8000, "not numbers"),
        (np.array([[0.1], [1e36]] * 4000), 8000, "out of range"),
        (np.zeros((800, 9)), 8000, "9 channels"),
        (np.zeros((800, 1)), 1000, "1000 Hz"),
        (np.zeros((4000 * 601, 1)), 4000, "10 minutes"),
    ],
)
def test_prepare_clip_rejects_invalid_samples_and_exceeded_limits(
    samples, rate, message, write_audio
):
    with pytest.raises(InputError, match=message):
        prepare_clip(write_audio(samples, "WAV/FLOAT", rate))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not MP3"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.mp3\n", "not MP3"),
        (np.random.default_rng(0).bytes(50_000), "not MP3"),
        (bytes(1_000_001), "limit of 1 MB"),
    ],
    ids=["missing", "empty", "page", "playlist", "noise", "large"],
)
def test_prepare_clip_rejects_non_audio_files(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "MAX_AUDIO_MB", 1)
    if content is not None:
        (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(InputError, match=f"a.mp3: .*{message}"):
        prepare_clip(tmp_path / "a.mp3")


def test_prepare_clip_accepts_a_wav_with_unknown_chunk_sizes(synthesize_music, write_audio):
    source = write_audio(synthesize_music())
    expected = prepare_clip(source)
    data = bytearray(source.read_bytes())
    size = data.index(b"data") + 4
    data[4:8] = data[size : size + 4] = b"\xff" * 4
    source.write_bytes(data)
    assert prepare_clip(source) == expected
