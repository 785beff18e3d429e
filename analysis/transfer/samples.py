"""Corpora as comparable arrays, with the same features and a row per unit of analysis.

The default unit is the track, as the mean of its segments. The paper's unit is the segment.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product

import numpy as np
import pandas as pd
from scipy import stats

from analysis.core.corpus import Corpus
from analysis.core.errors import InputError, Problem
from analysis.core.features import count_chroma_bins, get_feature_family
from analysis.core.formatting import format_count, format_list
from analysis.core.inference import TOLERANCE, Array, Unavailable, require_estimable, try_estimate
from analysis.core.names import TASTES
from analysis.transfer.resampling import add_holm_p

MIN_TRACKS = 10
MIN_FEATURES = 5
_MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, eq=False)
class CorpusSample:
    """`x` is (rows, features) without NaN, and `y` is (rows, tastes) with NaN for a missing label.

    `track` is each row's track index, and `segments` the number of segments averaged in the row.
    """

    name: str
    features: list[str]
    tastes: list[str]
    x: Array
    y: Array
    track: Array
    segments: Array

    @cached_property
    def track_count(self) -> int:
        return int(self.track.max(initial=-1)) + 1

    @property
    def segment_strata(self) -> Array:
        """Permutation strata. A mean of few segments is noisier, in features and labels alike."""
        return np.round(2 * np.log2(self.segments))

    def get_labels(self, taste: str) -> Array:
        return self.y[:, self.tastes.index(taste)]

    def select_taste(self, taste: str) -> tuple[Array, Array]:
        """Return the indices of the rows labelled for `taste`, and their labels."""
        rows = np.flatnonzero(np.isfinite(self.get_labels(taste)))
        return rows, self.get_labels(taste)[rows]

    def count_labelled_tracks(self, taste: str) -> int:
        return len(np.unique(self.track[np.isfinite(self.get_labels(taste))]))

    def drop_spectral_features(self) -> CorpusSample:
        names = list_non_spectral(self.features)
        return replace(self, features=names, x=self.x[:, np.isin(self.features, names)])

    def select_complete_cases(self, tastes: list[str]) -> CorpusSample:
        """Return the columns of `tastes`, and the rows that have a label for all of them."""
        y = self.y[:, [self.tastes.index(taste) for taste in tastes]]
        return replace(self, tastes=tastes, y=y)._select_rows(np.isfinite(y).all(axis=1))

    def drop_tracks(self, tracks: Array) -> CorpusSample:
        return self._select_rows(~np.isin(self.track, tracks))

    def _select_rows(self, mask: Array) -> CorpusSample:
        if mask.all():
            return self
        arrays = {name: getattr(self, name)[mask] for name in ("x", "y", "segments")}
        return replace(self, track=pd.factorize(self.track[mask])[0], **arrays)

    def average_by_track(self) -> CorpusSample:
        if self.track_count == len(self.track):
            return self
        x, y = (compute_track_means(values, self.track) for values in (self.x, self.y))
        return replace(self, x=x, y=y, track=np.arange(len(x)), segments=np.bincount(self.track))


@dataclass(frozen=True)
class CorpusSummary:
    """`labelled` is the track count by taste, and `filled` the number of median-imputed values."""

    rows: int
    tracks: int
    features: int
    labelled: dict[str, int]
    rows_left_out: int
    filled: int
    model_labelled: bool
    synthetic_audio: bool


@dataclass(frozen=True)
class PreparedCorpus:
    """`sample_rows` maps each corpus row to its row in `sample`, or to -1 if it is excluded."""

    sample: CorpusSample
    sample_rows: Array
    summary: CorpusSummary


@dataclass(frozen=True)
class FeatureSelection:
    """`left_out` lists the excluded shared features, keyed by the reason for exclusion."""

    compared: list[str]
    left_out: dict[str, list[str]]


def find_unusable_tastes(*samples: CorpusSample) -> dict[str, Unavailable]:
    """Return the reason for each taste whose labels are too few or constant in any of `samples`."""
    reasons = {}
    for taste, sample in product(samples[0].tastes, samples):
        if (track_count := sample.count_labelled_tracks(taste)) < MIN_TRACKS:
            tracks = f"{format_count(track_count, 'track')} labelled for {taste}"
            reason = f"The {sample.name} corpus has {tracks}; at least {MIN_TRACKS} are needed."
            reasons[taste] = Unavailable(reason)
        elif np.ptp(sample.select_taste(taste)[1]) == 0:
            reason = f"Every {taste} label in the {sample.name} corpus is the same."
            reasons[taste] = Unavailable(reason)
    return reasons


def list_usable_tastes(*samples: CorpusSample) -> list[str]:
    unusable = find_unusable_tastes(*samples)
    return [taste for taste in samples[0].tastes if taste not in unusable]


def run_taste_tests[T](
    test_taste: Callable[[str], T], *samples: CorpusSample, unusable_last: bool = False
) -> dict[str, T | Unavailable]:
    """Call `test_taste` on each usable taste, with Holm's adjustment. Others are `Unavailable`.

    The result is in taste order, or with `unusable_last` the unusable tastes follow the rest.
    """
    tests = {taste: try_estimate(test_taste, taste) for taste in list_usable_tastes(*samples)}
    tests = add_holm_p(tests) | find_unusable_tastes(*samples)
    return tests if unusable_last else {taste: tests[taste] for taste in samples[0].tastes}


def list_non_spectral(features: list[str]) -> list[str]:
    prefixes = "mfcc", "spectral"
    return [name for name in features if not get_feature_family(name).startswith(prefixes)]


def require_ablation_features(feature_count: int) -> None:
    reason = f"Fewer than {MIN_FEATURES} shared features are outside the spectral families."
    require_estimable(feature_count >= MIN_FEATURES, reason)


def compute_track_means(values: Array, track: Array) -> Array:
    """Return the means of `values` by `track`, ignoring NaN.

    Averaging offsets from a reference value is exact for equal values, which preserves ties.
    """
    means = np.empty((track.max() + 1, values.shape[1]))
    for column, cells in enumerate(values.T):
        is_finite = np.isfinite(cells)
        cells, cell_tracks = cells[is_finite], track[is_finite]
        references = np.full(len(means), np.nan)
        references[cell_tracks] = cells
        offsets = np.bincount(cell_tracks, cells - references[cell_tracks], len(means))
        counts = np.bincount(cell_tracks, minlength=len(means))
        means[:, column] = references + offsets / counts.clip(1)
    return means


def compute_z_scores(values: Array) -> Array:
    """Return z-scores (n − 1) along the first axis, with 0 for a constant column."""
    centred = values - values.mean(axis=0)
    sd = np.sqrt(np.einsum("i...,i...->...", centred, centred) / (len(values) - 1))
    centred /= np.where(np.ptp(values, axis=0) > 0, sd, np.inf)
    return centred


def standardize_ranks(values: Array) -> Array:
    return compute_z_scores(stats.rankdata(values, axis=0))


def _is_varying(column: pd.Series) -> bool:
    return bool(column.max() - column.min() > TOLERANCE * column.abs().max())


def select_shared_features(small: Corpus, large: Corpus, *, as_paper: bool) -> FeatureSelection:
    bins = [count_chroma_bins(corpus.features) for corpus in (small, large)]
    tables = small.features, large.features
    is_sparse = [2 * table.count() < table.notna().any(axis=1).sum() for table in tables]
    compared, left_out = [], dict[str, list[str]]()
    for name in small.features.columns.intersection(large.features.columns, sort=False):
        family = get_feature_family(name)
        if not as_paper and bins[0].get(family) != bins[1].get(family):
            reason = f"chroma has {bins[0][family]} bins in one and {bins[1][family]} in the other"
        elif is_sparse[0][name] or is_sparse[1][name]:
            reason = "most of their values are missing"
        elif not all(_is_varying(table[name]) for table in tables):
            reason = "they never vary in one corpus"
        else:
            compared.append(name)
            continue
        left_out.setdefault(reason, []).append(name)
    if len(compared) < MIN_FEATURES:
        features = f"{format_count(len(compared), 'feature')} that can be compared"
        message = f"This table and {small.paths[0].name} have {features}"
        message += f"; at least {MIN_FEATURES} are needed."
        for reason, names in left_out.items():
            message += f" Left out because {reason}: {format_list(names, 3)}."
        remedy = "Make the features of both with `seasoning features`."
        raise InputError(Problem(message, remedy, large.paths[0]))
    return FeatureSelection(compared, left_out)


def list_tastes(small: Corpus, large: Corpus) -> list[str]:
    """Return the tastes labelled in either corpus. Raise InputError if none is labelled in both."""
    small_tastes = list(small.labels.dropna(axis=1, how="all"))
    large_tastes = list(large.labels.dropna(axis=1, how="all"))
    if not set(small_tastes) & set(large_tastes):
        message = f"This table is labelled for {format_list(large_tastes)}, and "
        message += f"{small.paths[0].name} for {format_list(small_tastes)}."
        remedy = "Give both at least one taste in common."
        raise InputError(Problem(message, remedy, large.paths[0]))
    return [taste for taste in TASTES if taste in small_tastes + large_tastes]


def prepare_corpus(
    name: str, corpus: Corpus, features: list[str], tastes: list[str], *, as_paper: bool
) -> PreparedCorpus:
    """Exclude rows that lack half of `features` or more, and impute other NaNs with the median."""
    table, labels = corpus.features[features], corpus.labels.reindex(columns=tastes)
    message = f"This number's magnitude exceeds {_MAX_MAGNITUDE:g}."
    if problems := [
        corpus.make_problem(row, message, "Correct it.", str(header))
        for header, column in chain(table.items(), labels.items())
        for row in np.flatnonzero(column.abs() > _MAX_MAGNITUDE)[:1]
    ]:
        raise InputError(*problems)
    missing_counts = table.isna().sum(axis=1).to_numpy()
    is_included = 2 * missing_counts < len(features)
    if not is_included.all():
        table, labels = table[is_included], labels[is_included]
    if missing_counts[is_included].any():
        table = table.fillna(table.median()).fillna(0)
    track = pd.factorize(corpus.tracks[is_included])[0]
    x, y = table.to_numpy(float), labels.to_numpy(float)
    sample = CorpusSample(name, features, tastes, x, y, track, np.ones(len(x), dtype=int))
    labelled_counts = {taste: sample.count_labelled_tracks(taste) for taste in tastes}
    if (max_count := max(labelled_counts.values())) < MIN_TRACKS:
        tracks = f"{format_count(max_count, 'track')} with features and a label"
        message = f"The {name} corpus has {tracks}; at least {MIN_TRACKS} are needed."
        remedy = "Add tracks, or check that the track column tells them apart."
        raise InputError(Problem(message, remedy, corpus.paths[0]))

    sample_rows = np.full(len(corpus), -1)
    sample_rows[is_included] = np.arange(len(x)) if as_paper else track
    summary = CorpusSummary(
        rows=len(x),
        tracks=sample.track_count,
        features=corpus.features.shape[1],
        labelled=labelled_counts,
        rows_left_out=int((~is_included).sum()),
        filled=int(missing_counts[is_included].sum()),
        model_labelled=bool(corpus.is_model_labelled.any()),
        synthetic_audio=bool(corpus.is_synthetic[is_included].any()),
    )
    return PreparedCorpus(sample if as_paper else sample.average_by_track(), sample_rows, summary)


def add_key_and_tempo(corpora: list[Corpus], prepared: list[PreparedCorpus]) -> list[CorpusSample]:
    """Append the authors' extra features where they vary in both corpora: one-hot key, and bpm."""
    tables = []
    for corpus, prepared_corpus in zip(corpora, prepared, strict=True):
        key, bpm = corpus.get_metadata_column("key"), corpus.parse_metadata_numbers("bpm")
        table = pd.DataFrame(index=corpus.tracks.index)
        if key is not None:
            table = pd.get_dummies(key.mask(key == ""), prefix="key", dtype=float)
        if bpm is not None:
            table["bpm"] = bpm.fillna(bpm.median())
        table = table[prepared_corpus.sample_rows >= 0]
        tables.append(table.loc[:, table.nunique() > 1])
    names = tables[0].columns.intersection(tables[1].columns).tolist()
    features = prepared[0].sample.features + names
    return [
        replace(corpus.sample, features=features, x=np.c_[corpus.sample.x, table[names]])
        for corpus, table in zip(prepared, tables, strict=True)
    ]
