"""Detection of tracks that are in both corpora, which would inflate agreement for any labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from analysis.core.corpus import Corpus
from analysis.core.inference import Array
from analysis.transfer.resampling import create_rng, subsample_rows
from analysis.transfer.samples import MIN_FEATURES, CorpusSample, PreparedCorpus, compute_z_scores

# Fewer equal IDs than this cannot be tested for coincidence.
_MIN_COMPARED_PAIRS = 10
_MAX_COMPARED_PAIRS = 500
_SIMILARITY_ALPHA = 0.01


@dataclass(frozen=True)
class Overlap:
    """`tracks` counts the small corpus's labelled tracks that are also labelled in the large one.

    `removed` counts, by corpus, the shared tracks that the transfer tests exclude.
    `coincident_ids` counts equal IDs whose audio features show them to be different tracks.
    """

    tracks: int
    identical_rows: int
    coincident_ids: int
    removed: dict[str, int]


def separate_corpora(
    corpora: Sequence[Corpus], prepared: Sequence[PreparedCorpus], *, as_paper: bool, seed: int
) -> tuple[list[CorpusSample], Overlap]:
    """Return samples that share no labelled track. With `as_paper`, only count shared ones."""
    rng, samples = create_rng(seed, "overlap"), [corpus.sample for corpus in prepared]
    small, large = map(_tabulate_rows, corpora, prepared, strict=True)
    keys = list(range(MIN_FEATURES))
    candidates = large[large[0].isin(small[0])].dropna().drop_duplicates([*keys, "track"])
    same_rows = small.dropna().reset_index().merge(candidates, on=keys)
    same_ids = small.drop_duplicates("id").merge(large.drop_duplicates("id"), on="id")
    row_pairs = same_rows[["track_x", "track_y"]].to_numpy()
    id_pairs = same_ids[["track_x", "track_y"]].to_numpy()
    is_coincidence = _is_coincidence(samples, id_pairs, rng)
    pairs = row_pairs if is_coincidence else np.concatenate([row_pairs, id_pairs])

    shared_tracks = np.unique(pairs[:, 0])
    removed = [shared_tracks[:0], shared_tracks[:0]]
    if not as_paper:
        # The small corpus keeps the shared tracks, unless the large one would become smaller.
        large_only_count = large["track"].nunique() - len(np.unique(pairs[:, 1]))
        deficit = small["track"].nunique() - large_only_count
        removed[0] = rng.permutation(shared_tracks)[: max(0, deficit // 2)]
        removed[1] = np.unique(pairs[~np.isin(pairs[:, 0], removed[0]), 1])
    removed_counts = {"small": len(removed[0]), "large": len(removed[1])}
    row_count, id_count = same_rows["index"].nunique(), len(id_pairs) * is_coincidence
    overlap = Overlap(len(shared_tracks), row_count, id_count, removed_counts)
    return list(map(CorpusSample.drop_tracks, samples, removed, strict=True)), overlap


def _tabulate_rows(corpus: Corpus, prepared: PreparedCorpus) -> pd.DataFrame:
    """Return the labelled tracks' rows: `id`, `track` index, and features in columns 0, 1, ..."""
    is_used, sample = prepared.sample_rows >= 0, prepared.sample
    features = corpus.features.loc[is_used, sample.features[:MIN_FEATURES]]
    rows = features.set_axis(range(MIN_FEATURES), axis=1).assign(
        id=corpus.tracks[is_used], track=sample.track[prepared.sample_rows[is_used]]
    )
    return rows[rows["track"].isin(sample.track[np.isfinite(sample.y).any(axis=1)])]


def _is_coincidence(samples: list[CorpusSample], pairs: Array, rng: np.random.Generator) -> bool:
    """Test whether `pairs` with equal IDs are no more similar than others, as with serial IDs."""
    if len(pairs) < _MIN_COMPARED_PAIRS:
        return False
    pairs = pairs[subsample_rows(len(pairs), rng, _MAX_COMPARED_PAIRS)]
    small, large = (
        compute_z_scores(sample.average_by_track().x[tracks])
        for sample, tracks in zip(samples, pairs.T, strict=True)
    )
    # Within a row, this orders the large corpus's tracks as their squared distance does.
    distances = (large**2).sum(axis=1) - 2 * small @ large.T
    mean_percentile = (stats.rankdata(distances, axis=1).diagonal().mean() - 0.5) / len(pairs)
    z = (mean_percentile - 0.5) * np.sqrt(12 * len(pairs))
    return bool(special.ndtr(z) > _SIMILARITY_ALPHA)
