"""Section on taste differences between the genres of the large corpus, and their clustering."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy

from analysis.core.formatting import format_count, format_list
from analysis.core.inference import ALPHA, NotEstimableError, require_estimable
from analysis.core.report import FigureBlock, Paragraph, Section
from analysis.core.results import tabulate_results
from analysis.transfer import rank_tests
from analysis.transfer.samples import CorpusSample, compute_z_scores, run_taste_tests
from analysis.transfer.sections import formatting
from analysis.transfer.sections.base import SectionInputs, TransferSection
from analysis.transfer.sections.formatting import build_table, describe_rank_tests, make_columns
from analysis.transfer.tags import GenreTags

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_GENRE_TRACKS = 5
_TOP_PAIR_COUNT = 5
_MAX_DENDROGRAM_LEAVES = 60
_EXCLUSION_REASONS = {"unknown": "not in the genre table", "rare": "too rare to test"}


class Genres(TransferSection):
    """`pairs` has Dunn's tests. `linkage` is a SciPy linkage over the `clustered` genres."""

    part = "text"
    title = "Genres"
    skipped_entries = {"genre": {}, "genres": None}

    def compute_result(self, inputs: SectionInputs) -> None:
        inputs.progress("Genres, moods and text", 0, 1)
        if (genre_tags := inputs.genre_tags) is None:
            raise NotEstimableError("The large corpus has no genres.")
        self.compare_genres(inputs.large.sample, genre_tags, inputs.as_paper)
        test_entries = formatting.serialize_estimates(self.tests, rank_tests.RankTest)
        self.json_entries = {"skipped": {}, "genre": test_entries, "genres": self.summary}
        self.tables = {"genre_pairs": self.pairs, "genre_profiles": self.profiles}
        self.tables["genre_tests"] = tabulate_results(self.tests, "taste")
        self.findings = [describe_rank_tests("genres", self.tests, inputs.as_paper)]
        for key, reason in _EXCLUSION_REASONS.items():
            if names := self.summary[key]:
                self.exclusions.append(f"Genres {reason}: {format_list(names, 4)}.")
        weighting = "ties were corrected for, and a track's weight was divided among its genres"
        if inputs.as_paper:
            weighting = "a segment counted once in each of its genres"
        self.methods = [
            "Genres were compared by Kruskal–Wallis tests (Holm's correction over tastes) and "
            f"Bonferroni-adjusted Dunn tests, with ε² and Cliff's δ ({weighting})."
        ]
        if self.linkage is not None:
            self.methods.append("They were clustered by Ward's method on standardised means.")

    def compare_genres(self, sample: CorpusSample, genre_tags: GenreTags, as_paper: bool) -> None:
        """Test the genres, dividing a row's weight among them or, if `as_paper`, repeating it."""
        tags = genre_tags.tags.select_frequent(1 if as_paper else MIN_GENRE_TRACKS)
        minimum = "any" if as_paper else MIN_GENRE_TRACKS
        require_estimable(len(tags.names) > 1, f"Fewer than two genres have {minimum} tracks.")
        genre_counts = tags.membership.sum(axis=1)
        if as_paper:
            weights = tags.membership
            rows, genre_indices = weights.nonzero()
            shares = rank_tests.encode_one_hot(genre_indices, len(tags.names))
        else:
            weights = sparse.diags_array(1 / genre_counts.clip(1)) @ tags.membership
            rows = np.flatnonzero(genre_counts)
            shares = weights[rows]

        pair_tables = []

        def test_taste(taste: str) -> rank_tests.RankTest:
            labels = rank_tests.group_labels(sample.get_labels(taste)[rows], shares, tags.names)
            omnibus_test = rank_tests.run_kruskal_wallis(labels)
            pairs = rank_tests.run_dunn_tests(labels, correct_ties=not as_paper)
            pair_tables.append(pairs.assign(taste=taste))
            return omnibus_test

        self.tests = run_taste_tests(test_taste, sample, unusable_last=True)
        require_estimable(pair_tables, "No taste has labels that vary in two or more genres.")
        means = rank_tests.compute_mean_tastes(sample, weights)
        complete = means.dropna(axis=1, thresh=3).dropna().dropna(how="all")
        self.linkage = None
        if len(complete) > 2:
            self.linkage = hierarchy.linkage(compute_z_scores(complete.to_numpy()), "ward")
        sizes = pd.DataFrame({"genre": tags.names, "n": tags.membership.sum(axis=0).astype(int)})
        self.profiles = sizes.join(means)
        self.pairs = pd.concat(pair_tables).set_index("taste").reset_index()
        self.clustered = [tags.names[index] for index in complete.index]
        self.summary: dict[str, Any] = {
            "mapped": genre_tags.mapped,
            "unknown": genre_tags.unknown,
            "rare": sorted(set(genre_tags.tags.names) - set(tags.names)),
            "without_genre": int((genre_counts == 0).sum()),
            "with_several": int((genre_counts > 1).sum()),
            "profiles": self.profiles,
            "clustered": self.clustered,
            "linkage": self.linkage,
        }

    def _describe_genre_handling(self) -> str:
        unit, notes = self.results.unit, ["Genres are mapped to their top level."]
        if not self.summary["mapped"]:
            notes = ["Genres are as written; --genres maps them to their top level."]
        if count := self.summary["with_several"]:
            rule = "counts in each" if self.results.as_paper else "is shared equally among them"
            notes.append(f"A {unit} with several genres ({count:,} here) {rule}.")
        if count := self.summary["without_genre"]:
            notes.append(f"Left out for having none: {format_count(count, unit)}.")
        for key, reason in _EXCLUSION_REASONS.items():
            if names := self.summary[key]:
                notes.append(f"{reason.capitalize()}: {format_list(names)}.")
        return " ".join(notes)

    def _format_significant_pairs(self, row: Mapping[str, Any]) -> str:
        adjusted_p = self.pairs.loc[self.pairs["taste"] == row["Taste"], "p_bonferroni"]
        # Bonferroni's adjustment is within a taste, so the Holm-adjusted omnibus test gates it.
        pair_count = ((adjusted_p < ALPHA) & (row["p_holm"] < ALPHA)).sum()
        return f"{pair_count:,} of {len(adjusted_p):,}"

    def build_report_sections(self) -> list[Section]:
        columns = dict(formatting.RANK_TEST_COLUMNS)
        if not self.results.as_paper:
            columns["Unlike pairs"] = self._format_significant_pairs
        caption = "Kruskal–Wallis tests across genres"
        blocks = formatting.build_estimate_blocks(caption, self.tests, columns)
        note = f"{formatting.EPSILON_NOTE} {self._describe_genre_handling()}"
        blocks.append(Paragraph(note, "aside"))
        picture = FigureBlock(
            "genres",
            "Genres that join early have similar mean tastes. A tree can be drawn even where "
            "genres don't differ, so read it with the tests above. As the paper's Figure 3.",
            "A dendrogram of the genres, from the means in the next table.",
            self._draw_dendrogram,
        )
        if self.linkage is not None and len(self.clustered) <= _MAX_DENDROGRAM_LEAVES:
            blocks.append(picture)
        columns = {"Genre": "genre", f"{self.results.unit.capitalize()}s": "n"}
        columns |= make_columns(*self.profiles.columns.intersection(self.results.tastes))
        blocks.append(build_table("Mean tastes by genre", self.profiles, columns))
        columns = make_columns("taste", "first", "second")
        columns |= {"Cliff's δ": "cliffs_delta", "Dunn's z": "z", "Bonferroni p": "p_bonferroni"}
        deltas = self.pairs["cliffs_delta"].abs().groupby(self.pairs["taste"], sort=False)
        top_pairs = self.pairs.loc[deltas.nlargest(_TOP_PAIR_COUNT).index.get_level_values(-1)]
        caption = "The largest sample differences between genres"
        blocks.append(build_table(caption, top_pairs, columns, is_collapsed=True))
        note = "δ runs from −1, where the second genre is always higher, to 1."
        blocks.append(Paragraph(f"{note} Every pair is in genre_pairs.csv.", "aside"))
        return [Section(self.title, blocks)]

    def _draw_dendrogram(self) -> Figure:
        from analysis.core.figures import TEXT_COLOUR, create_figure, set_row_labels

        tree = hierarchy.dendrogram(self.linkage, no_plot=True)
        figure, axes = create_figure(0.7 + 0.18 * len(self.clustered))
        # SciPy positions the leaves at 5, 15, 25 and so on.
        for positions, distances in zip(tree["icoord"], tree["dcoord"], strict=True):
            axes.plot(distances, (np.array(positions) - 5) / 10, color=TEXT_COLOUR, linewidth=1)
        set_row_labels(axes, [self.clustered[leaf] for leaf in tree["leaves"]], 24)
        axes.set(xlabel="Ward distance between mean tastes", xlim=(0, None))
        return figure
