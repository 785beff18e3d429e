"""The report of a matching: the paper's Table 2, and an audio player for each choice."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from analysis.core import report
from analysis.core.formatting import format_count, format_list, format_number
from analysis.core.report import Block, BulletList, Paragraph, Section, TableBlock
from stimuli.matching import findings
from stimuli.matching.catalog import format_piece_name
from stimuli.matching.pipeline import Matching
from stimuli.matching.search import RUNNER_UP

_CONDITION_LABELS = {
    "matched": "Match",
    "adversarial": "Adversarial control",
    "random": "Random control",
    RUNNER_UP: "Runner-up",
}
_CHOICE_HTML = Markup("<strong>{role}, {score}%</strong> · {piece}, {span}")
_NOWRAP_HTML = Markup('<span style="white-space:nowrap">{}</span>')
# The minimum width makes a phone scroll the table instead of wrapping after every word.
_WIDE_CELL_HTML = Markup('<span style="display:block;min-width:14rem">{}</span>')
# A smaller range of values is rounding error.
_MIN_RANGE = 1e-9
# Browsers limit how many players may hold a file open.
_MAX_PRELOADED_PLAYERS = 200
_PLAYER_HTML = Markup(
    '<audio controls preload="{preload}" src="{clip}" aria-label="{label}" '
    'style="display:block;width:100%;max-width:26rem;height:2.5rem;margin:.25rem 0 .6rem"></audio>'
)


def write_match_report(matching: Matching, directory: Path) -> None:
    """Write report.html. `matching.choices["clip"]` is each audio path under `directory`, or ""."""
    choices = matching.choices
    choices = choices.assign(label=matching.targets["label"][choices["target"]].to_numpy())
    summary: list[Block] = [
        Paragraph(findings.format_headline(matching), "lead"),
        Paragraph(findings.describe_search(matching)),
        Paragraph(matching.scale_description),
        *(Paragraph(note, "notice") for note in findings.collect_notes(matching)),
    ]
    players_title = "Listen" if matching.has_audio else "All choices"
    sections = [
        Section("Summary", summary),
        Section("Matches", _build_matches_table(choices[choices["condition"] == "matched"])),
        Section("Taste by taste", _build_taste_comparison(matching)),
        Section(players_title, _build_players(matching, choices)),
        report.build_methods_section(findings.describe_methods(matching)),
        report.build_provenance_section(matching.provenance),
    ]
    title, subtitle = "Music for the targets", "From the corpus's labels"
    if model_labelled_count := matching.model_labelled_count:
        qualifier = "" if model_labelled_count == matching.segment_count else "partly "
        subtitle = f"From {qualifier}model-labelled tastes"
    report.write_report(directory, title=title, subtitle=subtitle, sections=sections)


def _format_time_span(row: Any) -> str:
    if math.isnan(row["start"]):
        return "time unknown"
    return "–".join("{}:{:02}".format(*divmod(round(row[key]), 60)) for key in ("start", "end"))


def _format_match_row(row: Any) -> list[str]:
    """Return the cells of a match, with the track in small print under its credit."""
    credit, track = row["credit"], row["source"]
    piece = Markup("{} <small>[{}]</small>").format(credit, track) if credit else track
    score, distance = format_number(row["compatibility"], 1), format_number(row["distance"], 3)
    cells = [row["label"], f"{score}%", _WIDE_CELL_HTML.format(piece), _format_time_span(row)]
    return [*cells, distance, str(row["rank"])]


def _build_matches_table(matched: pd.DataFrame) -> list[Block]:
    headings = ["Target", "Compatibility", "Piece", "Segment", "Distance", "Rank"]
    sorted_matches = matched.sort_values("compatibility", ascending=False, kind="stable")
    rows = [_format_match_row(row) for row in sorted_matches.to_dict("records")]
    score, distance = matched[["compatibility", "distance"]].mean()
    rows.append(["Mean", f"{format_number(score, 1)}%", "", "", format_number(distance, 3), ""])
    note = "Every target has its nearest piece (rank 1)."
    if (max_rank := int(matched["rank"].max())) > 1:
        recipients = "another target" if max_rank == 2 else "other targets"
        note = f"Rank 1 is the target's nearest piece. Rank {max_rank} means that "
        note += f"{format_count(max_rank - 1, 'nearer piece')} went to {recipients}."
    table = TableBlock("Matches, as in the paper's Table 2", headings, rows, ["Piece"])
    return [table, Paragraph(note, "aside")]


def _build_taste_comparison(matching: Matching) -> list[Block]:
    rows, correlations = [], {}
    has_enough_targets = len(matching.matched) > 2
    for taste in matching.options.tastes:
        pair = matching.matched[[f"target_{taste}", f"source_{taste}"]]
        is_defined = has_enough_targets and (pair.max() - pair.min() > _MIN_RANGE).all()
        correlations[taste] = pair.corr().iloc[0, 1] if is_defined else math.nan
        ranges = pair.agg(["min", "max"]).map(format_number).apply("–".join)
        rows.append([taste, format_number(correlations[taste]), *ranges])
    text = "A study can find an effect only where the matches' labels vary,"
    text += " and rise with the targets."
    if not has_enough_targets:
        text += " The correlation r needs at least three targets."
    elif tastes := format_list(taste for taste, r in correlations.items() if math.isnan(r)):
        text += f" The targets or the labels do not vary in {tastes}."
    if tastes := format_list(taste for taste, r in correlations.items() if r <= 0):
        text += f" The labels do not rise with the targets in {tastes}."
    headings = ["Taste", "r", "Targets", "Matches"]
    return [Paragraph(text), TableBlock("Targets and their matches", headings, rows)]


def _build_players(matching: Matching, choices: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    if directories := sorted({clip.partition("/")[0] + "/" for clip in choices["clip"] if clip}):
        text = (
            f"The audio is not inside this file: the players read {format_list(directories)} "
            f"beside it. If they do not play, this report was copied alone. Open it in the folder "
            f"that “seasoning match” wrote, and send that whole folder when you share it."
        )
        blocks.append(Paragraph(text, "notice"))
    hint = Markup("To turn a piece down, run the command again with {} and its name as shown here.")
    hint = hint.format(_NOWRAP_HTML.format("--skip"))
    if (choices["condition"] == RUNNER_UP).any():
        hint = "Runners-up are the nearest pieces that the study does not use. " + hint
    if matching.normalize_lufs is not None:
        hint += " These players keep each clip's own loudness; participants hear every clip "
        hint += f"{findings.describe_loudness(matching)}."
    blocks.append(Paragraph(hint, "aside"))
    preload = "metadata" if len(choices) <= _MAX_PRELOADED_PLAYERS else "none"
    for _, rows in choices.groupby("target", sort=False):
        items = []
        for row in rows.to_dict("records"):
            role = _CONDITION_LABELS[row["condition"]]
            score = format_number(row["compatibility"], 1)
            span = _NOWRAP_HTML.format(_format_time_span(row))
            piece = format_piece_name(row["source"], row["credit"])
            item = _CHOICE_HTML.format(role=role, score=score, piece=piece, span=span)
            label = f"{role} for {row['label']}: {row['source']}"
            if row["clip"]:
                item += _PLAYER_HTML.format(clip=row["clip"], label=label, preload=preload)
            items.append(item)
        name = Markup("<strong>{}</strong>").format(row["label"])
        blocks += [Paragraph(name), BulletList(items)]
    return blocks
