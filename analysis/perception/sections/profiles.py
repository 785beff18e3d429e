"""Descriptive sections: the tracks' mean ratings, rating distributions and biplots."""

import itertools
from collections.abc import Iterable
from functools import partial

import pandas as pd

from analysis.core.cells import align_columns, make_estimate_cell
from analysis.core.formatting import format_list
from analysis.core.inference import Unavailable, try_estimate
from analysis.core.report import Block, FigureBlock, Paragraph, TableBlock
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results
from analysis.perception.statistics import descriptives
from analysis.perception.statistics.availability import select_available
from analysis.perception.statistics.bootstrap import compute_profile_margins

# The largest table of means that the summary prints.
MAX_SUMMARY_TRACKS, MAX_SUMMARY_SCALES = 40, 4


def get_mean_digits(results: Results) -> int:
    low, high = results.rating_range
    return 2 if high - low < 50 else 1


def _format_interval_clause(profiles: pd.DataFrame) -> str:
    return ", with 95% intervals" if profiles["mean_low"].notna().any() else ""


def build_means_block(results: Results, profiles: pd.DataFrame, subject: str = "") -> TableBlock:
    """Tabulate `profiles`, which has a row per track and scale. `subject` extends the caption."""
    cells = profiles.apply(make_estimate_cell("mean", get_mean_digits(results), "mean_"), axis=1)
    matrix = descriptives.pivot_profiles(profiles.assign(cell=cells), "cell")
    rows = [[results.track_labels[track], *row] for track, *row in matrix.itertuples()]
    caption = f"Mean ratings{results.range_phrase}{subject}{_format_interval_clause(profiles)}"
    return TableBlock(caption, ["Track", *matrix.columns], rows)


def format_means(results: Results, profiles: pd.DataFrame, subject: str = "") -> list[str]:
    """Return `build_means_block` as a terminal table, with each interval in parentheses."""
    table = build_means_block(results, profiles, subject)
    rows = [
        [label, *(cell.replace("\n", " (") + ")" * ("\n" in cell) for cell in cells)]
        for label, *cells in table.rows
    ]
    return [table.caption, *align_columns([["", *table.headings[1:]], *rows])]


def select_ranked_rows(results: Results) -> pd.DataFrame:
    """Return the rated rows of `results.profiles` on the scales without a slope."""
    profiles = results.profiles.dropna(subset="mean")
    return profiles[~profiles["scale"].isin(select_available(results.mixed_model))]


class ProfilesSection(AnalysisSection):
    title = "Track profiles"
    report_part = "descriptives"

    profiles: pd.DataFrame

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> ProfilesSection:
        ratings, errors = inputs.ratings, inputs.bootstrap_errors
        if isinstance(errors, Unavailable):
            return cls(descriptives.build_profile_table(inputs.study, ratings))
        margins = compute_profile_margins(ratings, errors)
        return cls(descriptives.build_profile_table(inputs.study, ratings, margins))

    def describe_methods(self, results: Results) -> Iterable[str]:
        if select_ranked_rows(results)["mean_low"].notna().any():
            yield "Each track's mean rating has a 95% t interval over its listeners."

    def format_summary(self, results: Results) -> Iterable[str]:
        if results.has_targets:
            return []
        if results.n_tracks > MAX_SUMMARY_TRACKS or len(results.scales) > MAX_SUMMARY_SCALES:
            return ["profiles.csv has every track's mean and interval."]
        return format_means(results, self.profiles)

    def _build_ranking_figures(self, results: Results) -> Iterable[Block]:
        """Yield a figure for each batch of scales that is legible on one printed page."""
        from analysis.perception.figures import plots

        table, max_tracks = select_ranked_rows(results), plots.MAX_RANKED_TRACKS
        subject = "Tracks'"
        if results.n_tracks > max_tracks:
            subject = f"The {max_tracks // 2} highest and lowest tracks'"
        scales_per_figure = plots.MAX_RANKING_LINES // (min(results.n_tracks, max_tracks) + 3)
        batches = list(itertools.batched(table["scale"].unique(), scales_per_figure, strict=False))
        for figure_number, scales in enumerate(batches, 1):
            names = format_list(scales) if len(batches) > 1 else "each scale"
            rows = table[table["scale"].isin(scales)]
            yield FigureBlock(
                "ranked_means" + f"_{figure_number}" * (figure_number > 1),
                f"{subject} mean ratings on {names}{_format_interval_clause(table)}.",
                "The tracks from highest to lowest on each scale. The table of means has the "
                "values.",
                partial(plots.plot_ranked_means, rows, results.rating_range),
            )

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        from analysis.perception.figures import plots
        from analysis.perception.figures.radars import Radars

        yield from self._build_ranking_figures(results)
        has_many_tracks = results.n_tracks > plots.MAX_NAMED_TRACKS
        if self.profiles["z"].notna().any() and len(results.scales) >= 3:
            radars = Radars(self.profiles)
            label = f"A radar for each of the {results.n_tracks} tracks" * has_many_tracks
            cards = radars.render_cards()
            yield FigureBlock("radars", radars.caption, "", radars.draw_figure, cards, label)
        if len(paired_rows := self.profiles.dropna(subset=["z", "target_z"])):
            has_error_bars = not has_many_tracks and bool(paired_rows["z_low"].notna().any())
            yield FigureBlock(
                "track_means",
                "Each track's mean rating against its target"
                f"{', with a 95% interval from resampling listeners' * has_error_bars}.",
                "A scatter plot of the track means for each scale.",
                lambda: plots.plot_means_against_targets(paired_rows),
            )
        yield build_means_block(results, self.profiles)
        yield Paragraph("profiles.csv adds counts, SDs and z-scores.", "aside")


# The figure's suffix, its column in the profile table, and its phrase in the caption.
_BIPLOTS = (("heard", "z", "as heard"), ("targets", "target_z", "by target"))


class OverviewSection(AnalysisSection):
    title = "Ratings overview"
    report_part = "descriptives"

    distributions: pd.DataFrame

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> OverviewSection:
        return cls(descriptives.build_distribution_table(inputs.ratings, *results.rating_range))

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        from analysis.perception.figures import plots

        width = (self.distributions["high"] - self.distributions["low"]).max()
        note = f" Each bar gathers the ratings in a band {width:g} points wide." if width else ""
        yield FigureBlock(
            "distributions",
            f"How each scale was used, in per cent of its ratings.{note}",
            "Bar charts of the ratings on each scale. distributions.csv has the counts.",
            lambda: plots.plot_rating_distributions(self.distributions),
        )
        for suffix, column, phrase in _BIPLOTS:
            matrix = descriptives.pivot_profiles(results.profiles, column)
            components = try_estimate(descriptives.compute_principal_components, matrix)
            if isinstance(components, descriptives.PrincipalComponents):
                yield FigureBlock(
                    f"biplot_{suffix}",
                    f"The tracks {phrase}, on their first two principal components. Arrows "
                    "show where each scale rises; outlying tracks are named where there is room.",
                    f"Biplot of the tracks {phrase}.",
                    partial(plots.draw_biplot, components, results.track_labels),
                )
