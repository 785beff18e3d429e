"""The sentences that describe a matching in the summary, the report and results.json."""

import pandas as pd

from analysis.core.formatting import format_count, format_list, format_number
from stimuli.audio.clips.cutting import FADE_S
from stimuli.matching.inputs import MatchOptions
from stimuli.matching.pipeline import Matching

_METRIC_NAMES = {"euclidean": "Euclidean", "cosine": "cosine", "mahalanobis": "Mahalanobis"}


def format_headline(matching: Matching) -> str:
    scores = matching.matched["compatibility"]
    mean, low, high = (format_number(score, 1) for score in scores.agg(["mean", "min", "max"]))
    compatibility = f"compatibility of {mean}%"
    if len(scores) > 1:
        compatibility = f"mean {compatibility} (lowest {low}%, highest {high}%)"
    headline = f"Matched {format_count(len(scores), 'target')} with a {compatibility}."
    chance = format_number(matching.chance_compatibility, 1)
    return f"{headline} Segments taken at random would average {chance}%."


def describe_search(matching: Matching) -> str:
    options, model_labelled_count = matching.options, matching.model_labelled_count
    segments = format_count(matching.segment_count, "segment")
    if model_labelled_count == matching.segment_count:
        segments = format_count(model_labelled_count, "model-labelled segment")
    elif model_labelled_count:
        segments += f" ({model_labelled_count:,} model-labelled)"
    corpus = f"{segments} of {format_count(matching.piece_count, 'piece')}"
    distance = f"{_METRIC_NAMES[options.metric]} distance in {format_list(options.tastes)}"
    if options.independent:
        return f"Each target was given its nearest of {corpus}, by {distance}."
    criterion = f"the total {distance} was least and no piece served twice"
    return f"From {corpus}, one segment was chosen for each target, so that {criterion}."


def _describe_synthetic_audio(choices: pd.DataFrame) -> list[str]:
    if choices["synthetic"].all():
        return ["The audio is synthetic: the pieces were generated, not recorded."]
    pieces = choices["source"][choices["synthetic"]].unique()
    return [f"Some of the audio is synthetic: {format_list(pieces, 5)}."] if len(pieces) else []


def _describe_skipped(tracks: list[str]) -> list[str]:
    count = format_count(len(tracks), "piece")
    return [f"The search left out {count} on request: {format_list(tracks)}."] if tracks else []


def describe_loudness(matching: Matching) -> str:
    if matching.normalize_lufs is None:
        return "at its own loudness"
    return f"at an integrated loudness of {matching.normalize_lufs:g} LUFS".replace("-", "−")


def _describe_control(options: MatchOptions, condition: str) -> str:
    if condition == "random":
        return f"a random control (a random segment of a random unused piece, seed {options.seed})"
    if options.independent:
        return "an adversarial control (its farthest segment among the unmatched pieces)"
    criterion = "the total distance was greatest and no piece served twice"
    return f"an adversarial control (a segment of an unmatched piece, chosen so that {criterion})"


def collect_notes(matching: Matching) -> list[str]:
    """Return the warnings to read before running the study."""
    tracks = matching.tracks
    notes = [*_describe_synthetic_audio(matching.choices), *matching.labeller_notes]
    notes += _describe_skipped(matching.skipped_tracks) + matching.notes

    def list_pieces(mask: pd.Series, max_count: int = 5) -> str:
        return format_list(tracks["source"][mask].unique(), max_count)

    if pieces := list_pieces(tracks["source"].duplicated(), 12):
        notes.append(f"Pieces that serve more than one target: {pieces}.")
    lengths = tracks["end"] - tracks["start"]
    if pieces := list_pieces(lengths < 0.9 * lengths.max(), 12):
        longest = f"the longest clip ({lengths.max():.3g} s)"
        notes.append(f"Shorter than {longest}: {pieces}. --skip leaves pieces out.")
    if pieces := list_pieces(tracks["start"].isna()):
        remedy = "Give every row its start, in seconds, and run this again."
        notes.append(f"No clips were cut, because the corpus gives no start for {pieces}. {remedy}")
    elif pieces := list_pieces(tracks["path"].isna()):
        count = format_count(tracks["source"][tracks["path"].isna()].nunique(), "piece")
        notes.append(
            f"No clips were cut, because the audio of {count} was not found: {pieces}. "
            "needed.csv lists the pieces and offsets. Put them in a directory, named as they are "
            "there, and run this again with --audio DIR."
        )
    elif pieces := list_pieces(tracks["credit"] == ""):
        notes.append(f"No credit was found for {pieces}. Give them with --credits.")
    return notes


def describe_methods(matching: Matching) -> str:
    sentences = [
        describe_search(matching),
        *_describe_skipped(matching.skipped_tracks),
        *matching.labeller_notes,
        matching.scale_description,
        "Compatibility is 100 × (1 − the Euclidean distance over that longest distance).",
    ]
    options = matching.options
    if controls := [_describe_control(options, name) for name in sorted(options.controls)]:
        sentences.append(f"Each target also had {format_list(controls)}.")
    if matching.has_audio:
        processing = f"{FADE_S * 1000:g} ms fades, presented {describe_loudness(matching)}"
        sentences.append(f"Each clip is the chosen segment with {processing}.")
    return " ".join([*sentences, *_describe_synthetic_audio(matching.tracks)])
