import av
import numpy as np
import pytest
import soundfile

# Name -> FFmpeg's container and encoder.
FFMPEG_FORMATS = {
    "aac": ("ipod", "aac"),
    "alac": ("ipod", "alac"),
    "ffmpeg_mp3": ("mp3", "libmp3lame"),
    "ffmpeg_flac": ("flac", "flac"),
    "ffmpeg_opus": ("ogg", "libopus"),
}


@pytest.fixture
def synthesize_music():
    """A function that returns an amplitude-modulated chord in noise, different in each channel."""

    def synthesize_chord(rate=44100, channels=2, seconds=2.0):
        time = np.arange(round(rate * seconds))[:, None] / rate
        chord = sum(
            np.sin(2 * np.pi * frequency * (1 + np.arange(channels) / 4) * time)
            for frequency in (220, 550)
        )
        noise = np.random.default_rng(0).standard_normal(chord.shape)
        return (0.15 * chord + 0.005 * noise) * (0.6 + 0.4 * np.sin(5 * time))

    return synthesize_chord


@pytest.fixture
def write_audio(tmp_path):
    """A function that writes samples with an artist tag, under a suffix unrelated to the format."""

    def write_file(samples, audio_format="WAV/PCM_16", rate=44100):
        path = tmp_path / f"sóurce-{len(list(tmp_path.iterdir()))}.dat"
        if audio_format in FFMPEG_FORMATS:
            write_with_ffmpeg(path, samples, rate, *FFMPEG_FORMATS[audio_format])
            return path
        container, subtype = audio_format.split("/")
        channels = samples.shape[1]
        with soundfile.SoundFile(path, "w", rate, channels, subtype, format=container) as file:
            file.artist = "Secret Artist"
            file.write(samples)
        return path

    return write_file


def write_with_ffmpeg(path, samples, rate, container, codec):
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
    options = {"movflags": "faststart"} if container == "ipod" else {}
    with av.open(str(path), "w", container, options) as file:
        file.metadata["artist"] = "Secret Artist"
        stream = file.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.astype("f4").reshape(1, -1), "flt", layout)
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
