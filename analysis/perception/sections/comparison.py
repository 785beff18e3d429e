"""--compare: whether a second study differs, and whether the two agree on shared tracks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.core.cells import make_estimate_cell
from analysis.core.formatting import format_holm_p, format_number, format_p_statement
from analysis.core.inference import ALPHA, TOLERANCE, TTest, Unavailable, require_estimable
from analysis.core.names import match_names
from analysis.core.report import Block, BulletList, FigureBlock, Paragraph
from analysis.core.results import tabulate_results
from analysis.perception import rendering
from analysis.perception.ratings import Ratings
from analysis.perception.results import (
    AnalysisInputs,
    AnalysisOptions,
    AnalysisSection,
    Results,
    Tables,
)
from analysis.perception.sections import quality
from analysis.perception.sections.effects import EffectsSection
from analysis.perception.sections.quality import QualitySection, describe_read_options
from analysis.perception.sections.slopes import SLOPE_AXIS_LABEL, SLOPE_PREFIX
from analysis.perception.statistics import alignment
from analysis.perception.statistics.availability import select_available, try_estimate_row
from analysis.perception.statistics.descriptives import pivot_profiles
from analysis.perception.statistics.slope_differences import fit_slope_interaction, tabulate_scale
from analysis.perception.statistics.track_effects import compute_interaction_p


class ComparedStudy(NamedTuple):
    """A study's ratings and profile table. Both studies spell shared tracks and scales alike."""

    ratings: Ratings
    profiles: pd.DataFrame


@dataclass(frozen=True)
class StudyAgreement:
    """The similarity of two studies' profiles, over their shared tracks and scales."""

    test: alignment.DistanceTest
    scales: pd.DataFrame
    per_track: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class SlopeDifference(TTest):
    """This study's slope minus the other's, from one model of both."""

    difference: float
    beta: float
    other_beta: float
    df_satterthwaite: float
    p_satterthwaite: float
    p_random_tracks: float


def compute_agreement(studies: list[ComparedStudy], options: AnalysisOptions) -> StudyAgreement:
    """Run the distance test between the re-standardised profiles of the shared tracks."""
    matrices = [pivot_profiles(study.profiles, "z").dropna(axis=1, how="all") for study in studies]
    scales = matrices[0].columns.intersection(matrices[1].columns)
    require_estimable(len(scales), "The two studies have no scale in common.")
    first, second = (matrix[scales].dropna() for matrix in matrices)
    tracks = first.index.intersection(second.index)
    reason = "The two studies have fewer than 4 tracks of the same name."
    require_estimable(len(tracks) >= 4, reason)
    first, second = first.loc[tracks], second.loc[tracks]
    scales = scales[(first.std() > TOLERANCE) & (second.std() > TOLERANCE)]
    require_estimable(len(scales), "The shared tracks' mean ratings do not differ.")
    first_z = inference.standardize_profiles(first[scales].to_numpy())
    second_z = inference.standardize_profiles(second[scales].to_numpy())
    distances = alignment.compute_euclidean_distances(first_z, second_z)
    per_track = {
        "track": tracks,
        "distance": np.diagonal(distances),
        "rank": alignment.rank_diagonal(distances)[0],
        "r": inference.compute_correlation(first_z, second_z) if len(scales) >= 3 else np.nan,
    }
    permutations = alignment.generate_permutations(len(tracks), options.permutations, options.seed)
    test = alignment.run_distance_test(distances, permutations)
    per_scale = {"scale": scales, **inference.compute_correlation_tests(first_z.T, second_z.T)}
    return StudyAgreement(test, pd.DataFrame(per_scale), pd.DataFrame(per_track))


def _stack_studies(studies: list[ComparedStudy], scale: str) -> pd.DataFrame:
    """Return both studies' ratings of `scale`, each in its own z-scores, with `group` 0 or 1."""
    tables = []
    for group, (ratings, profiles) in enumerate(studies):
        z_targets = pivot_profiles(profiles, "target_z").reindex(ratings.tracks).to_numpy()
        table = tabulate_scale(ratings, list(ratings.scales).index(scale), z_targets)
        tables.append(table.assign(group=group))
    return pd.concat(tables, ignore_index=True)


