"""Audio feature names: family, statistic and 1-based band, as in mfcc_mean_01."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from analysis.core.names import canonicalize_name

FAMILIES = (
    "zcr",
    "chroma_cqt",
    "chroma_stft",
    "chroma_cens",
    "tonnetz",
    "mfcc",
    "rmse",
    "spectral_centroid",
    "spectral_bandwidth",
    "spectral_contrast",
    "spectral_rolloff",
)
STATISTICS = ("mean", "std")

_ALIASES = {"rms": "rmse", "zero_crossing_rate": "zcr"}
_UNUSED_STATISTICS = ("kurtosis", "max", "median", "min", "skew")
_HEADER = re.compile(
    rf"({'|'.join([*FAMILIES, *_ALIASES])})(?:_?(\d+))?"
    rf"_({'|'.join(STATISTICS + _UNUSED_STATISTICS)})(?:_?(\d+))?"
)


class Feature(NamedTuple):
    family: str
    statistic: str
    band: int

    @property
    def name(self) -> str:
        return f"{self.family}_{self.statistic}_{self.band:02}"


def parse_feature(header: str) -> Feature | None:
    """Parse a `header` such as "MFCC mean 3" or "mfcc_3_mean". The band is not renumbered."""
    match = _HEADER.fullmatch(re.sub(r"[\W_]+", "_", canonicalize_name(header)).strip("_"))
    if not match or (match[2] and match[4]):
        return None
    return Feature(_ALIASES.get(match[1], match[1]), match[3], int(match[2] or match[4] or 1))


def get_feature_family(name: str) -> str:
    """Return the family of the canonical feature `name`."""
    return name.rsplit("_", 2)[0]


def count_chroma_bins(names: Iterable[str]) -> dict[str, int]:
    """Return the bin count of each chroma family. Bin 2 of 6 and bin 2 of 12 differ in pitch."""
    bins: dict[str, int] = {}
    for name in names:
        if (family := get_feature_family(name)).startswith("chroma"):
            bins[family] = max(bins.get(family, 0), int(name.rpartition("_")[2]))
    return bins


def group_feature_headers(headers: Iterable[str]) -> dict[str, list[str]]:
    """Map canonical feature names, in canonical order, to the `headers` that match them.

    A family with a band 0 is renumbered from 1. Statistics other than mean and std are ignored.
    """
    features = {header: feature for header in headers if (feature := parse_feature(header))}
    zero_based_families = {feature.family for feature in features.values() if feature.band == 0}
    groups: dict[Feature, list[str]] = {}
    for header, feature in features.items():
        if feature.statistic in STATISTICS:
            band = feature.band + (feature.family in zero_based_families)
            groups.setdefault(feature._replace(band=band), []).append(header)
    order = sorted(groups, key=lambda feature: (FAMILIES.index(feature.family), *feature[1:]))
    return {feature.name: groups[feature] for feature in order}
