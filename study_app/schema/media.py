"""A study's tracks and stored media files."""

from functools import cached_property

from pydantic import BaseModel

from analysis.core.names import canonicalize_name

# In the `file` column of tracks.csv: a trial without audio.
NO_AUDIO = "none"


class MediaFile(BaseModel, frozen=True):
    sha256: str
    suffix: str
    # Checksum of the researcher's file, so that a reload need not decode it again.
    source_sha256: str = ""

    @property
    def file_name(self) -> str:
        return self.sha256 + self.suffix


class Audio(MediaFile, frozen=True):
    duration_s: float
    loudness_lufs: float | None


class Image(MediaFile, frozen=True):
    width: int
    height: int


class Track(BaseModel, frozen=True):
    name: str
    audio: Audio | None = None
    image: Image | None = None
    # Whether its file is `NO_AUDIO`. Unlike `audio`, this is known before ingestion.
    is_silent: bool = False
    label: str = ""
    credit: str = ""
    condition: str = ""
    # None for a track that needs no target, and has none.
    targets: dict[str, float | None] = {}
    other_columns: dict[str, str] = {}

    @cached_property
    def columns(self) -> dict[str, str]:
        """The track's row of tracks.csv as text, without its files, by canonical header."""
        columns = {"track": self.name, "label": self.label, "credit": self.credit}
        columns |= {"condition": self.condition, **self.other_columns}
        columns |= {s: "" if t is None else f"{t:.15g}" for s, t in self.targets.items()}
        return {canonicalize_name(header): text for header, text in columns.items()}

    def get_text(self, column: str, language: str = "") -> str:
        """Return the value of `column`, or its translation in a column such as `prompt_de`."""
        translation = language and self.columns.get(canonicalize_name(f"{column}_{language}"))
        return translation or self.columns.get(canonicalize_name(column), "")
