import io
import struct
from itertools import product

import numpy as np
import pytest
import soundfile

from analysis.core.errors import InputError
from stimuli.audio.clips.preparing import prepare_clip
from stimuli.audio.formats.mp3 import encode_mp3, extract_mp3_frames
from stimuli.audio.formats.streaming import open_sample_stream
from stimuli.audio.sound import InvalidAudioError

# Cover art can contain bytes that parse as consecutive frames.
TAG_PAYLOAD = b"Secret Artist" + (b"\xff\xfb\x90\x64" + b"x" * 413) * 4
ID3V1 = b"TAG" + b"Secret Artist".ljust(125)


def build_id3v2_tag(*, footer=False):
    header_fields = bytes([4, 0, 0x10 * footer, 0, 0, *divmod(len(TAG_PAYLOAD), 128)])
    return b"ID3" + header_fields + TAG_PAYLOAD + (b"3DI" + header_fields if footer else b"")


def build_ape_tag(*, header):
    def build_tag_header(flags):
        return struct.pack("<8s4I8x", b"APETAGEX", 2000, len(TAG_PAYLOAD) + 32, 1, flags)

    return (
        build_tag_header(0xA0000000) + TAG_PAYLOAD + build_tag_header(0x80000000)
        if header
        else TAG_PAYLOAD + build_tag_header(0)
    )


LYRICS = b"LYRICSBEGIN" + TAG_PAYLOAD
LEADING_TAGS = [
    b"",
    build_id3v2_tag(),
    build_id3v2_tag() * 2 + bytes(5000),
    build_id3v2_tag(footer=True),
    build_ape_tag(header=True) + build_id3v2_tag(),
]
TRAILING_TAGS = [
    b"",
    bytes(5000),
    ID3V1 * 2,
    b"TAG+" + b"Secret".ljust(223) + ID3V1,
    build_id3v2_tag(),
    build_id3v2_tag() + ID3V1,
    build_id3v2_tag(footer=True) + ID3V1,
    build_ape_tag(header=True),
    build_ape_tag(header=False) + ID3V1,
    LYRICS + b"LYRICSEND" + ID3V1,
    build_ape_tag(header=True) + LYRICS + b"%06dLYRICS200" % len(LYRICS) + ID3V1,
]


@pytest.fixture
def frames(synthesize_music):
    file = io.BytesIO()
    options = {"bitrate_mode": "CONSTANT", "compression_level": 0.5}
    soundfile.write(file, synthesize_music(48000), 48000, format="MP3", **options)
    return file.getvalue()


@pytest.fixture
def headerless_frames(frames):
    """The frames without the header frame, which stores the frame count."""
    return frames[frames.index(frames[:3], 100) :]


def test_extract_mp3_frames_removes_all_tags_and_keeps_all_frames(frames, headerless_frames):
    for leading_tags, audio, trailing_tags in product(
        LEADING_TAGS, (frames, headerless_frames), TRAILING_TAGS
    ):
        assert extract_mp3_frames(leading_tags + audio + trailing_tags) == audio


def test_extract_mp3_frames_removes_tags_between_concatenated_files(headerless_frames):
    assert (
        extract_mp3_frames((build_id3v2_tag() + headerless_frames + ID3V1) * 2)
        == headerless_frames * 2
    )


def test_extract_mp3_frames_rejects_more_frames_than_declared(frames):
    with pytest.raises(InvalidAudioError, match="longer than its header says"):
        extract_mp3_frames(frames * 2)


def test_extract_mp3_frames_rejects_missing_and_partial_frames(frames, headerless_frames):
    frame_size = len(frames) - len(headerless_frames)
    tagged = [frames[:-10] + tag for tag in (ID3V1, build_ape_tag(header=True), build_id3v2_tag())]
    for truncated in (frames[: -3 * frame_size], frames[:-10], headerless_frames[:-10], *tagged):
        with pytest.raises(InvalidAudioError, match="truncated"):
            extract_mp3_frames(truncated)


