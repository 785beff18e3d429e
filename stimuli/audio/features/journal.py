"""The resume journal: a hidden file beside the table, with one JSON line per measured file."""

import base64
import json
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np

from analysis.core.staging import report_write_errors, stage_internal_file
from stimuli.audio.features.measuring import FileFeatures
from stimuli.audio.features.settings import FeatureSettings

# Increment this when a code change alters feature values.
_VERSION = 3
_FINISHED_MARKER = b'"finished"\n'


class FeatureJournal:
    def __init__(self, table_path: Path, settings: FeatureSettings) -> None:
        self._path, self._settings = table_path.with_name(f".{table_path.name}.progress"), settings
        self._table_path = table_path

    def build_key(self, path: Path, file_cell: str) -> str:
        """Return a key that changes with the file or settings. Omits the private `path`."""
        size_and_mtime = None
        with suppress(OSError):
            status = path.stat()
            size_and_mtime = (status.st_size, status.st_mtime_ns)
        return json.dumps([_VERSION, *astuple(self._settings), file_cell, size_and_mtime])

    def restore_entries(self, keys: dict[str, str]) -> dict[str, FileFeatures]:
        """Return the entries by track, given `keys` by track. Delete all other entries."""
        if not self._path.exists():
            return {}
        lines = self._path.read_bytes().splitlines(keepends=True)
        # Deleting a finished table invalidates its journal.
        if lines[-1:] == [_FINISHED_MARKER] and not self._table_path.exists():
            lines.clear()
        lines_by_key = {line.partition(b"\t")[0].decode("latin-1"): line for line in lines}
        entries = {}
        for track, key in keys.items():
            with suppress(KeyError, ValueError, TypeError):
                spans, silent_count, encoded = json.loads(lines_by_key[key].partition(b"\t")[2])
                values = np.frombuffer(base64.b64decode(encoded), "<f4").reshape(len(spans), -1)
                entries[track] = FileFeatures(spans, values, silent_count)
        with stage_internal_file(self._path) as staged_path, staged_path.open("wb") as file:
            file.writelines(lines_by_key[keys[track]].rstrip() + b"\n" for track in entries)
        return entries

    def append_entry(self, key: str, features: FileFeatures) -> None:
        encoded_values = base64.b64encode(features.values.astype("<f4").tobytes()).decode()
        entry = json.dumps([features.spans, features.silent_segment_count, encoded_values])
        self._append_line(f"{key}\t{entry}\n".encode())

    def mark_finished(self) -> None:
        self._append_line(_FINISHED_MARKER)

    def _append_line(self, line: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with report_write_errors(self._path), self._path.open("ab") as file:
            file.write(line)
