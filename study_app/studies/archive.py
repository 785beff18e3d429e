"""Study directories as zip files: unpacking an upload, and packing a stored study."""

import csv
import io
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import IO

import tomli_w

from analysis.core.errors import InputError, Problem
from analysis.core.formulas import escape_formula
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE, make_slug
from study_app.catalog.audio_store import get_audio_path
from study_app.catalog.design import Design
from study_app.schema.keys import AudioFile, find_values, format_key, set_value
from study_app.schema.media import NO_AUDIO, Audio, MediaFile
from study_app.translations import table_writer
from study_app.translations.strings import find_missing_strings, list_interface_strings

MAX_UPLOAD_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_FILES = 5000
MAX_DEPTH = 12
# Audio barely compresses, so a large study never exceeds this ratio.
MAX_COMPRESSION_RATIO = 100
RATIO_EXEMPT_BYTES = 50_000_000

_UTF8_NAME_FLAG = 0x800


def unpack_study(archive: Path, output_directory: Path) -> Path:
    """Extract `archive`, and return the directory of its study.toml. Links become plain files."""

    def make_error(message: str, remedy: str = "Zip the study directory again.") -> InputError:
        return InputError(Problem(message, remedy, archive.name))

    try:
        with zipfile.ZipFile(archive) as zip_file:
            members = zip_file.infolist()
            max_bytes = max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * archive.stat().st_size)
            total_bytes = sum(member.file_size for member in members)
            if len(members) > MAX_FILES or total_bytes > min(max_bytes, MAX_UNPACKED_BYTES):
                raise make_error(
                    f"The zip is too large: it unpacks to {len(members):,} files "
                    f"and {total_bytes / 1e6:,.0f} MB.",
                    f"The limits are {MAX_FILES:,} files, {MAX_UNPACKED_BYTES / 1e9:g} GB, "
                    f"and {MAX_COMPRESSION_RATIO} times the size of the zip.",
                )
            for member in members:
                name = PureWindowsPath(_decode_name(member))
                if name.anchor or ".." in name.parts or len(name.parts) > MAX_DEPTH:
                    raise make_error(f"{member.filename!r} is outside the directory, or too deep.")
                if not member.filename.endswith(("/", "\\")) and "__MACOSX" not in name.parts:
                    target = output_directory.joinpath(*name.parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with zip_file.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise make_error("This is neither a study directory nor a whole zip file.") from error
    except (RuntimeError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it has a password or an unusual format"
        raise make_error(f"The zip can't be unpacked: {reason}.") from error
    spec_files = list(output_directory.rglob(STUDY_FILE))
    if len(spec_files) != 1:
        raise make_error(f"The zip holds {len(spec_files)} files called {STUDY_FILE}, not one.")
    return spec_files[0].parent


def _decode_name(member: zipfile.ZipInfo) -> str:
    """Decode as UTF-8 if possible: macOS omits the flag, so Python assumes CP437."""
    if not member.flag_bits & _UTF8_NAME_FLAG:
        with suppress(UnicodeDecodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def pack_study(design: Design, stream: IO[bytes]) -> None:
    """Write to `stream` a zipped study directory that loads as `design`."""
    keys = design.spec.model_dump(exclude_none=True, exclude_defaults=True)
    with zipfile.ZipFile(stream, "w") as zip_file:

        def add_file(file: MediaFile, stem: str) -> str:
            name = f"{'audio' if isinstance(file, Audio) else 'images'}/{stem}{file.suffix}"
            zip_file.write(get_audio_path(file), f"{design.spec.slug}/{name}")
            return name

        for path, _name in find_values(design.spec, AudioFile):
            key = format_key(path)
            set_value(keys, path, add_file(design.media[key], make_slug(key)))
        has_conditions = any(track.condition for track in design.tracks)
        has_images = any(track.image for track in design.tracks)
        rows: list[dict[str, str | float | None]] = []
        for number, track in enumerate(design.tracks, 1):
            stem = f"track-{number:03}"
            file_name = add_file(track.audio, stem) if track.audio else NO_AUDIO
            row = {
                "track": track.name,
                "file": file_name,
                "label": track.label,
                "credit": track.credit,
            }
            if has_conditions:
                row["condition"] = track.condition
            if has_images:
                row["image"] = add_file(track.image, stem) if track.image else ""
            rows.append({**row, **track.targets, **track.other_columns})
        table = io.StringIO()
        lines: list[Iterable[str | float | None]] = [rows[0], *(row.values() for row in rows)]
        for line in lines:
            csv.writer(table).writerow(escape_formula(c) if isinstance(c, str) else c for c in line)
        zip_file.writestr(f"{design.spec.slug}/{TRACKS_FILE}", table.getvalue().encode("utf-8-sig"))
        zip_file.writestr(f"{design.spec.slug}/{STUDY_FILE}", tomli_w.dumps(keys))
        # An incomplete language gets its table too, for a researcher who has only the dashboard.
        missing_strings = find_missing_strings(design.spec.languages, design.translations)
        for language in sorted({*design.translations, *missing_strings}):
            texts = design.translations.get(language, {})
            string_rows = [
                table_writer.build_row(string, language, texts.get(string.key, ""))
                for string in list_interface_strings(language)
            ]
            name = f"{design.spec.slug}/{table_writer.get_table_name(language)}"
            zip_file.writestr(name, table_writer.encode_csv(string_rows))
