import pytest
import soundfile

from stimuli.audio.corpus.credits import format_credit, read_tags


@pytest.mark.parametrize(
    "audio_format", ["ffmpeg_mp3", "aac", "OGG/VORBIS", "FLAC/PCM_16", "WAV/PCM_16"]
)
def test_read_tags_supplies_the_artist_for_a_credit(synthesize_music, write_audio, audio_format):
    fields = read_tags(write_audio(synthesize_music(seconds=0.5), audio_format)) | {
        "title": "Tune",
        "license": "CC BY",
    }
    assert format_credit(fields) == "Secret Artist – Tune (CC BY)"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_riff_tags_decode_as_utf_8_or_windows_1252(synthesize_music, write_audio, encoding):
    path, artist = write_audio(synthesize_music(seconds=0.5)), "Bjørk’s Café"
    placeholder = b"Secret Artist"
    encoded = artist.encode(encoding)[: len(placeholder)].ljust(len(placeholder), b"\0")
    path.write_bytes(path.read_bytes().replace(placeholder, encoded))
    assert read_tags(path)["artist"].startswith("Bjørk’s Ca")


def test_id3v1_tags_decode_as_latin_1(synthesize_music, write_audio):
    path = write_audio(synthesize_music(seconds=0.5))
    soundfile.write(path, synthesize_music(seconds=0.5), 44100, format="MP3")
    fields = [text.encode("latin-1").ljust(30, b"\0") for text in ("Été", "Björk")]
    path.write_bytes(path.read_bytes() + b"".join([b"TAG", *fields]).ljust(128, b"\0"))
    assert format_credit(read_tags(path)) == "Björk – Été"
