"""Test of whether a scale's slope differs between groups of participants, or between two studies.

The model is MODEL. Its random slopes keep variation among participants out of the group effect.
A shared track is compared with itself, so `p` is conditional on these tracks; `p_random_tracks`
adds (1 | track:group), to generalise to other tracks.

The model pools the groups' variances, which is liberal if a small group is the more variable
one. `p` is therefore the larger of the model's own and that after a Welch-type correction.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from analysis.core import inference
from analysis.core.inference import TOLERANCE, Array, Unavailable, divide_or_nan, require_estimable
from analysis.perception.ratings import Ratings
from analysis.perception.statistics.variance_components import ModelFit, RandomFactor, fit_model

MODEL = "z ~ target * {0} + (1 + target || participant) + (1 | track)"
MIN_GROUP_SIZE = 3


@dataclass(frozen=True)
class SlopeInteraction:
    """`slopes` is by group index. `se` is that of the first group's slope minus the second's.

    `df_satterthwaite` and `p_satterthwaite` are lmerTest's. `se`, `F`, `df2` and `p` include the
    cap on df for a singular fit and the correction for unequal variances.
    """

    slopes: dict[int, float]
    se: float
    F: float
    df1: int
    df2: float
    p: float
    df_satterthwaite: float
    p_satterthwaite: float
    p_random_tracks: float


def tabulate_scale(ratings: Ratings, scale: int, z_targets: Array) -> pd.DataFrame:
    """Return a row per rating of `scale`: participant index, track name, target and z."""
    grid = ratings.build_z_grid(scale)
    participant, track = np.nonzero(np.isfinite(grid))
    table = pd.DataFrame({"participant": participant, "track": ratings.tracks[track]})
    return table.assign(target=z_targets[track, scale], z=grid[participant, track])


def _is_estimable(group: pd.DataFrame) -> bool:
    return (
        group["participant"].nunique() >= MIN_GROUP_SIZE
        and group["track"].nunique() >= 3
        and bool(np.isfinite(inference.standardize_columns(group[["target"]].to_numpy())).all())
    )


def _compute_slope_scores(table: pd.DataFrame, residuals: Array, ratios: Array) -> pd.DataFrame:
    """Return a row per participant: `group`, and their `score` and `information` for the slope.

    `ratios` has the variance ratios of the participants' terms, then that of the tracks.
    """
    participant, track = table["participant"].to_numpy(), table["track"].to_numpy()
    shrinkage = ratios[-1] / (1 + ratios[-1] * np.bincount(track))
    residuals = residuals - (shrinkage * np.bincount(track, residuals))[track]
    columns = np.column_stack([np.ones(len(table)), table["target"], residuals])
    products = np.zeros((participant.max() + 1, 2, 3))
    np.add.at(products, participant, columns[:, :2, None] * columns[:, None])
    # By the push-through identity, Z'V⁻¹ = (I + Z'Z diag(ratios))⁻¹ Z' for Z = [1, target].
    participant_ratios = np.r_[ratios[:-1], 0][:2]
    weighted = np.linalg.solve(np.eye(2) + products[..., :2] * participant_ratios, products)
    group = table.groupby("participant")["group"].first()
    return group.to_frame().assign(information=weighted[:, 1, 1], score=weighted[:, 1, 2])


def _compute_welch_correction(scores: pd.DataFrame, variance: float) -> tuple[float, float]:
    """Return the divisor of F and its df when each group has a variance of its own.

    This is Brown and Forsythe's test, which is Welch's for two groups, applied to the share of
    `variance` that comes from participants. That is the summed variance of the first
    group's slope minus each other one.
    """
    group, weight = scores["group"].to_numpy(), scores["information"].to_numpy()
    information, df = np.bincount(group, weight), np.bincount(group) - 1
    mean_scores = np.bincount(group, scores["score"]) / information
    squares = np.bincount(group, (scores["score"] - weight * mean_scores[group]) ** 2)
    variances = divide_or_nan(squares, information - np.bincount(group, weight**2) / information)
    pooled = df @ variances / df.sum()
    if not pooled > TOLERANCE:
        return 1.0, np.inf
    share = min(1, pooled * (1 / information[0] + 1 / information[1:]).sum() / variance)
    parts = share * (1 - information / information.sum()) * variances / pooled / (len(df) - 1)
    inflation = 1 - share + parts.sum()
    return float(inflation), float(inflation**2 / (parts**2 / df).sum())


def fit_slope_interaction(table: pd.DataFrame) -> SlopeInteraction:
    """Test target × group. `table` has a row per rating: group, participant, track, target, z.

    `group` is an index. A group that cannot give a slope is omitted.
    """
    table = table.groupby("group").filter(_is_estimable)
    indices, group = np.unique(table["group"], return_inverse=True)
    group_count = len(indices)
    require_estimable(
        group_count >= 2,
        f"Comparing slopes needs two sets of at least {MIN_GROUP_SIZE} listeners, each with at "
        "least 3 rated tracks whose targets differ.",
    )
    participant: Array = table.groupby(["group", "participant"]).ngroup().to_numpy()
    track = pd.factorize(table["track"])[0]
    participant_count, cell_count = participant.max() + 1, len(set(zip(track, group, strict=True)))
    require_estimable(len(table) > cell_count, "No track was rated by more than one listener.")

    target, indicators = table[["target"]].to_numpy(), np.eye(group_count)[group]
    ones = np.ones_like(target)
    # With one rating per participant, the random slope is not identifiable.
    participant_terms = [ones, target] if len(table) > participant_count else [ones]
    slope_rows = np.eye(2 * group_count)[group_count:]
    contrasts, df1 = slope_rows[0] - slope_rows[1:], group_count - 1
    track_count = track.max() + 1

    y = (table["z"] - table["z"].mean()).to_numpy()
    fixed = np.hstack([indicators, indicators * target])

    def fit_with_track_terms(track_terms: list[Array]) -> tuple[ModelFit, float, float, float]:
        """Return the fit, F, Satterthwaite's df and the df after the caps for a singular fit."""
        participants = RandomFactor(participant, participant_terms)
        fit = fit_model(y, fixed, participants, RandomFactor(track, track_terms))
        f, df_satterthwaite = fit.compute_f(contrasts)
        df2 = df_satterthwaite
        if fit.variance_ratios[len(participant_terms) - 1] == 0:
            df2 = min(df2, participant_count - group_count)
        # A track's own effect cancels from the difference only if every group rated it.
        depends_on_tracks = len(track_terms) > 1 or cell_count < track_count * group_count
        if depends_on_tracks and fit.variance_ratios[-1] == 0:
            df2 = min(df2, df1 * (cell_count / group_count - 2))
        return fit, f, df_satterthwaite, df2

    fit, f, df_satterthwaite, df2 = fit_with_track_terms([ones])
    covariance = contrasts @ fit.covariance @ contrasts.T
    table = table.assign(group=group, participant=participant, track=track)
    scores = _compute_slope_scores(table, y - fixed @ fit.coefficients, fit.variance_ratios)
    inflation, df_welch = _compute_welch_correction(scores, np.trace(covariance))
    p, inflation, df2 = max(
        (float(special.fdtrc(df1, df, f / factor)), factor, df)
        for factor, df in [(1.0, df2), (inflation, min(df2, df_welch))]
    )

    def compute_p_random_tracks() -> float:
        _, general_f, _, general_df = fit_with_track_terms([ones, indicators])
        return max(p, float(special.fdtrc(df1, general_df, general_f)))

    # Without shared tracks, track and track:group are the same term.
    p_random_tracks = (
        p if cell_count == track_count else inference.try_estimate(compute_p_random_tracks)
    )
    return SlopeInteraction(
        slopes=dict(zip(indices.tolist(), fit.coefficients[group_count:].tolist(), strict=True)),
        se=float(np.sqrt(covariance[0, 0] * inflation)),
        F=f / inflation,
        df1=df1,
        df2=float(df2),
        p=p,
        df_satterthwaite=df_satterthwaite,
        p_satterthwaite=float(special.fdtrc(df1, df_satterthwaite, f)),
        p_random_tracks=np.nan if isinstance(p_random_tracks, Unavailable) else p_random_tracks,
    )