def compare_slopes(
    studies: list[ComparedStudy], scales: list[str]
) -> dict[str, SlopeDifference | Unavailable]:
    """Test target × study on each of `scales`, Holm-adjusted over the estimable ones."""
    fits: dict[str, Any] = {
        scale: inference.try_estimate(fit_slope_interaction, _stack_studies(studies, scale))
        for scale in scales
    }
    valid_fits = select_available(fits)
    estimates = [(fit.slopes[0] - fit.slopes[1], fit.se, fit.df2) for fit in valid_fits.values()]
    tests = pd.DataFrame(inference.compute_t_tests(*np.reshape(estimates, (-1, 3)).T)).to_dict(
        "records"
    )
    return fits | {
        scale: SlopeDifference(
            **test,
            difference=fit.slopes[0] - fit.slopes[1],
            beta=fit.slopes[0],
            other_beta=fit.slopes[1],
            df_satterthwaite=fit.df_satterthwaite,
            p_satterthwaite=fit.p_satterthwaite,
            p_random_tracks=fit.p_random_tracks,
        )
        for (scale, fit), test in zip(valid_fits.items(), tests, strict=True)
    }


def compare_track_means(
    studies: list[ComparedStudy], scales: list[str], options: AnalysisOptions
) -> pd.DataFrame:
    """Test track × study on each of `scales` by permutation. Returns a row per scale."""

    def compute_p(scale: str) -> dict[str, float]:
        table = _stack_studies(studies, scale)
        table = table[table.groupby("track")["group"].transform("nunique") == 2]
        require_estimable(len(table), "The two studies have no track of the same name.")
        # Otherwise tracks that only one study has would set that study's unit.
        z = table.groupby("group")["z"].transform(
            lambda values: np.nan_to_num(
                inference.standardize_columns(values.to_numpy()[:, None])[:, 0]
            )
        )
        grid = table.assign(z=z).pivot(index=["group", "participant"], columns="track", values="z")
        group = grid.index.get_level_values("group").to_numpy()
        p = compute_interaction_p(grid.to_numpy(), group, options.permutations, options.seed)
        return {"p": p}

    rows = [{"scale": scale, **try_estimate_row(compute_p, scale)} for scale in scales]
    table = pd.DataFrame(rows, columns=["scale", "p", "p_holm", "reason"])
    return table.assign(p_holm=inference.adjust_holm(table["p"].to_numpy(dtype=float)))


@dataclass(frozen=True)
class StudyComparison:
    """`track_differences` tests track × study on the shared scales that lack a slope in either."""

    effects: pd.DataFrame
    agreement: StudyAgreement | Unavailable
    track_differences: pd.DataFrame
    other: Results


def _align_study(results: Results, reference: Results) -> tuple[ComparedStudy, pd.DataFrame]:
    """Return the data and effects of `results`, with shared names spelled as in `reference`."""
    track_names = match_names(results.ratings.tracks, reference.ratings.tracks)
    scale_names = match_names(results.scales, reference.scales)
    tracks = np.array([track_names.get(name, name) for name in results.ratings.tracks], object)
    scales = np.array([scale_names.get(name, name) for name in results.scales], object)
    ratings = replace(results.ratings, tracks=tracks, scales=scales)
    profiles = results.profiles.replace({"track": track_names, "scale": scale_names})
    effects = results.get_section(EffectsSection).build_effect_table(results).set_index("effect")
    labels = {SLOPE_PREFIX + name: SLOPE_PREFIX + alias for name, alias in scale_names.items()}
    columns = ["estimate", "low", "high", "p"]
    return ComparedStudy(ratings, profiles), effects[columns].rename(labels)


def _describe_agreement(agreement: StudyAgreement | Unavailable) -> str:
    if isinstance(agreement, Unavailable):
        return f"The tracks' profiles could not be compared. {agreement.reason}"
    test = agreement.test
    verdict = "The profiles were not shown to be related."
    if test.p < ALPHA:
        verdict = "The profiles are related, which does not show that the effects are equal."
    return (
        f"Over {len(agreement.per_track)} shared tracks, the two studies' profiles of a track lie "
        f"{format_number(test.observed)} apart, against {format_number(test.null_mean)} for tracks "
        f"paired at random ({format_p_statement(test.p)}). {verdict}"
    )


