"""Effects and variances estimated from a pilot study."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_list
from analysis.core.inference import Unavailable, try_estimate
from analysis.perception.participants import count_simulated_participants
from analysis.perception.ratings import Ratings
from analysis.perception.selection import select_ratings
from analysis.perception.sources import read_study
from analysis.perception.statistics.slopes import fit_scale, fit_slopes
from analysis.perception.study import RatingDataset, ReadOptions
from analysis.power.assumptions import Assumptions, ScaleEffect


@dataclass(frozen=True)
class Pilot:
    """`ratings` are those that `analyze` would use. `source` is as in `Assumptions`."""

    study: RatingDataset
    ratings: Ratings
    track_count: int
    tracks_per_participant: int
    source: str
    cautions: list[str]
    notes: list[str]

    @property
    def has_targets(self) -> bool:
        return bool(np.isfinite(self.study.targets).any())

    def select_estimates[T](
        self, fits: Mapping[str, T | Unavailable]
    ) -> tuple[dict[str, T], list[str]]:
        """Return the available `fits`, and a message per distinct reason for the rest."""
        estimates, scales_by_reason = {}, defaultdict(list)
        for scale, fit in fits.items():
            if isinstance(fit, Unavailable):
                scales_by_reason[fit.reason].append(scale)
            else:
                estimates[scale] = fit
        messages = [
            f"The pilot gives nothing for {format_list(scales)}. {reason}"
            for reason, scales in scales_by_reason.items()
        ]
        if not estimates:
            remedy, path = "Use a larger pilot, or plan without one.", self.study.files[0]
            raise InputError(*(Problem(message, remedy, path) for message in messages))
        return estimates, messages


def read_pilot(source: Path | str, read_options: ReadOptions | None = None) -> Pilot:
    study = read_study(Path(source), read_options or ReadOptions())
    ratings, _, excluded = select_ratings(study)
    exclusion_note = f" ({len(excluded)} more left out)" if len(excluded) else ""
    participants = format_count(len(ratings.participants), "listener")
    track_count = int(ratings.rated_tracks.sum())
    tracks = format_count(track_count, "track")
    notes = [
        f"The pilot has {participants}{exclusion_note} and {tracks}. Its estimates are taken as "
        "true, although a small pilot's are uncertain.",
        *study.notes,
    ]
    cautions = study.describe_cautions()
    if study.blocks and (study.blocks.omitted_groups or study.blocks.has_group_tracks):
        cautions.append(
            "The plan counts only participants who give these ratings, and assumes that any of "
            "them can be assigned any of the tracks."
        )
    if simulated_count := count_simulated_participants(study, ratings):
        participants += f" ({simulated_count:,} simulated)"
        cautions.append("The pilot has simulated listeners, so these figures are not about people.")
    per_participant = round(ratings.listener_counts.sum() / len(ratings.participants))
    description = f"a pilot with {participants} and {tracks}"
    return Pilot(study, ratings, track_count, per_participant, description, cautions, notes)


def estimate_variances(pilot: Pilot) -> tuple[dict[str, ScaleEffect], list[str]]:
    """Return each scale's SDs in z units from the intercept-only model, and failure messages."""

    def estimate_scale(scale_index: int, name: str) -> ScaleEffect:
        fit = fit_scale(pilot.ratings.build_z_grid(scale_index))
        sds = (float(sd[0]) for sd in (fit.sd_participant, fit.sd_track, fit.sd_residual))
        return ScaleEffect(name, math.nan, *sds)

    scales = enumerate(pilot.ratings.scales)
    fits = {name: try_estimate(estimate_scale, index, name) for index, name in scales}
    return pilot.select_estimates(fits)


def from_pilot(pilot: Pilot) -> Assumptions:
    """Fit each scale's mixed model, as `analyze` does. Without targets, `plan` needs a `slope`."""
    notes = []
    if pilot.has_targets:
        fits, failures = pilot.select_estimates(fit_slopes(pilot.ratings, pilot.study.targets))
        effects = {
            scale: ScaleEffect(scale, fit.beta, fit.sd_participant, fit.sd_track, fit.sd_residual)
            for scale, fit in fits.items()
        }
    else:
        effects, failures = estimate_variances(pilot)
        notes.append(
            "All of the pilot's differences among tracks count as scatter about the slope, which "
            "errs towards too little power."
        )
    if singular_scales := [scale for scale, effect in effects.items() if effect.sd_track == 0]:
        notes.append(
            f"The pilot's fit is singular for {format_list(singular_scales)}: it puts the tracks' "
            f"own variance at 0, so the power is likely too high."
        )
    return Assumptions(
        name="pilot",
        source=pilot.source,
        effects=tuple(effects.values()),
        tracks=pilot.track_count,
        per_participant=pilot.tracks_per_participant,
        cautions=pilot.cautions + failures,
        notes=pilot.notes + notes,
        files=pilot.study.files,
        omitted_scales=[scale for scale in pilot.ratings.scales if scale not in effects],
    )