def test_prepare_clip_accepts_an_mp3_that_starts_in_mid_frame(headerless_frames, tmp_path):
    (tmp_path / "a.mp3").write_bytes(headerless_frames[220:20160])
    assert prepare_clip(tmp_path / "a.mp3").data == headerless_frames[480:20160]


@pytest.mark.parametrize("junk_offset", [9000, -3500])
def test_extract_mp3_frames_rejects_a_gap_without_a_header_frame(headerless_frames, junk_offset):
    with pytest.raises(InvalidAudioError, match="damaged"):
        extract_mp3_frames(
            headerless_frames[:junk_offset] + bytes(1200) + headerless_frames[junk_offset + 1200 :]
        )


def test_prepare_clip_accepts_flac_with_id3_tags(synthesize_music, write_audio):
    source = write_audio(synthesize_music(), "FLAC/PCM_16")
    expected = prepare_clip(source)
    source.write_bytes(build_id3v2_tag() + source.read_bytes() + ID3V1)
    assert prepare_clip(source) == expected


def test_prepare_clip_rejects_a_tag_without_audio(tmp_path):
    (tmp_path / "a.mp3").write_bytes(build_id3v2_tag())
    with pytest.raises(InputError, match="not MP3"):
        prepare_clip(tmp_path / "a.mp3")


@pytest.mark.parametrize(("rate", "channels"), [(44100, 2), (48000, 1)])
def test_prepare_clip_rejects_concatenated_mp3s_of_different_formats(
    headerless_frames, synthesize_music, rate, channels, tmp_path
):
    (tmp_path / "a.mp3").write_bytes(
        headerless_frames + encode_mp3(synthesize_music(rate, channels).astype("f4"), rate)
    )
    with pytest.raises(InputError, match="damaged"):
        prepare_clip(tmp_path / "a.mp3")


def read_streamed_samples(data, tmp_path):
    (tmp_path / "a.mp3").write_bytes(data)
    with open_sample_stream(tmp_path / "a.mp3", mono=False) as stream:
        return np.concatenate(list(stream.blocks))


def test_vbr_mp3_without_a_header_frame_is_streamed_to_the_end(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.2, 48000)
    file = io.BytesIO()
    soundfile.write(file, np.append(noise, np.sin(np.arange(240000) / 20) / 9), 48000, format="MP3")
    headerless_frames = file.getvalue()[file.getvalue().index(b"\xff\xfb", 100) :]
    assert len(soundfile.read(io.BytesIO(headerless_frames))[0]) < 3 * 48000
    assert len(
        read_streamed_samples(build_id3v2_tag() + headerless_frames + ID3V1, tmp_path)
    ) == pytest.approx(288000, rel=0.01)


@pytest.mark.parametrize("audio_format", ["MP3", "OGG"])
def test_concatenated_files_are_streamed_to_the_end(tmp_path, audio_format):
    parts = [io.BytesIO(), io.BytesIO()]
    for seconds, part in enumerate(parts, 2):
        soundfile.write(
            part, np.sin(np.arange(48000 * seconds) / 20) / 9, 48000, format=audio_format
        )
    concatenated = b"".join(part.getvalue() for part in parts)
    assert len(read_streamed_samples(concatenated, tmp_path)) == pytest.approx(5 * 48000, rel=0.03)


def test_cbr_mp3_samples_equal_those_of_libsndfile(frames, headerless_frames, tmp_path):
    for data in (frames, headerless_frames):
        actual = read_streamed_samples(build_id3v2_tag() + data, tmp_path)
        np.testing.assert_array_equal(
            actual, soundfile.read(tmp_path / "a.mp3", dtype="float32")[0]
        )


@pytest.mark.parametrize("rate", [8000, 24000, 32000, 44100])
def test_encode_mp3_keeps_the_length_and_timing(synthesize_music, rate):
    samples = synthesize_music(rate, seconds=3).astype("f4")
    decoded, decoded_rate = soundfile.read(io.BytesIO(encode_mp3(samples, rate)))
    assert (decoded.shape, decoded_rate) == (samples.shape, rate)
    assert np.corrcoef(decoded.ravel(), samples.ravel())[0, 1] > 0.99