def _build_effect_blocks(effects: pd.DataFrame) -> Iterable[Block]:
    from analysis.core.figures import draw_forest_plot

    columns: rendering.Columns = {
        "Effect": "effect",
        "This study\n95% interval": make_estimate_cell("estimate"),
        "Other study\n95% interval": make_estimate_cell("other_estimate", prefix="other_"),
    }
    yield rendering.tabulate_rows("Effects in both studies", effects, columns)
    if len(slopes := effects[effects["effect"].str.startswith(SLOPE_PREFIX)]):
        slopes = slopes.set_index(slopes["effect"].str.removeprefix(SLOPE_PREFIX))
        compared = slopes.filter(like="other_").rename(columns=lambda n: n.removeprefix("other_"))
        series = {"This study": slopes, "Other study": compared}
        yield FigureBlock(
            "comparison",
            "Slopes in both studies, with 95% intervals, Holm-adjusted within each study.",
            "Both studies' slopes and intervals, as in the table above.",
            lambda: draw_forest_plot(series, SLOPE_AXIS_LABEL),
        )


class ComparisonSection(AnalysisSection):
    title = "Comparison"
    summary_part = "repeats"

    comparison: StudyComparison
    slope_differences: dict[str, SlopeDifference | Unavailable]

    @classmethod
    def is_applicable(cls, inputs: AnalysisInputs, results: Results) -> bool:
        return results.compared_results is not None

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> ComparisonSection:
        compared = results.compared_results
        assert compared
        first, first_effects = _align_study(results, results)
        second, second_effects = _align_study(compared, results)
        shared_effects = first_effects.index.intersection(second_effects.index)
        shared_scales = [scale for scale in results.scales if scale in second.ratings.scales]
        slope_scales = [scale for scale in shared_scales if SLOPE_PREFIX + scale in shared_effects]
        mean_scales = [scale for scale in shared_scales if scale not in slope_scales]
        effects = pd.concat([first_effects, second_effects.add_prefix("other_")], axis=1)
        agreement = inference.try_estimate(compute_agreement, [first, second], inputs.options)
        tests = compare_track_means([first, second], mean_scales, inputs.options)
        comparison = StudyComparison(effects.reset_index(), agreement, tests, compared)
        return cls(comparison, compare_slopes([first, second], slope_scales))

    @cached_property
    def scale_tests(self) -> pd.DataFrame:
        """scale, p_holm and reason for every scale that the two studies share."""
        rows = [{"scale": scale, **vars(test)} for scale, test in self.slope_differences.items()]
        rows += self.comparison.track_differences.to_dict("records")
        return pd.DataFrame(rows, columns=["scale", "p_holm", "reason"]).astype({"p_holm": float})

    def build_tables(self, results: Results) -> Tables:
        tables = {"comparison": self.comparison.effects}
        if self.slope_differences:
            tables["slope_differences"] = tabulate_results(self.slope_differences, "scale")
        if len(self.comparison.track_differences):
            tables["track_differences"] = self.comparison.track_differences
        if isinstance(agreement := self.comparison.agreement, StudyAgreement):
            tables["agreement_tracks"] = agreement.per_track
            tables["agreement_scales"] = agreement.scales
        return tables

    def build_headlines(self, results: Results) -> Iterable[str]:
        return rendering.build_difference_headline(self.scale_tests, "The two studies")

    def describe_findings(self, results: Results) -> Iterable[str]:
        differences = select_available(self.slope_differences)
        effects = self.comparison.effects.set_index("effect")
        for scale, test in differences.items():
            evidence = (
                f"{format_number(test.beta)} against {format_number(test.other_beta)} in one model "
                f"of both (difference {rendering.format_holm_estimate(test, len(differences))})"
            )
            p, compared_p = effects.loc[SLOPE_PREFIX + scale, ["p", "other_p"]]
            if test.p_holm < ALPHA:
                claim = f"the slope for {scale} is {'higher' if test.difference > 0 else 'lower'}"
                claim += " in this study than in the compared one"
                yield f"With these tracks, {claim}: {evidence}."
            elif (p < ALPHA) != (compared_p < ALPHA):
                study = "this study" if p < ALPHA else "the compared study"
                caveat = "but the two slopes may differ only by chance"
                yield f"The link for {scale} was shown only in {study}, {caveat}: {evidence}."
        tests = self.comparison.track_differences
        for row in tests[tests["p_holm"] < ALPHA].itertuples():
            p = format_holm_p(row.p_holm, tests["p"].count())
            yield f"How the tracks compare for {row.scale} differs between the two studies ({p})."
        yield from rendering.describe_remaining_scales(self.scale_tests, "the two studies")

    def describe_methods(self, results: Results) -> Iterable[str]:
        compared, shared_options = self.comparison.other, set(describe_read_options(results))
        yield f"A second study ({compared.title}) was analysed alike, in its own z-scores."
        for line in compared.get_section(QualitySection).describe_methods(compared):
            if line not in shared_options:
                yield f"In that study, {line[0].lower()}{line[1:]}"
        if differences := select_available(self.slope_differences):
            test = rendering.describe_slope_interaction("study", differences)
            yield f"{test}{rendering.format_holm_clause(len(differences))}."
        if len(scales := self.comparison.track_differences.dropna(subset="p")["scale"]):
            test = rendering.describe_track_interaction(
                "study", scales, results.options.permutations
            )
            yield f"{test}{rendering.format_holm_clause(len(scales))}."
        if isinstance(self.comparison.agreement, StudyAgreement):
            method = "permuting the shared tracks' re-standardised profiles"
            yield f"The studies' agreement was tested by {method}."

    def format_summary(self, results: Results) -> Iterable[str]:
        compared = self.comparison.other
        yield from ("", f"Compared with {compared.title}: {compared.size_phrase}")
        yield f"Its finding: {compared.finding.headline}"
        yield _describe_agreement(self.comparison.agreement)
        if rows := [
            (SLOPE_PREFIX + scale, test.difference, test.low_holm, test.high_holm, test.p_holm)
            for scale, test in select_available(self.slope_differences).items()
        ]:
            yield from rendering.format_estimates("This study minus the other", rows)
        if len(rows) > 1:
            yield "These p-values and intervals are Holm-adjusted."
        yield from (f"In the compared study: {note}" for note in compared.notes)

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        compared, agreement = self.comparison.other, self.comparison.agreement
        yield Paragraph(f"The other study, “{compared.title}”, has {compared.size_phrase}.")
        yield Paragraph(f"Its finding: {compared.finding.headline}")
        yield from (Paragraph(note, "aside") for note in compared.notes)
        if compared.quality.sample.has_omissions:
            yield Paragraph(" ".join(quality.describe_sample(compared.quality.sample)), "aside")
        if sentences := list(self.describe_findings(results)):
            yield BulletList(sentences)
        if differences := select_available(self.slope_differences):
            columns = {"Scale": "scale", **rendering.make_holm_columns("Difference", "difference")}
            columns["df"] = "df"
            note = (
                "The differences come from one model of both studies, in which a shared track is "
                "compared with itself. They can therefore be significant where the studies' own "
                "intervals overlap, and need not equal the difference of the separate estimates."
            )
            table = tabulate_results(differences, "scale")
            yield rendering.tabulate_rows("This study's slope minus the other's", table, columns)
            yield Paragraph(note, "aside")
        if len(self.comparison.effects):
            yield from _build_effect_blocks(self.comparison.effects)
        yield Paragraph(_describe_agreement(agreement))
        if isinstance(agreement, StudyAgreement):
            columns = {"Track": "track", "Distance": "distance"}
            columns |= {"Rank of the same track": "rank", "r over scales": "r"}
            caption = "Agreement of the track means, by scale"
            yield rendering.build_correlation_block(caption, agreement.scales)
            tracks = agreement.per_track.sort_values("distance")
            yield rendering.tabulate_rows("Agreement by track", tracks, columns)
