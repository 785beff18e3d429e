"""Readers for an export directory, zip or workbook, a long table and a wide PsyToolkit table."""

from pathlib import Path

from analysis.core.export_schema import WIDE_LAYOUT
from analysis.core.names import TASTES
from analysis.core.tables import Table, read_table
from analysis.perception.sources import blocks, export, long, screening
from analysis.perception.sources.assembly import assemble_study
from analysis.perception.sources.cleaning import blank_missing_codes
from analysis.perception.sources.tracks import TrackTable
from analysis.perception.sources.unvalidated import UnvalidatedRatings, match_patterns
from analysis.perception.sources.wide import WideResponses, read_wide_table
from analysis.perception.study import RatingDataset, ReadOptions


def read_study(
    source: Path, options: ReadOptions, reference_study: RatingDataset | None = None
) -> RatingDataset:
    """Read and validate `source`. If it has no targets, use those of `reference_study`."""
    explicit_targets = None
    if options.targets:
        table = read_table(options.targets, expect=("track", *TASTES, *options.scale_order))
        explicit_targets = TrackTable.from_table(table, is_explicit=True)
    fallback_targets = TrackTable.from_study(reference_study) if reference_study else None

    source = export.resolve_source(source)
    if export.is_export(source):
        raw_data = export.read_export(source, options)
        if options.missing_values and not reference_study:
            raw_data.notes.append("--missing-values was not used, since the source is an export.")
    else:
        raw_data = _read_table_source(source, options, explicit_targets or fallback_targets)
    if options.survey and options.survey not in raw_data.files and not reference_study:
        raw_data.notes.append("--survey was not used, since this source names its own scales.")
    return assemble_study(raw_data, options, explicit_targets, fallback_targets)


def _find_rating_headers(
    table: Table, options: ReadOptions, targets: TrackTable | None, *, is_long: bool
) -> set[str]:
    """Return the headers that `options` or `targets` name as a scale or a track, never metadata."""
    if is_long:
        has_rating_column = table.find_header("rating")
        return set() if has_rating_column else set(table.find_headers(options.scale_order).values())
    if len(options.scale_order) != 1:
        return set()
    labels = {header[:-2] for header in table.frame if header.endswith(("_1", ":1"))}
    headers = [header for header in table.named_headers if header not in labels]
    names = [name for name in options.tracks if "*" not in name]
    return match_patterns(names, headers) | set(targets.find_rows(headers) if targets else ())


def _read_wide_source(responses: WideResponses, targets: TrackTable | None) -> UnvalidatedRatings:
    script = responses.options.survey
    if script or responses.table.path.with_name(WIDE_LAYOUT).is_file():
        # Imported here because it loads pydantic and the script parser.
        from analysis.perception.sources import survey

        if raw_data := survey.read_with_layout(responses):
            return raw_data
    blocks.reject_block_option(responses.options, responses.table.path)
    if script:
        return survey.read_with_script(responses, script)
    return read_wide_table(responses, targets)


def _read_table_source(
    path: Path, options: ReadOptions, targets: TrackTable | None
) -> UnvalidatedRatings:
    sheet = export.find_sheets(path).get("ratings")
    table = read_table(path, expect=(*long.COLUMNS, "TIME_end"), sheet=sheet)
    blocks.reject_choice_table(table)
    notes: list[str] = []
    is_long = bool(table.find_header("track") or all(map(table.find_header, ("scale", "rating"))))
    rating_headers = _find_rating_headers(table, options, targets, is_long=is_long)
    other_headers = [header for header in table.named_headers if header not in rating_headers]
    platform = screening.detect_platform(other_headers)
    table, drop_reasons = screening.extract_metadata(table, platform, other_headers)
    table = blank_missing_codes(table, platform, options, notes)
    if is_long and not (options.survey and platform is screening.PSYTOOLKIT):
        table, block_notes = blocks.select_undeclared_rows(table, options)
        raw_data = long.read_long_table(table, options)
        raw_data.notes += block_notes
        drop_reasons = drop_reasons[table.frame.index]
        raw_data.drop_reasons = long.find_dropped_participants(table, drop_reasons)
    else:
        raw_data = _read_wide_source(WideResponses(table, drop_reasons, options), targets)
    raw_data.notes += notes
    return raw_data
