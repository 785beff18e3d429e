"""The rating task: one track, rated on every scale. It also handles other tasks' ratings."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from analysis.core import export_schema, quality_rules, rating_patterns
from analysis.core.export_schema import RATINGS
from analysis.core.study_files import WideColumn
from study_app.languages import gettext as _
from study_app.pages import base
from study_app.pages.base import Cell, Column, LabelGroup, Page, Phase
from study_app.pages.scaled_task import ScaledBlockSpec, ScaledTask
from study_app.pages.scales import RatingScales, ScalesSpec, build_scale_reader
from study_app.schema.blocks import Block
from study_app.schema.keys import Contradiction, Text, localize_text
from study_app.schema.participant import Participant, Trial
from study_app.schema.spec import ExclusionRules


class RatingBlockSpec(ScaledBlockSpec):
    tag = "rating"


class RatingExclusionRules(ExclusionRules):
    identical_ratings: bool = False


class RatingSpec(ScalesSpec):
    exclude: RatingExclusionRules = RatingExclusionRules()


class RatingPage(ScaledTask[RatingSpec]):
    name, order, spec_model, export_file = "rating", 20, RatingSpec, RATINGS
    unlocked_keys = tuple(
        f"{section}.{key}"
        for section in ("rating", "blocks")
        for key in ("labels", "anchors", "point_labels")
    )

    @cached_property
    def scale_sets(self) -> dict[str, RatingScales]:
        """[rating], and the scales of each block that overrides it, by key in study.toml."""
        own_scales = (item for item in self.block_scales.items() if item[1] is not self.spec.rating)
        block_sets = {self.content.blocks[name].key: scales for name, scales in own_scales}
        return {"rating": self.spec.rating} | block_sets

    @cached_property
    def rated_blocks(self) -> dict[Block[Any], RatingScales]:
        """The scored blocks of every task that have scales."""
        blocks = self.content.scored_blocks
        return {b: self.block_scales[b.name] for b in blocks if b.name in self.block_scales}

    @cached_property
    def tasting_blocks(self) -> list[Block[Any]]:
        """The blocks without a question, to which the default one about music does not apply."""
        return [
            block
            for block in self.blocks
            if not self.block_scales[block.name].question
            if block.spec.samples or any(track.is_silent for track in block.tracks)
        ]

    def _get_question(self, block: Block[Any]) -> str:
        if block in self.tasting_blocks:
            return _("How strongly do you perceive each of these?")
        return self.block_scales[block.name].translate_question()

    def list_questions(self, block: Block[Any]) -> dict[str, Text | None]:
        key = block.key if block.spec.question else "rating"
        return {f"{key}.question": self.block_scales[block.name].question}

    def find_contradictions(self) -> Iterable[Contradiction]:
        yield from super().find_contradictions()
        block_scales = [name for scales in self.block_scales.values() for name in scales.scales]
        for key, scales in self.scale_sets.items():
            # [rating] may label a scale that only a block has.
            other_scales = block_scales if key == "rating" else []
            yield from scales.find_contradictions(key, self.spec.languages, other_scales)

    def get_target_scales(self) -> dict[str, list[str]]:
        """Return the first rating block's scales: one such as confidence needs no target."""
        if not self.scored_blocks:
            return {}
        block = self.scored_blocks[0]
        return {"blocks" if block.spec.scales else "rating.scales": self.rated_blocks[block].scales}

    def describe_block(self, block: Block[Any]) -> str:
        rating = self.block_scales[block.name]
        return f"rated from {rating.values[0]} to {rating.values[-1]} on {', '.join(rating.scales)}"

    def list_load_remarks(self) -> Iterable[str]:
        yield from super().list_load_remarks()
        has_factors = self.spec.groups or any(track.condition for track in self.content.tracks)
        if self.scored_blocks and not (self.content.tracks[0].targets or has_factors):
            yield "tracks.csv has no targets, so the analysis will only describe the ratings."
        group_blocks = map(self.content.list_group_blocks, self.content.trial_counts)
        rating_count = max(sum(map(self.count_export_rows, blocks)) for blocks in group_blocks)
        min_count = quality_rules.MIN_IDENTICAL_RATINGS
        if self.spec.exclude.identical_ratings and rating_count < min_count:
            yield (
                f"exclude.identical_ratings will exclude nobody: it needs {min_count} "
                f"ratings from a participant, and this study asks for {rating_count}."
            )

    def collect_texts(self) -> Mapping[str, Text | None]:
        texts = dict(super().collect_texts())
        rating_keys = {"rating", *(block.key for block in self.blocks)}
        for key, scales in self.scale_sets.items():
            if key in rating_keys:
                texts[f"{key}.question"] = scales.translate_question()
            texts |= {f"{key}.{name}": text for name, text in scales.collect_texts().items()}
        for block in self.tasting_blocks:
            texts[f"{block.key if self.spec.blocks else 'rating'}.question"] = self._get_question(
                block
            )
        return texts

    def get_source_key(self, text_key: str) -> str:
        key, separator, anchor = text_key.partition(".anchors.")
        if not separator or key not in self.scale_sets:
            return text_key
        return f"{key}.{self.scale_sets[key].get_anchor_source(anchor)}"

    def list_label_groups(self) -> Iterable[LabelGroup]:
        for key, rating in self.scale_sets.items():
            scales, points = rating.scales, rating.values
            keys = [[f"{key}.anchors.{scale}.{point}" for point in points] for scale in scales]
            yield LabelGroup([f"{key}.labels.{scale}" for scale in scales], "scales")
            yield from (LabelGroup(scale_keys, "anchors") for scale_keys in keys)
            for point_keys in zip(*keys, strict=True):
                yield LabelGroup(list(point_keys), "parallel_anchors")
        yield LabelGroup([f"{key}.question" for key in self.scale_sets], "questions")

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        assert page.block
        question = self.format_question(self._get_question(page.block), page, participant)
        return super().get_template_values(page, participant) | {"question": question}

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        rows = [
            [trial.answers[scale] for scale in self.block_scales[trial.block].scales]
            for trial in trials
            if trial.block in self.block_scales
        ]
        if not rows:
            return
        ratings = np.concatenate(rows)
        trial_index = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        participant_index = np.zeros_like(trial_index)
        if rating_patterns.find_identical_raters(participant_index, ratings)[0]:
            yield quality_rules.IDENTICAL_RATINGS
        if rating_patterns.find_straight_liners(participant_index, trial_index, ratings)[0]:
            yield quality_rules.STRAIGHT_LINING

    def list_exclusion_reasons(self, participant: Participant) -> Iterable[base.ExclusionReason]:
        is_flagged = quality_rules.IDENTICAL_RATINGS in participant.flag_names
        if self.spec.exclude.identical_ratings and is_flagged:
            yield quality_rules.IDENTICAL_REASON, {}

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        language, questions, values = self.spec.main_language, {}, {}
        for block, scales in self.rated_blocks.items():
            questions[block.name] = localize_text(scales.question or "", language)
            values[block.name] = scales.describe_values(language)
        question = base.join_by_block(questions)
        label_keys = tuple(f"{key}.labels." for key in self.scale_sets)
        text_keys = [
            f"{key}.{name}" for key in self.scale_sets for name in ("question", "anchors.")
        ]
        scale_column = Column("", "; ".join(self.scale_names), label_keys)
        return self.describe_sample_column(RATINGS) | {
            (RATINGS, "scale"): scale_column,
            (export_schema.OTHER_TRIALS, "scale"): scale_column,
            (RATINGS, "block"): Column(values="; ".join(values)),
            (RATINGS, "rating"): Column(
                question and f"Asked: {question}", base.join_by_block(values), tuple(text_keys)
            ),
        }

    def list_exported_types(self) -> Iterable[str]:
        return {block.spec.task for block in self.rated_blocks}

    def build_export_rows(self, code: str, trial: Trial) -> Iterable[Sequence[Cell]]:
        if not (rating := self.block_scales.get(str(trial.block))):
            return
        answers, (track,), scales = trial.answers, trial.stimuli, rating.scales
        displayed_scales = [name for name in answers if name in scales]
        timing = trial.number, trial.listened_s, trial.plays, trial.response_s
        context = trial.block, *self.get_sample_cells(trial)
        for scale in scales:
            scale_position = displayed_scales.index(scale) + 1
            yield code, track, scale, answers[scale], *timing, scale_position, *context

    def count_export_rows(self, block: Block[Any]) -> int:
        rating = self.rated_blocks.get(block)
        return block.trial_count * len(rating.scales) if rating else 0

    def get_export_facts(self) -> dict[str, Any]:
        ranges = [scales.values for scales in self.rated_blocks.values()] or [
            self.spec.rating.values
        ]
        return {
            "scales": self.scale_names,
            "lowest_point": min(points[0] for points in ranges),
            "highest_point": max(points[-1] for points in ranges),
        }

    def _list_track_blocks(self, name: str | None) -> list[Block[Any]]:
        return [block for block in self.rated_blocks if name in block.track_indexes]

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        for name in self.content.tracks_by_name:
            blocks = self._list_track_blocks(name)
            for block in blocks:
                source: dict[str, Any] = {"label": name, "track": name}
                if len(blocks) > 1:
                    source |= {"label": f"{block.name}_{name}", "block": block.name}
                for item, scale in enumerate(self.rated_blocks[block].scales, 1):
                    yield Phase.BLOCKS, WideColumn(item=item, scale=scale, **source)

    def build_wide_reader(self, column: WideColumn) -> base.WideReader | None:
        for block in self._list_track_blocks(column.track):
            if column.block in (None, block.name):
                trial_key = block.spec.task, block.name, column.track
                return build_scale_reader(column, trial_key, self.rated_blocks[block].values)
        return None
