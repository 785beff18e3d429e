import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stimuli.audio.features.measuring import measure_file
from stimuli.audio.features.settings import FeatureSettings
from stimuli.audio.formats.streaming import SampleStream, slice_stream


@given(st.integers(1, 40), st.lists(st.tuples(st.integers(0, 120), st.integers(1, 50))))
def test_slice_stream_equals_array_slicing(block_length, starts_and_lengths):
    samples = np.arange(100, dtype="f4")[:, None]
    stream = SampleStream(10, (samples[n : n + block_length] for n in range(0, 100, block_length)))
    spans = [(start, start + length) for start, length in sorted(starts_and_lengths)]
    actual = [
        part.tolist()
        for part in slice_stream(stream, ((start / 10, end / 10) for start, end in spans))
    ]
    assert actual == [samples[start:end].tolist() for start, end in spans if start < 100]


def test_peak_memory_is_independent_of_file_length(synthesize_music, write_audio):
    settings, peaks = FeatureSettings(segment_s=2), []
    paths = [write_audio(synthesize_music(22050, 1, seconds), rate=22050) for seconds in (12, 60)]
    measure_file(paths[1], settings)
    for path in paths:
        tracemalloc.start()
        measure_file(path, settings)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.25 * peaks[0]
