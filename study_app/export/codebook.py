"""The export's columns, and the codebook that describes them."""

from collections.abc import Iterator, Sequence

from analysis.core import export_schema as schema
from study_app.catalog.design import Design
from study_app.catalog.wording import WordingVersion
from study_app.pages.base import Cell, Column

# The header, then the rows.
type Rows = Iterator[Sequence[Cell]]


def collect_columns(design: Design) -> dict[str, dict[str, Column]]:
    """Return each file's columns by name: `schema.COLUMNS`, as extended by the page types."""
    files = {
        file: {name: Column(meaning) for name, meaning in columns.items()}
        for file, columns in schema.COLUMNS.items()
    }
    for page_type in design.page_types.values():
        for (file, name), column in page_type.describe_columns().items():
            standard_column = files.setdefault(file, {}).get(name, Column())
            meaning = f"{standard_column.meaning} {column.meaning}".strip()
            files[file][name] = column._replace(meaning=meaning)
    files[schema.PARTICIPANTS]["group"] = files[schema.PARTICIPANTS]["group"]._replace(
        values="; ".join(design.spec.groups)
    )
    track = design.tracks[0]
    if any(track.image for track in design.tracks):
        files[schema.TRACKS]["image"] = Column("Checksum of the picture as displayed.")
    if not any(track.condition for track in design.tracks):
        del files[schema.TRACKS]["condition"]
    files[schema.TRACKS] |= dict.fromkeys(track.targets, Column("Target on this scale."))
    files[schema.TRACKS] |= dict.fromkeys(track.other_columns, Column("From the study."))
    return files


def collect_answer_columns(design: Design) -> dict[str, Column]:
    page_types = design.page_types.values()
    return {name: c for page_type in page_types for name, c in page_type.describe_answers().items()}


def build_codebook_rows(design: Design, wording: list[WordingVersion]) -> Rows:
    yield ["file", "column", "meaning", "values"]
    answer_columns = collect_answer_columns(design)
    for file, columns in collect_columns(design).items():
        if file == schema.PARTICIPANTS:
            headers = schema.get_participant_headers(columns, answer_columns)
            columns = {headers[name]: c for name, c in columns.items()} | answer_columns
        for name, (meaning, values, text_keys) in columns.items():
            yield file, name, meaning + _describe_changes(wording, text_keys), values


def _describe_changes(wording: list[WordingVersion], key_prefixes: tuple[str, ...]) -> str:
    """Return a remark for each earlier text under `key_prefixes` that differs from the current."""
    current = wording[-1].texts
    remarks = []
    for version in wording[:-1]:
        for key in (key for key in version.texts | current if key.startswith(key_prefixes)):
            old, new = version.texts.get(key, {}), current.get(key, {})
            # A language that was added later has no earlier text to report.
            for language in old or new:
                old_text, new_text = old.get(language, ""), new.get(language, "")
                if old_text != new_text:
                    change = f"“{old_text}” in place of “{new_text}”"
                    remarks.append(f" (In wording version {version.number}: {change}.)")
    return "".join(dict.fromkeys(remarks))
