"""Feature extraction settings and column names. The field names are stored with each table."""

from dataclasses import dataclass

SAMPLE_RATE = 22_050
FRAME_LENGTH = 2048
HOP_LENGTH = 512
MEL_BAND_COUNT = 128
CONSTANTS = {"rate": SAMPLE_RATE, "frame": FRAME_LENGTH, "hop": HOP_LENGTH, "as": "librosa 1.1"}
_NOTES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
KEYS = tuple((note, mode) for mode in ("major", "minor") for note in _NOTES)


@dataclass(frozen=True)
class FeatureSettings:
    segment_s: float = 30.0
    chroma_bins: int = 12
    mfccs: int = 20
    bpm_and_key: bool = False

    @property
    def family_sizes(self) -> dict[str, int]:
        """The row count of each feature family, in column order."""
        return {
            "zcr": 1,
            **dict.fromkeys(["chroma_cqt", "chroma_stft", "chroma_cens"], self.chroma_bins),
            "tonnetz": 6,
            "mfcc": self.mfccs,
            "rmse": 1,
            "spectral_centroid": 1,
            "spectral_bandwidth": 1,
            "spectral_contrast": 7,
            "spectral_rolloff": 1,
        }

    @property
    def names(self) -> list[str]:
        return [
            f"{family}_{statistic}_{index:02}"
            for family, row_count in self.family_sizes.items()
            for statistic in ("mean", "std")
            for index in range(1, row_count + 1)
        ]
