"""Section on Cohen's d of each taste between the rows with a mood and all other rows."""

import numpy as np
import pandas as pd
from scipy import stats

from analysis.core import inference
from analysis.core.cells import make_interval_cell
from analysis.core.formatting import format_count, format_number
from analysis.core.inference import ALPHA, NotEstimableError, compute_t_margin, require_estimable
from analysis.core.report import Block, Paragraph, Section
from analysis.transfer import samples
from analysis.transfer.sections.base import SectionInputs, TransferSection
from analysis.transfer.sections.formatting import Columns, build_table, build_taste_grid
from analysis.transfer.tags import Tags, read_tags

MIN_MOOD_TRACKS = 10
PAPER_MIN_MOOD_SEGMENTS = 100


class Moods(TransferSection):
    """`effects` has a row per mood and taste."""

    part = "text"
    title = "Moods"
    skipped_entries = {"moods": None}

    def compute_result(self, inputs: SectionInputs) -> None:
        if (cells := inputs.metadata["moods"]) is None:
            raise NotEstimableError("The large corpus has no moods.")
        tags = read_tags(cells, inputs.large.sample_rows)
        self.effects = compute_mood_effects(inputs.large.sample, tags, as_paper=inputs.as_paper)
        self.json_entries["moods"] = self.tables["mood_effects"] = self.effects
        self.findings = [self._describe_effects(inputs.as_paper)]
        self.methods = [
            "Each mood was compared with all other music by Cohen's d and the larger p of Welch's "
            "and Mann–Whitney's tests, with Holm's correction over moods and tastes."
        ]

    def _describe_effects(self, as_paper: bool) -> str:
        moods = format_count(self.effects["mood"].nunique(), "mood")
        effects = self.effects if as_paper else self.effects[self.effects["p_holm"] < ALPHA]
        max_effect = format_number(effects["d"].abs().max())
        if as_paper:
            return f"Over segments and {moods}, |d| is at most {max_effect}."
        if effects.empty:
            return f"There is no evidence that a mood is linked to a taste ({moods} tested)."
        clause = f"the largest of these effects is |d| = {max_effect}"
        return f"A taste is linked to {effects['mood'].nunique()} of {moods}; {clause}."

    def build_report_sections(self) -> list[Section]:
        units = f"{self.results.unit}s"
        columns: Columns = {"Mood": "mood", "Taste": "taste", "d": "d"}
        columns |= {"95% interval": make_interval_cell(), "Holm p": "p_holm", units.title(): "n"}
        sorted_effects = self.effects.sort_values("d", key=abs, ascending=False)
        note = f"Cohen's d compares the {units} that have a mood with all the others"
        blocks: list[Block] = [
            build_taste_grid("Effect of each mood (d)", self.effects, "mood", "d"),
            Paragraph(f"{note}: 0.2 is small, 0.8 large.", "aside"),
            build_table("Mood effects, largest first", sorted_effects, columns, is_collapsed=True),
        ]
        return [Section(self.title, blocks)]


def compute_mood_effects(
    sample: samples.CorpusSample, tags: Tags, *, as_paper: bool
) -> pd.DataFrame:
    """Return d with the pooled SD and a large-sample interval. The Holm family is the whole table.

    p is the larger of Welch's and Mann–Whitney's. Alone, Welch's is too small for a rare mood when
    the labels are skewed, and Mann–Whitney's when most labels are tied.
    """
    min_count = PAPER_MIN_MOOD_SEGMENTS if as_paper else MIN_MOOD_TRACKS
    unit = "segment" if as_paper else "track"
    tags, tables = tags.select_frequent(min_count), []
    skip_reason = f"No mood is on {min_count} {unit}s and absent from others."
    require_estimable(tags.names, skip_reason)
    for taste in samples.list_usable_tastes(sample):
        rows, labels = sample.select_taste(taste)
        y = samples.compute_z_scores(labels)
        powers = np.column_stack([y**0, y, y**2])
        mood_moments = tags.membership[rows].T @ powers
        # Shape: (with or without the mood, moods, powers).
        moments = np.stack([mood_moments, powers.sum(axis=0) - mood_moments])
        is_testable = moments[..., 0].min(axis=0) >= MIN_MOOD_TRACKS
        n, sums, squares = np.moveaxis(moments[:, is_testable], -1, 0)
        means, scatter, df = sums / n, (squares - sums**2 / n).clip(0), len(y) - 2
        d = inference.divide_or_nan(means[0] - means[1], np.sqrt(scatter.sum(axis=0) / df))
        margin = compute_t_margin(np.sqrt((1 / n).sum(axis=0) + d**2 / (2 * len(y))), df)
        with_mood, without_mood = zip(means, np.sqrt(scatter / (n - 1)), n, strict=True)
        welch = stats.ttest_ind_from_stats(*with_mood, *without_mood, equal_var=False)
        rank_sums = tags.membership[rows].T @ samples.standardize_ranks(y)
        z = rank_sums[is_testable] / np.sqrt(n.prod(axis=0) / len(y))
        p = np.maximum(welch.pvalue, inference.compute_two_sided_p(z, np.inf))
        keys = {"mood": np.array(tags.names, dtype=object)[is_testable], "taste": taste}
        values = {"n": n[0].astype(int), "d": d, "low": d - margin, "high": d + margin, "p": p}
        tables.append(pd.DataFrame(keys | values))
    table = pd.concat(tables, ignore_index=True).dropna()
    require_estimable(len(table), skip_reason)
    return table.assign(p_holm=inference.adjust_holm(table["p"].to_numpy()))
