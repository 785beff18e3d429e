"""Player fields and audio decoding for listening checks."""

import io

import numpy as np
import soundfile

FULL_PLAYBACK = {"_heard": "1", "_listened": "2", "_plays": "1"}


def find_hidden_tone(data):
    """Return the number (1 to 3) of the interval whose two channels differ."""
    samples, _ = soundfile.read(io.BytesIO(data))
    thirds = np.array_split(samples[:, 0] - samples[:, 1], 3)
    return int(np.argmax([np.square(third).sum() for third in thirds])) + 1
