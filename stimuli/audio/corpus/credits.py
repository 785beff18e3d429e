"""Credit lines from a table's cells or an audio file's tags."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from stimuli.audio.formats.decoding import open_audio_stream
from stimuli.audio.sound import InvalidAudioError

_ARTIST_KEYS = ("artist", "artist_name", "composer", "album_artist")
_TITLE_KEYS = ("title", "track_title")
_LICENCE_KEYS = ("license", "licence", "copyright")
CREDIT_KEYS = ("credit", *_ARTIST_KEYS, *_TITLE_KEYS, *_LICENCE_KEYS)


def format_credit(fields: Mapping[str, str]) -> str:
    """Return "Artist – Title (licence)" from the available `fields`, whose keys are lower case."""

    def get_first_value(*keys: str) -> str:
        return next((" ".join(fields[key].split()) for key in keys if fields.get(key)), "")

    artist, title = get_first_value(*_ARTIST_KEYS), get_first_value(*_TITLE_KEYS)
    name, licence = " – ".join(filter(None, [artist, title])), get_first_value(*_LICENCE_KEYS)
    credit = f"{name} ({licence})" if name and licence else name or licence
    return get_first_value("credit") or credit


def read_tags(path: Path) -> dict[str, str]:
    with suppress(InvalidAudioError, OSError), path.open("rb") as file:
        with open_audio_stream(file) as (container, stream):
            tags = container.metadata | stream.metadata
        return {key.lower(): _decode_tag(text) for key, text in tags.items()}
    return {}


def _decode_tag(text: str) -> str:
    """Decode ID3v1 and RIFF INFO text, whose non-UTF-8 bytes PyAV returns as lone surrogates."""
    encoded = text.encode("utf-8", "surrogateescape")
    # A tag is too short for statistical detection, so the first encoding that fits is used.
    matches = from_bytes(encoded, 1, 1, threshold=math.inf, cp_isolation=["utf_8", "cp1252"])
    return str(matches.best() or "")
