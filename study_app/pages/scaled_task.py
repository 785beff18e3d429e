"""The base classes of tasks that play one track and may ask for ratings of it."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from analysis.core.study_files import MAX_BUTTONS
from study_app.languages import current_language
from study_app.languages import gettext as _
from study_app.pages.base import Page, Playback, Simulation, cache_per_language
from study_app.pages.fields import ScaleStyle
from study_app.pages.scales import RatingScales, ScalesPage, ScalesSpec, get_default_points
from study_app.pages.task import Measure, Task
from study_app.schema.blocks import Block, BlockSpec
from study_app.schema.keys import FirstPoint, Name, Points, Text
from study_app.schema.participant import Participant, Trial

# Of simulated ratings, in standard deviations of a rating: near what the paper's listeners showed.
_SLOPE, _PARTICIPANT_SD, _TRACK_SD, _RESIDUAL_SD = 0.4, 0.35, 0.35, 0.78


class ScaledBlockSpec(BlockSpec):
    """Each key of [rating] that is set here replaces that one, for this block."""

    loop: bool = False
    question: Text | None = None
    scales: list[Name] | None = Field(default=None, min_length=1, max_length=30)
    labels: dict[str, Text] | None = None
    style: ScaleStyle | None = None
    points: Points | None = None
    first_point: FirstPoint | None = None
    low: Text | None = None
    high: Text | None = None
    point_labels: list[Text] | None = Field(default=None, max_length=MAX_BUTTONS)
    anchors: dict[str, list[Text]] | None = None
    shuffle_scales: bool | None = None

    def list_overrides(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in RatingScales.model_fields}
        return {key: value for key, value in values.items() if value is not None}

    def resolve_scales(self, defaults: RatingScales) -> RatingScales | None:
        """Return the block's scales, which are `defaults` itself if it overrides nothing."""
        if not (overrides := self.list_overrides()):
            return defaults
        scales, style = self.scales or defaults.scales, self.style or defaults.style
        # A line and a row of points do not inherit each other's range.
        if (style == "line") != (defaults.style == "line"):
            overrides = get_default_points(style) | overrides
        if style != "numbered":
            defaults = defaults.reduce_labels_to_ends()
        # Point labels are inherited only where they still fit, and the block names no ends.
        points = overrides.get("points", defaults.points)
        has_own_ends = self.low or self.high
        keeps_point_labels = points == defaults.points and not has_own_ends
        anchors = {
            scale: texts
            for scale, texts in defaults.anchors.items()
            if scale in scales and len(texts) in (2, points)
            if not (has_own_ends or self.point_labels)
        }
        labels = {scale: text for scale, text in defaults.labels.items() if scale in scales}
        inherited = {"point_labels": defaults.point_labels if keeps_point_labels else []}
        merged = {"labels": labels | (self.labels or {}), "anchors": anchors | (self.anchors or {})}
        return defaults.model_copy(update=inherited | overrides | merged)


class ScaledTask[Spec: ScalesSpec](Task[Spec], ScalesPage[Spec]):
    """The rating page type validates, flags and exports the ratings of every such task."""

    shared_text_keys = ("labels", "low", "high", "point_labels", "anchors")

    @cached_property
    def block_scales(self) -> dict[str, RatingScales]:
        """The scales of each block that has any, of every task, by block name."""
        blocks = self.content.blocks
        return {
            name: scales
            for name, block in blocks.items()
            if isinstance(block.spec, ScaledBlockSpec)
            if (scales := block.spec.resolve_scales(self.spec.rating))
        }

    @cached_property
    def scale_names(self) -> list[str]:
        """The names of the scales of all scored blocks."""
        scale_sets = (self.block_scales.get(block.name) for block in self.content.scored_blocks)
        return list(dict.fromkeys(name for s in filter(None, scale_sets) for name in s.scales))

    def get_scales(self, block: Block[Any] | None) -> RatingScales | None:
        return self.block_scales.get(block.name) if block else None

    def get_playback(self, page: Page) -> Playback:
        playback = super().get_playback(page)
        if page.block and page.block.spec.loop:
            return playback._replace(max_plays=None, is_looped=True)
        return playback

    @cache_per_language
    def list_measures(self, block: Block[Any]) -> list[Measure]:
        if not (rating := self.get_scales(block)):
            return []
        low, high = rating.values[0], rating.values[-1]
        return [Measure(rating.translate_label(name), low, high, False) for name in rating.scales]

    def describe_measures(self, block: Block[Any]) -> str:
        points = self.block_scales[block.name].values
        caption = _("Listeners and mean ratings, from %(low)s to %(high)s, of usable finishers.")
        return caption % {"low": points[0], "high": points[-1]}

    def list_responses(self, block: Block[Any], trial: Trial) -> list[tuple[str, Any]]:
        if not (rating := self.get_scales(block)):
            return []
        return [(rating.translate_label(scale), trial.answers[scale]) for scale in rating.scales]

    def measure_trial(self, block: Block[Any], trial: Trial) -> list[list[int]]:
        rating = self.get_scales(block)
        return [[trial.answers[scale] for scale in rating.scales] if rating else []]

    def format_answers(self, block: Block[Any], answers: dict[str, Any]) -> dict[str, Any]:
        rating = self.get_scales(block)
        return {scale: answers[scale] for scale in rating.scales} if rating else {}

    def get_block_facts(self, block: Block[Any]) -> dict[str, Any]:
        if not (rating := self.get_scales(block)):
            return {}
        points = rating.values
        # An analysis does not pool blocks that differ in these texts.
        with current_language.set(self.spec.main_language):
            texts = {"question": rating.translate_question()} | rating.collect_texts()
        ends = {"lowest_point": points[0], "highest_point": points[-1]}
        return {"scales": rating.scales, **ends, "style": rating.style, "rating_texts": texts}

    def _draw_track_profiles(self, simulation: Simulation) -> dict[str, Any]:
        """Return each track's expected standardized rating on each of `scale_names`."""
        tracks = self.content.tracks
        targets = np.array([[t.targets.get(s) or 0.0 for s in self.scale_names] for t in tracks])
        target_sd = targets.std(axis=0)
        z_scores = (targets - targets.mean(axis=0)) / np.where(target_sd > 0, target_sd, 1)
        profiles = _SLOPE * z_scores + simulation.generator.normal(0, _TRACK_SD, targets.shape)
        return dict(zip(self.content.tracks_by_name, profiles, strict=True))

    def simulate_trials(
        self, pages: list[Page], participant: Participant, simulation: Simulation
    ) -> list[dict[str, Any]]:
        if "profiles" not in simulation.cache:
            simulation.cache["profiles"] = self._draw_track_profiles(simulation)
        profiles, normal = simulation.cache["profiles"], simulation.generator.normal
        latent = np.array([profiles[page.get_stimuli(participant)[0]] for page in pages])
        latent += normal(0, _PARTICIPANT_SD, len(self.scale_names))
        latent += normal(0, _RESIDUAL_SD, latent.shape)
        trials: list[dict[str, Any]] = []
        for page, fractions in zip(pages, (0.4 + 0.27 * latent).clip(0, 1).tolist(), strict=True):
            trials.append({})
            if rating := self.get_scales(page.block):
                for scale in rating.scales:
                    offset = (rating.points - 1) * fractions[self.scale_names.index(scale)]
                    trials[-1][scale] = round(rating.first_point + offset)
        return trials
